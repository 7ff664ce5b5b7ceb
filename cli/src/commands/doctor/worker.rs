//! Checks the worker, which has no HTTP route. Each check causes work for the worker, and then
//! polls for the effect.

use std::{
    io::{self, Write},
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    api::Api,
    failure::{Failure, Kind, Outcome},
    reply::Reply,
    report::{Check, Report},
};

const STREAM_THING: &str = "stream";
const SILENT_THING: &str = "silent";
const DELETED_THING: &str = "deleted";
const WARM_THING: &str = "warm";
pub const THINGS: [&str; 4] = [STREAM_THING, SILENT_THING, DELETED_THING, WARM_THING];

/// The stream check writes this many rows of about one read unit each. Reading them all costs far
/// more than checking a token and reading a checkpoint.
const STREAM_ROWS: i64 = 20;
const STREAM_ROW_BYTES: usize = 3_900;
/// Rows of this age are old enough to be included in a checkpoint, but too new for the tick to pack
/// their day.
const STREAM_ROW_AGE: SignedDuration = SignedDuration::from_mins(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(3);
/// A wait makes about a hundred requests, so one lost request must not fail a healthy stack.
const MAX_FAILED_POLLS_IN_A_ROW: u32 = 2;
/// After this long, the user is told what the wait is for.
const MAX_SILENT_WAIT: Duration = Duration::from_secs(5);

/// A test for an effect of the worker, with the texts to print for either result.
pub struct Probe<'a> {
    has_happened: Box<dyn Fn() -> Outcome<bool> + 'a>,
    success: &'static str,
    failure: &'static str,
    advice: &'static str,
}

/// A probe whose effect has not been seen yet.
struct PendingProbe<'a> {
    check: Check,
    probe: Probe<'a>,
    failed_polls: u32,
}

/// The alert rules, by name. Each rule covers only the thing of the same name, and has no channel.
pub fn rules() -> [(&'static str, Value); 2] {
    [
        (
            SILENT_THING,
            json!({"silent_for": "1s", "things": [SILENT_THING]}),
        ),
        (
            WARM_THING,
            json!({"field": "temperature", "above": 8, "things": [WARM_THING]}),
        ),
    ]
}

fn has_fired(api: Api, rule: &str) -> Outcome<bool> {
    let alerts = api
        .get("alerts", &api.path(&format!("/alerts?rule={rule}")))?
        .json;
    Ok(alerts["items"][0]["state"] == "firing")
}

fn read_units(reply: &Reply) -> Outcome<f64> {
    let read = reply
        .header("x-capacity")
        .and_then(|cost| cost.split(',').next()?.strip_prefix("read=")?.parse().ok());
    read.ok_or_else(|| {
        Failure::unexpected("replies lack the header X-Capacity, by which the stream is checked")
    })
}

/// Checks the stream trigger. Only a stream record makes the worker write a thing's first
/// checkpoint. Until then `latest` reads every row, so the checkpoint shows as a drop in that
/// request's cost. An alert would prove nothing, because the tick evaluates rules too.
pub fn stream(api: Api<'_>, server_time: Timestamp) -> Outcome<Probe<'_>> {
    let newest = (server_time - STREAM_ROW_AGE).as_second();
    // Keep the newest row short, because the checkpoint stores its value.
    let padding = |age| "x".repeat(if age == 0 { 1 } else { STREAM_ROW_BYTES });
    let rows =
        (0..STREAM_ROWS).map(|age| json!({"timestamp": newest - age, "padding": padding(age)}));
    api.send_json(
        "metrics",
        "POST",
        &api.readings_path(STREAM_THING, ""),
        &rows.collect(),
    )?;
    let cost_of_all_rows =
        read_units(&api.get("metrics", &api.readings_path(STREAM_THING, "?from=-1h"))?)?;
    let has_checkpoint = move || -> Outcome<bool> {
        let latest = api.get("metrics", &api.readings_path(STREAM_THING, "/latest"))?;
        Ok(read_units(&latest)? < cost_of_all_rows / 2.0)
    };
    Ok(Probe {
        has_happened: Box::new(has_checkpoint),
        success: "the worker took new readings from the table's stream",
        failure: "the worker has not taken new readings from the table's stream",
        advice: "A new stack's trigger can take minutes to start, so try --wait 300. If this lasts, read the \
                 worker's log, and check its DynamoDB trigger and MetricsStreamArn. `serve` must run without \
                 --no-worker.",
    })
}

/// Checks the scheduled tick, through two effects that need no stream record. The first tick fires
/// an alert for a thing that never reported. The purge of a deleted thing frees its name, which
/// takes 40 seconds longer but works without rules.
pub fn tick(api: Api<'_>, has_rules: bool) -> Outcome<Probe<'_>> {
    api.delete("things", &api.path(&format!("/things/{DELETED_THING}")))?;
    let has_ticked = move || -> Outcome<bool> {
        if has_rules && has_fired(api, SILENT_THING).unwrap_or(false) {
            return Ok(true);
        }
        match api.send_json(
            "things",
            "POST",
            &api.path("/things"),
            &json!({"thing": DELETED_THING}),
        ) {
            Err(failure) if failure.kind == Kind::Status(409) => Ok(false),
            created => created.map(|_| true),
        }
    };
    Ok(Probe {
        has_happened: Box::new(has_ticked),
        success: "the worker ran a job that was due",
        failure: "the worker has not run a job that was due",
        advice: "A new stack's schedule can start late, so try --wait 300. If this lasts, read the worker's log, and \
                 check that its schedule is enabled in EventBridge Scheduler. `serve` must run without --no-worker.",
    })
}

/// Checks that a reading above a rule's limit fires an alert.
pub fn rule(api: Api<'_>) -> Outcome<Probe<'_>> {
    api.send_json(
        "metrics",
        "POST",
        &api.readings_path(WARM_THING, ""),
        &json!({"temperature": 9}),
    )?;
    Ok(Probe {
        has_happened: Box::new(move || has_fired(api, WARM_THING)),
        success: "a reading above a rule's limit fired an alert",
        failure: "a reading above a rule's limit has fired no alert",
        advice: "If the stream's check failed, fix that first. Otherwise the worker's log has the cause.",
    })
}

/// Polls all probes together, so that their waits do not add up. Each is polled once more when
/// `wait` is over.
pub fn wait_for(started: Vec<(Check, Outcome<Probe<'_>>)>, wait: Duration, report: &mut Report) {
    let start = Instant::now();
    let mut probes = Vec::new();
    for (check, probe) in started {
        match probe {
            Ok(probe) => probes.push(PendingProbe {
                check,
                probe,
                failed_polls: 0,
            }),
            Err(failure) => _ = report.record(check, Err(failure)),
        }
    }
    let mut pause = FIRST_PAUSE;
    let mut has_explained = false;
    loop {
        let waited = start.elapsed();
        let seconds = waited.as_secs();
        probes.retain_mut(
            |PendingProbe {
                 check,
                 probe,
                 failed_polls,
             }| {
                let polled = (probe.has_happened)();
                *failed_polls = if polled.is_err() {
                    *failed_polls + 1
                } else {
                    0
                };
                let outcome = match polled {
                    Ok(false) if waited < wait => return true,
                    Ok(false) => Err(Failure::new(
                        Kind::WrongResult,
                        format!("{} within {seconds} s", probe.failure),
                        probe.advice,
                    )),
                    Ok(true) => Ok(format!("{}, after {seconds} s", probe.success)),
                    Err(failure)
                        if failure.kind.may_be_transient()
                            && *failed_polls <= MAX_FAILED_POLLS_IN_A_ROW =>
                    {
                        return true;
                    }
                    Err(failure) => Err(failure),
                };
                report.record(*check, outcome);
                false
            },
        );
        if probes.is_empty() {
            return;
        }
        if !has_explained && waited >= MAX_SILENT_WAIT {
            has_explained = true;
            let limit = wait.as_secs();
            writeln!(
                io::stderr(),
                "Waiting up to {limit} s for the worker. On AWS its tick comes once a minute."
            )
            .ok();
        }
        sleep(pause.min(wait.saturating_sub(start.elapsed())));
        pause = (pause * 2).min(MAX_PAUSE);
    }
}
