//! `thingstead estimate`, and the cost of an import.

mod load;
mod model;
pub mod stack;

use anyhow::{Result, ensure};
use serde_json::json;
use series::Period;
use shared::models::Retention;

use self::{load::UTILISATION, model::PARTITION_WRITES, stack::Capacity};
use crate::{
    output::{self, count},
    say,
};

pub use model::{Fleet, KEY_BYTES};

/// Dollars in us-east-1, before the free tier.
mod price {
    pub const WRITE_UNIT: f64 = 0.625e-6;
    pub const READ_UNIT: f64 = 0.125e-6;
    pub const WRITE_CAPACITY_HOUR: f64 = 0.000_65;
    pub const READ_CAPACITY_HOUR: f64 = 0.000_13;
    /// Storage, and its point-in-time recovery.
    pub const GIGABYTE_MONTH: f64 = 0.25 + 0.20;
    pub const INVOCATION: f64 = 0.2e-6;
    /// The HTTP API and a Lambda invocation.
    pub const REQUEST: f64 = 1.0e-6 + INVOCATION;
    /// What EventBridge Scheduler takes for starting a tick.
    pub const SCHEDULED_RUN: f64 = 1.0e-6;
    pub const ALARM_MONTH: f64 = 0.10;
    pub const GIGABYTE_SECOND: f64 = 0.000_013_333_4;
}

const MONTH_HOURS: f64 = 730.0;
const MONTH_DAYS: f64 = MONTH_HOURS / 24.0;
const GIGABYTE: f64 = (1 << 30) as f64;
/// What an invocation of the worker is assumed to take apart from its readings, which has not been measured on AWS.
const WORKER_SECONDS: f64 = 0.05;

#[derive(clap::Args)]
pub struct Args {
    /// How many things report
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    things: u32,
    /// The time between two readings of a thing, such as 100ms, 30s or 5m
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    interval: f64,
    /// Fields in a reading
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u16).range(1..=256))]
    fields: u16,
    /// Readings in a request
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    batch: u16,
    /// How long readings are kept. With `forever`, storage is as after one year
    #[arg(long, default_value = "forever", value_name = "DURATION")]
    retention: Retention,
    /// The domain has `time_index`
    #[arg(long)]
    time_index: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<f64> {
    let seconds = match text
        .strip_suffix("ms")
        .and_then(|millis| millis.parse::<f64>().ok())
    {
        Some(millis) => millis / 1_000.0,
        None => text
            .parse::<Period>()
            .map_err(anyhow::Error::msg)?
            .seconds() as f64,
    };
    ensure!(
        seconds.is_finite() && seconds >= 1e-6,
        "this must be more than 0"
    );
    Ok(seconds)
}

/// What the metrics function and the worker are assumed to run for, which has not been measured on AWS.
fn compute_dollars(requests: f64, readings: f64) -> f64 {
    requests * price::REQUEST + (requests * 0.025 + readings * 0.000_3) * price::GIGABYTE_SECOND
}

fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    format!("${}.{:02}", count(cents / 100), cents % 100)
}

fn warnings(fleet: &Fleet, requests_a_second: f64) -> Vec<String> {
    let partition = fleet.partition_writes();
    let all = fleet.partition_writes() * fleet.things;
    let hot = |what: &str, units: f64, way_out: &str| {
        (units > PARTITION_WRITES * UTILISATION).then(|| {
            format!(
                "hot partition: {what} takes {} write units a second, and a partition serves 1,000; {way_out}",
                count(units as u64)
            )
        })
    };
    let throttle = (requests_a_second > 500.0)
        .then(|| "over 500 requests a second: raise `ThrottleRate`, or send larger batches".into());
    let index = hot(
        "each of the time index's 16 shards",
        all / 16.0,
        "do without `time_index`, or use more domains",
    );
    let thing = hot(
        "one thing",
        partition,
        "split it into several things, or put several samples in one reading",
    );
    [thing, index.filter(|_| fleet.time_index), throttle]
        .into_iter()
        .flatten()
        .collect()
}

/// A line of the bill, in dollars a month.
struct Cost {
    what: &'static str,
    takes: String,
    on_demand: f64,
    provisioned: f64,
}

impl Cost {
    fn in_both_modes(what: &'static str, takes: String, dollars: f64) -> Self {
        Self {
            what,
            takes,
            on_demand: dollars,
            provisioned: dollars,
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    // TTL frees the space a week after the retention.
    let kept_days = if let Retention::For(period) = args.retention {
        Some(period.seconds() as f64 / 86_400.0 + 7.0)
    } else {
        None
    };
    let fleet = Fleet {
        things: args.things.into(),
        interval: args.interval,
        fields: args.fields.into(),
        batch: args.batch.into(),
        has_retention: kept_days.is_some(),
        time_index: args.time_index,
    };
    let day = fleet.usage();
    let monthly = |daily: f64| (daily * MONTH_DAYS).round();
    let readings = monthly(day.readings);
    let requests = monthly(day.requests);
    let writes = monthly(day.write_units);
    let reads = monthly(day.read_units);
    let ticks = monthly(day.ticks);
    let stream_batches = monthly(day.stream_batches);
    let capacity = Capacity::sized_for(&day.tables);
    let gigabytes = day.stored_bytes * kept_days.unwrap_or(365.0) / GIGABYTE;
    let worker_invocation =
        price::INVOCATION + WORKER_SECONDS * stack::WORKER_GIGABYTES * price::GIGABYTE_SECOND;

    let costs = [
        Cost {
            what: "Writes",
            takes: format!(
                "{} units, or {} of capacity",
                count(writes as u64),
                count(capacity.total_writes())
            ),
            on_demand: writes * price::WRITE_UNIT,
            provisioned: capacity.total_writes() as f64 * price::WRITE_CAPACITY_HOUR * MONTH_HOURS,
        },
        Cost {
            what: "Reads",
            takes: format!(
                "{} units, or {} of capacity",
                count(reads as u64),
                count(capacity.total_reads())
            ),
            on_demand: reads * price::READ_UNIT,
            provisioned: capacity.total_reads() as f64 * price::READ_CAPACITY_HOUR * MONTH_HOURS,
        },
        Cost::in_both_modes(
            "Storage and backups",
            format!(
                "{gigabytes:.2} GB{}",
                if kept_days.is_some() {
                    ""
                } else {
                    " after a year"
                }
            ),
            gigabytes * price::GIGABYTE_MONTH,
        ),
        Cost::in_both_modes(
            "API and Lambda",
            format!(
                "{} requests, {} readings",
                count(requests as u64),
                count(readings as u64)
            ),
            compute_dollars(requests, readings),
        ),
        Cost::in_both_modes(
            "The worker",
            format!(
                "{} ticks, {} stream batches",
                count(ticks as u64),
                count(stream_batches as u64)
            ),
            (ticks + stream_batches) * worker_invocation + ticks * price::SCHEDULED_RUN,
        ),
        Cost::in_both_modes(
            "Alarms",
            format!("{} alarms", stack::ALARMS),
            stack::ALARMS * price::ALARM_MONTH,
        ),
    ];
    let on_demand: f64 = costs.iter().map(|cost| cost.on_demand).sum();
    let provisioned: f64 = costs.iter().map(|cost| cost.provisioned).sum();
    let warnings = warnings(&fleet, day.requests / 86_400.0);

    if args.json {
        let figures = json!({
            "month": {
                "readings": readings,
                "requests": requests,
                "write_units": writes,
                "read_units": reads,
                "ticks": ticks,
                "stream_batches": stream_batches,
            },
            "capacity": {"write": capacity.total_writes(), "read": capacity.total_reads()},
            "parameters": capacity,
            "gigabytes": gigabytes,
            "dollars": {"on_demand": on_demand, "provisioned": provisioned},
            "warnings": warnings,
        });
        say!("{figures:#}");
        return Ok(());
    }
    let total = Cost {
        what: "Total",
        takes: String::new(),
        on_demand,
        provisioned,
    };
    print_costs(costs.into_iter().chain([total]));
    say!(
        "\nList prices of us-east-1, without the free tier and without queries. Provisioned is a stack with:"
    );
    say!("{capacity}");
    warnings
        .iter()
        .for_each(|warning| say!("Warning: {warning}."));
    Ok(())
}

fn print_costs(costs: impl Iterator<Item = Cost>) {
    let mut rows = vec![
        ["A month of", "takes", "on-demand", "provisioned"]
            .map(String::from)
            .to_vec(),
    ];
    for cost in costs {
        rows.push(vec![
            cost.what.into(),
            cost.takes,
            dollars(cost.on_demand),
            dollars(cost.provisioned),
        ]);
    }
    output::table(&rows);
}

/// `bytes` and `units` are those of the rows, which lie in about so many `days` of their things.
pub(crate) fn import(
    readings: usize,
    bytes: usize,
    units: usize,
    days: usize,
    time_index: bool,
) -> String {
    let days = days.clamp(1, readings.max(1)) as f64;
    let readings = readings as f64;
    let bytes = bytes as f64;
    let copies = if time_index { 2.0 } else { 1.0 };
    let (pack_units, block_bytes) = model::packing(readings / days, bytes / days);
    let units = copies * units as f64 + days * pack_units;
    let once = units * price::WRITE_UNIT
        + bytes / 2_048.0 * price::READ_UNIT
        + compute_dollars(readings / 1_000.0, readings);
    let gigabytes = (copies * (bytes + 100.0 * readings) + days * block_bytes) / GIGABYTE;
    let at_least = |amount: f64| {
        if amount < 0.01 {
            "under $0.01".into()
        } else {
            dollars(amount)
        }
    };
    let monthly = at_least(gigabytes * price::GIGABYTE_MONTH);
    format!(
        "about {} write units, {} on demand, and then {monthly} a month to keep",
        count(units as u64),
        at_least(once)
    )
}
