//! `thingstead doctor`: tests a deployment through its HTTP API, in a temporary domain.

mod api;
mod failure;
mod functions;
mod readings;
mod reply;
mod report;
mod worker;

use std::time::Duration;

use anyhow::{Result, ensure};

use self::{
    api::Api,
    failure::Kind,
    report::{Check, Report},
};
use crate::{
    client::{self, Client},
    serve::Shutdown,
};

#[derive(clap::Args)]
pub struct Args {
    /// How long to wait for the worker. On AWS, its scheduled run can take 100 seconds to have an
    /// effect
    #[arg(long, value_name = "SECONDS", default_value_t = 180, value_parser = clap::value_parser!(u64).range(..=3_600))]
    wait: u64,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    // The checks block this thread. The runtime only listens for signals.
    let runtime = tokio::runtime::Runtime::new()?;
    let stop = runtime.block_on(async { Shutdown::on_signal() })?;
    let domain = format!("{}{:012x}", usage::DOCTOR_PREFIX, fastrand::u64(..1 << 48));
    let api = Api {
        client: &client,
        token: &client.token,
        domain: &domain,
        stop: Some(&stop),
    };
    let mut report = Report::default();

    let mut may_have_domain = false;
    if check_access(api, &mut report) {
        let created = functions::domains(api);
        // A request that ended in a server error or without a reply may still have created the
        // domain.
        may_have_domain = !created
            .as_ref()
            .is_err_and(|failure| failure.kind.changed_nothing());
        if report.record(Check::Domains, created) {
            check_domain(api, &mut report, Duration::from_secs(args.wait));
        }
    }
    report.skip_remaining(if stop.is_requested() {
        "interrupted"
    } else {
        "it needs a check that failed"
    });
    if may_have_domain {
        report.record(
            Check::Cleanup,
            functions::delete_domain(Api { stop: None, ..api }),
        );
    }
    ensure!(!stop.is_requested(), "interrupted");
    report.finish()
}

/// Runs the checks that need no domain. Returns whether it makes sense to try creating a domain.
fn check_access(api: Api, report: &mut Report) -> bool {
    let health = functions::metrics(api);
    // Any other failure suggests a wrong URL. Nothing must be written there, and the optional
    // functions would wrongly be reported as switched off.
    let may_be_thingstead = health
        .as_ref()
        .err()
        .is_none_or(|failure| matches!(failure.kind, Kind::Status(429 | 500..)));
    report.record(Check::Metrics, health);
    if !may_be_thingstead {
        return false;
    }
    report.record_optional(Check::Console, "Console", functions::console(api));
    let identity = functions::users(api);
    let lacks_rights = identity
        .as_ref()
        .is_err_and(|failure| matches!(failure.kind, Kind::Status(401 | 403)));
    report.record(Check::Users, identity);
    !lacks_rights
}

fn check_domain(api: Api, report: &mut Report, wait: Duration) {
    report.record(Check::Memberships, functions::memberships(api));
    let thing_key = report.record_value(
        Check::Things,
        functions::things(api),
        "the function created things and their keys",
    );
    // Create the rules before the first reading. Otherwise the worker would cache that the domain
    // has no rules.
    let has_rules = report.record_optional(Check::Alerts, "Alerts", functions::alerts(api));
    report.record_optional(Check::Adapters, "Adapters", functions::adapters(api));
    report.record_optional(Check::Portal, "Portal", functions::portal(api));
    if report.is_disabled(Check::Alerts) {
        report.record_disabled(Check::Rule, "rules need the alerts function");
    }
    let Some(thing_key) = thing_key else { return };

    let written = readings::write_and_read(api, &thing_key);
    let server_time = report.record_value(
        Check::Reading,
        written,
        "a thing's key wrote a reading, and it was read back",
    );
    let mut probes = vec![(Check::Tick, worker::tick(api, has_rules))];
    if let Some(server_time) = server_time {
        report.record(Check::Gzip, readings::gzip(api));
        report.record(Check::Encoding, readings::windows_1252(api, server_time));
        probes.push((Check::Stream, worker::stream(api, server_time)));
        probes.extend(has_rules.then(|| (Check::Rule, worker::rule(api))));
    }
    worker::wait_for(probes, wait, report);
}
