//! `thingstead estimate`, and the cost of an import.

mod model;

use anyhow::{Result, ensure};
pub use model::{Fleet, KEY_BYTES};
use serde_json::json;
use series::Period;
use shared::retention::Retention;

use crate::{
    output::{self, count},
    say,
};

/// Dollars in us-east-1, before the free tier.
mod price {
    pub const WRITE_UNIT: f64 = 0.625e-6;
    pub const READ_UNIT: f64 = 0.125e-6;
    pub const WRITE_CAPACITY_HOUR: f64 = 0.000_65;
    pub const READ_CAPACITY_HOUR: f64 = 0.000_13;
    /// Storage, and its point-in-time recovery.
    pub const GIGABYTE_MONTH: f64 = 0.25 + 0.20;
    /// The HTTP API and a Lambda invocation.
    pub const REQUEST: f64 = 1.0e-6 + 0.2e-6;
    pub const GIGABYTE_SECOND: f64 = 0.000_013_333_4;
}

const MONTH_DAYS: f64 = 730.0 / 24.0;
const GIGABYTE: f64 = (1 << 30) as f64;
/// Provisioned capacity is sized for this share to be in use.
const UTILISATION: f64 = 0.7;
const PARTITION_WRITES: f64 = 1_000.0;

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
    #[arg(long, alias = "batch-size", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=10_000))]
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
    let seconds = match text.strip_suffix("ms").and_then(|millis| millis.parse::<f64>().ok()) {
        Some(millis) => millis / 1_000.0,
        None => text.parse::<Period>().map_err(anyhow::Error::msg)?.seconds() as f64,
    };
    ensure!(seconds.is_finite() && seconds >= 1e-6, "this must be more than 0");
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
    let (partition, all) = (fleet.partition_writes(), fleet.partition_writes() * fleet.things);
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
    let index = hot("each of the time index's 16 shards", all / 16.0, "do without `time_index`, or use more domains");
    let thing = hot("one thing", partition, "split it into several things, or put several samples in one reading");
    [thing, index.filter(|_| fleet.time_index), throttle].into_iter().flatten().collect()
}

pub fn run(args: &Args) -> Result<()> {
    // TTL frees the space a week after the retention.
    let kept_days =
        if let Retention::For(period) = args.retention { Some(period.seconds() as f64 / 86_400.0 + 7.0) } else { None };
    let (things, fields, batch) = (args.things.into(), args.fields.into(), args.batch.into());
    let fleet = Fleet {
        things,
        interval: args.interval,
        fields,
        batch,
        has_retention: kept_days.is_some(),
        time_index: args.time_index,
    };
    let day = fleet.usage();
    let [readings, requests, writes, reads] =
        [day.readings, day.requests, day.write_units, day.read_units].map(|it| (it * MONTH_DAYS).round());
    let [write_capacity, read_capacity] =
        [day.write_units, day.read_units].map(|units| (units / 86_400.0 / UTILISATION).ceil());
    let gigabytes = day.stored_bytes * kept_days.unwrap_or(365.0) / GIGABYTE;
    let (storage, compute) = (gigabytes * price::GIGABYTE_MONTH, compute_dollars(requests, readings));
    let on_demand = [writes * price::WRITE_UNIT, reads * price::READ_UNIT, storage, compute];
    let provisioned = [
        write_capacity * price::WRITE_CAPACITY_HOUR * 730.0,
        read_capacity * price::READ_CAPACITY_HOUR * 730.0,
        storage,
        compute,
    ];
    let (totals, warnings) =
        ([on_demand, provisioned].map(|parts| parts.iter().sum::<f64>()), warnings(&fleet, day.requests / 86_400.0));
    if args.json {
        let month = json!({"readings": readings, "requests": requests, "write_units": writes, "read_units": reads});
        let (capacity, dollars) = (
            json!({"write": write_capacity, "read": read_capacity}),
            json!({"on_demand": totals[0], "provisioned": totals[1]}),
        );
        say!(
            "{:#}",
            json!({"month": month, "capacity": capacity, "gigabytes": gigabytes, "dollars": dollars, "warnings": warnings})
        );
        return Ok(());
    }
    let uses = [
        ("Writes", format!("{} units, or {} of capacity", count(writes as u64), count(write_capacity as u64))),
        ("Reads", format!("{} units, or {} of capacity", count(reads as u64), count(read_capacity as u64))),
        ("Storage and backups", format!("{gigabytes:.2} GB{}", if kept_days.is_some() { "" } else { " after a year" })),
        ("API and Lambda", format!("{} requests, {} readings", count(requests as u64), count(readings as u64))),
    ];
    let mut rows = vec![["A month of", "takes", "on-demand", "provisioned"].map(String::from).to_vec()];
    rows.extend(
        uses.into_iter()
            .enumerate()
            .map(|(at, (what, takes))| vec![what.into(), takes, dollars(on_demand[at]), dollars(provisioned[at])]),
    );
    rows.push(vec!["Total".into(), String::new(), dollars(totals[0]), dollars(totals[1])]);
    output::table(&rows);
    say!(
        "\nList prices of us-east-1, without the free tier and without queries. Capacity is for all tables, 70% in use."
    );
    warnings.iter().for_each(|warning| say!("Warning: {warning}."));
    Ok(())
}

/// `bytes` and `units` are those of the rows, which lie in about so many `days` of their things.
pub(crate) fn import(readings: usize, bytes: usize, units: usize, days: usize, time_index: bool) -> String {
    let (readings, bytes, days) = (readings as f64, bytes as f64, days.clamp(1, readings.max(1)) as f64);
    let (copies, (pack_units, block_bytes)) =
        (if time_index { 2.0 } else { 1.0 }, model::packing(readings / days, bytes / days));
    let units = copies * units as f64 + days * pack_units;
    let once =
        units * price::WRITE_UNIT + bytes / 2_048.0 * price::READ_UNIT + compute_dollars(readings / 1_000.0, readings);
    let gigabytes = (copies * (bytes + 100.0 * readings) + days * block_bytes) / GIGABYTE;
    let at_least = |amount: f64| if amount < 0.01 { "under $0.01".into() } else { dollars(amount) };
    let monthly = at_least(gigabytes * price::GIGABYTE_MONTH);
    format!(
        "about {} write units, {} on demand, and then {monthly} a month to keep",
        count(units as u64),
        at_least(once)
    )
}
