//! `thingstead estimate`, and the cost estimate that `import` prints.

use anyhow::{Result, ensure};
use pricing::{
    GIGABYTE,
    load::UTILISATION,
    model::{self, Fleet, PARTITION_WRITES},
    price::{self, compute_dollars},
    stack::{self, Capacity},
};
use serde_json::json;
use series::Period;
use shared::models::Retention;

use crate::{
    output::{self, count, dollars},
    say,
};

const MONTH_HOURS: f64 = 730.0;
const MONTH_DAYS: f64 = MONTH_HOURS / 24.0;

#[derive(clap::Args)]
pub struct Args {
    /// How many things report
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    things: u32,
    /// The time between two readings of a thing, such as 100ms, 30s or 5m
    #[arg(long, value_parser = seconds, value_name = "DURATION")]
    interval: f64,
    /// The number of fields in a reading
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u16).range(1..=256))]
    fields: u16,
    /// The number of readings in a request
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    batch: u16,
    /// How long readings are kept. With `forever`, the storage after one year is shown
    #[arg(long, default_value = "forever", value_name = "DURATION")]
    retention: Retention,
    /// Assume that the domain has `time_index` turned on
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

fn warnings(fleet: &Fleet, requests_a_second: f64) -> Vec<String> {
    let partition = fleet.partition_writes();
    let all = fleet.partition_writes() * fleet.things;
    let hot_partition = |what: &str, units: f64, remedy: &str| {
        (units > PARTITION_WRITES * UTILISATION).then(|| {
            format!(
                "hot partition: {what} takes {} write units a second, and a partition serves 1,000; {remedy}",
                count(units as u64)
            )
        })
    };
    let throttle = (requests_a_second > 500.0)
        .then(|| "over 500 requests a second: raise `ThrottleRate`, or send larger batches".into());
    let index = hot_partition(
        "each of the time index's 16 shards",
        all / 16.0,
        "do without `time_index`, or use more domains",
    );
    let thing = hot_partition(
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
    usage: String,
    on_demand: f64,
    provisioned: f64,
}

impl Cost {
    fn in_both_modes(what: &'static str, usage: String, dollars: f64) -> Self {
        Self {
            what,
            usage,
            on_demand: dollars,
            provisioned: dollars,
        }
    }
}

/// The fleet's usage in one month, rounded to whole numbers.
struct MonthlyUsage {
    readings: f64,
    requests: f64,
    writes: f64,
    reads: f64,
    ticks: f64,
    stream_batches: f64,
}

impl MonthlyUsage {
    fn from_daily(day: &model::Usage) -> Self {
        let monthly = |daily: f64| (daily * MONTH_DAYS).round();
        Self {
            readings: monthly(day.readings),
            requests: monthly(day.requests),
            writes: monthly(day.write_units),
            reads: monthly(day.read_units),
            ticks: monthly(day.ticks),
            stream_batches: monthly(day.stream_batches),
        }
    }
}

fn monthly_costs(
    month: &MonthlyUsage,
    capacity: &Capacity,
    gigabytes: f64,
    has_retention: bool,
) -> [Cost; 6] {
    let MonthlyUsage {
        readings,
        requests,
        writes,
        reads,
        ticks,
        stream_batches,
    } = *month;

    [
        Cost {
            what: "Writes",
            usage: format!(
                "{} units, or {} of capacity",
                count(writes as u64),
                count(capacity.total_writes())
            ),
            on_demand: writes * price::WRITE_UNIT,
            provisioned: capacity.total_writes() as f64 * price::WRITE_CAPACITY_HOUR * MONTH_HOURS,
        },
        Cost {
            what: "Reads",
            usage: format!(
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
                if has_retention { "" } else { " after a year" }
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
            (ticks + stream_batches) * price::WORKER_INVOCATION + ticks * price::SCHEDULED_RUN,
        ),
        Cost::in_both_modes(
            "Alarms",
            format!("{} alarms", stack::ALARMS),
            stack::ALARMS * price::ALARM_MONTH,
        ),
    ]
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
    let month = MonthlyUsage::from_daily(&day);
    let capacity = Capacity::sized_for(&day.tables);
    let gigabytes = day.stored_bytes * kept_days.unwrap_or(365.0) / GIGABYTE;
    let costs = monthly_costs(&month, &capacity, gigabytes, fleet.has_retention);
    let on_demand: f64 = costs.iter().map(|cost| cost.on_demand).sum();
    let provisioned: f64 = costs.iter().map(|cost| cost.provisioned).sum();
    let warnings = warnings(&fleet, day.requests / 86_400.0);

    if args.json {
        let figures = json!({
            "month": {
                "readings": month.readings,
                "requests": month.requests,
                "write_units": month.writes,
                "read_units": month.reads,
                "ticks": month.ticks,
                "stream_batches": month.stream_batches,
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
        usage: String::new(),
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
            cost.usage,
            dollars(cost.on_demand),
            dollars(cost.provisioned),
        ]);
    }
    output::table(&rows);
}

/// Describes the cost of an import. `bytes` and `units` are the total size and write units of the
/// rows. `days` is roughly how many days have rows, summed over all things.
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
    let format_cost = |amount: f64| {
        if amount < 0.01 {
            "under $0.01".into()
        } else {
            dollars(amount)
        }
    };
    let monthly = format_cost(gigabytes * price::GIGABYTE_MONTH);
    format!(
        "about {} write units, {} on demand, and then {monthly} a month to keep",
        count(units as u64),
        format_cost(once)
    )
}
