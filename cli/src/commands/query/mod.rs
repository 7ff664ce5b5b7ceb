//! `thingstead query`: shows readings, aggregates or latest values as a table, a chart or JSON.

mod cell;
mod chart;
mod latest;
mod table;

use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use self::{cell::Digits, table::Table};
use crate::{
    client::{self, Client, paths},
    interval_flags::IntervalFlags,
    output, say,
    selection::ReadingFilter,
};

pub const EXAMPLES: &str = "Examples:
  thingstead query --domain acme --latest
  thingstead query --domain acme --thing freezer-1 --from -7d --every 1d --fn min,max
  thingstead query --domain acme --label kind:freezer --field temp --by thing --from -24h --chart";

const DEFAULT_READINGS_LIMIT: usize = 50;
const MAX_PAGE_SIZE: usize = 10_000;
/// The limit on the JSON of all rows, which is kept in memory until the last page has arrived.
const MAX_RESULT_BYTES: usize = 128 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: ReadingFilter,
    /// Show the newest value of each field
    #[arg(long, conflicts_with_all = ["AggregateFlags", "from", "to", "tz"])]
    latest: bool,
    /// The maximum number of rows [default: the last 50 readings, the first 50 with --from, and all
    /// aggregates]
    #[arg(long)]
    limit: Option<usize>,
    /// Print the API's items as a JSON array
    #[arg(long, conflicts_with = "chart")]
    json: bool,
    #[command(flatten)]
    aggregate: AggregateFlags,
    #[command(flatten)]
    client: client::Args,
}

/// Giving any of these flags makes the query an aggregate.
#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Aggregates instead of readings")]
struct AggregateFlags {
    /// The functions, separated by commas: count, sum, mean, min, max, first, last, stddev, median,
    /// pNN, circular_mean, increase, integral, time_mean, coverage, time_above, time_below, max_gap
    /// [default: mean]
    #[arg(long = "fn", value_name = "FUNCTIONS")]
    functions: Option<String>,
    /// The size of a bucket, such as 5m, 1d or 1mo [default: one bucket]
    #[arg(long, value_name = "DURATION")]
    every: Option<String>,
    /// Choose a round bucket size that gives at most this many buckets
    #[arg(long, conflicts_with = "every")]
    points: Option<String>,
    /// What an empty bucket shows
    #[arg(long, value_parser = ["none", "null", "previous"])]
    fill: Option<String>,
    /// Group by `thing` or by `label:KEY` [default: all things together]
    #[arg(long)]
    by: Option<String>,
    /// The value that time_above and time_below compare with
    #[arg(long, allow_hyphen_values = true)]
    threshold: Option<String>,
    #[command(flatten)]
    intervals: IntervalFlags,
    /// Draw a chart of each aggregate over time
    #[arg(long)]
    chart: bool,
}

impl AggregateFlags {
    fn path(&self, selection: &ReadingFilter) -> String {
        let mut points = self.points.clone();
        let mut fill = self.fill.clone();
        if self.chart {
            // By default the buckets fit the chart's width, and empty buckets show as gaps.
            if self.every.is_none() {
                points.get_or_insert_with(|| chart::WIDTH.to_string());
            }
            fill.get_or_insert_with(|| "null".into());
        }
        let parameters = [
            ("fn", self.functions.clone()),
            ("every", self.every.clone()),
            ("by", self.by.clone()),
            ("threshold", self.threshold.clone()),
            ("points", points),
            ("fill", fill),
            ("limit", Some(MAX_PAGE_SIZE.to_string())),
        ];
        let parameters = parameters.into_iter().chain(self.intervals.parameters());
        if self.by.is_some() {
            selection.domain_path(paths::aggregate, parameters)
        } else {
            selection.path(paths::aggregate, parameters)
        }
    }
}

/// What a query asks for.
#[derive(Clone, Copy, PartialEq)]
enum QueryKind {
    Latest,
    Aggregates,
    /// The oldest readings since `--from`.
    FirstReadings,
    /// The newest readings, which the server lists newest first.
    LastReadings,
}

impl Args {
    fn kind(&self) -> QueryKind {
        if self.latest {
            QueryKind::Latest
        } else if self.aggregate != AggregateFlags::default() {
            QueryKind::Aggregates
        } else if self.selection.from.is_some() {
            QueryKind::FirstReadings
        } else {
            QueryKind::LastReadings
        }
    }

    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(match self.kind() {
            QueryKind::Latest | QueryKind::Aggregates => usize::MAX,
            QueryKind::FirstReadings | QueryKind::LastReadings => DEFAULT_READINGS_LIMIT,
        })
    }

    fn path(&self) -> String {
        match self.kind() {
            QueryKind::Latest => {
                let parameters = [("limit", Some("1000".into()))];
                self.selection.domain_path(paths::latest, parameters)
            }
            QueryKind::Aggregates => self.aggregate.path(&self.selection),
            QueryKind::FirstReadings => self.readings_path(None),
            QueryKind::LastReadings => self.readings_path(Some("desc".into())),
        }
    }

    fn readings_path(&self, order: Option<String>) -> String {
        // One extra row shows whether there are more rows than the limit.
        let page_size = self.row_limit().saturating_add(1).min(MAX_PAGE_SIZE);
        let parameters = [("limit", Some(page_size.to_string())), ("order", order)];
        self.selection.path(paths::metrics, parameters)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let limit = args.row_limit();
    let is_newest_first = args.kind() == QueryKind::LastReadings;
    let mut items = fetch_items(&client, &args.path(), limit)?;
    if items.len() > limit {
        items.truncate(limit);
        let end = if is_newest_first { "last" } else { "first" };
        eprintln!("These are the {end} {limit} rows; --limit shows more.");
    }
    if is_newest_first {
        items.reverse();
    }
    print_items(args, items)
}

/// Returns the items as JSON objects: up to `limit` of them, and one more if there are more.
fn fetch_items(client: &Client, path: &str, limit: usize) -> Result<Vec<String>> {
    let mut items = Vec::new();
    let mut bytes = 0;
    client.each_line(path, |line| {
        bytes += line.len();
        ensure!(
            bytes <= MAX_RESULT_BYTES,
            "the rows are over {} MiB; ask for fewer with --limit or --field, or use \
             `thingstead export`",
            MAX_RESULT_BYTES >> 20
        );
        items.push(line.to_owned());
        if items.len() > limit {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(items)
}

fn print_items(args: &Args, items: Vec<String>) -> Result<()> {
    if args.json {
        output::json(format!("[{}]", items.join(",\n")));
        return Ok(());
    }
    if items.is_empty() {
        say!("No readings.");
        return Ok(());
    }
    match args.kind() {
        QueryKind::Latest => latest::print(&items)?,
        QueryKind::Aggregates if args.aggregate.chart => {
            let charts = chart::draw(&Table::new(items, Digits::All)?);
            ensure!(!charts.is_empty(), "there are no numbers to draw");
            say!("{}", charts.join("\n\n"));
        }
        QueryKind::Aggregates => Table::new(items, Digits::SixDecimals)?.print(),
        QueryKind::FirstReadings | QueryKind::LastReadings => {
            Table::new(items, Digits::All)?.print();
        }
    }
    Ok(())
}
