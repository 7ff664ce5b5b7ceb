//! `thingstead query`: shows readings, aggregates or latest values as a table, a chart or JSON.

mod cell;
mod chart;
mod latest;
mod table;

use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use self::{cell::Digits, table::Table};
use crate::{
    aggregate_flags::AggregateFlags,
    client::{self, Client, paths},
    output, say,
    selection::ReadingFilter,
};

pub const EXAMPLES: &str = "Examples:
  thingstead query --domain acme --latest
  thingstead query --domain acme --thing freezer-1 --from -7d --every 1d --fn min,max
  thingstead query --domain acme --label kind:freezer --field temp --by thing --from -24h --chart
  thingstead query --domain acme --field co2 --from -7d --during mon-fri,08:00-15:00 --by thing --top 5";

const DEFAULT_READINGS_LIMIT: usize = 50;
const MAX_PAGE_SIZE: usize = 10_000;
/// The limit on the JSON of all rows, which is kept in memory until the last page has arrived.
const MAX_RESULT_BYTES: usize = 128 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: ReadingFilter,
    /// Show the newest value of each field
    #[arg(long, conflicts_with_all = ["chart", "from", "to", "tz"])]
    latest: bool,
    /// The maximum number of rows [default: the last 50 readings, the first 50 with --from, and all
    /// aggregates]
    #[arg(long)]
    limit: Option<usize>,
    /// Print the API's items as a JSON array
    #[arg(long, conflicts_with = "chart")]
    json: bool,
    /// Draw a chart of each aggregate over time
    #[arg(long)]
    chart: bool,
    #[command(flatten)]
    aggregate: AggregateFlags,
    #[command(flatten)]
    client: client::Args,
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
        } else if self.chart || self.aggregate.is_given() {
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
            QueryKind::Aggregates => {
                let chart_width = self.chart.then_some(chart::WIDTH);
                self.aggregate.path(&self.selection, chart_width)
            }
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
    ensure!(
        !(args.latest && args.aggregate.is_given()),
        "--latest cannot be used with the flags for aggregates"
    );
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

fn print_items(args: &Args, mut items: Vec<String>) -> Result<()> {
    if args.json {
        output::json(format!("[{}]", items.join(",\n")));
        return Ok(());
    }
    if items.is_empty() {
        say!("No readings.");
        return Ok(());
    }
    for item in &mut items {
        *item = args.aggregate.flatten(item)?;
    }
    match args.kind() {
        QueryKind::Latest => latest::print(&items)?,
        QueryKind::Aggregates if args.chart => {
            let group_columns = args.aggregate.group_columns().len();
            let charts = chart::draw(&Table::new(items, Digits::All)?, group_columns);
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
