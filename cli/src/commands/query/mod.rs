//! `thingstead query`.

mod chart;
mod table;

use anyhow::{Result, ensure};
use formats::json::members;

use self::table::Table;
use crate::{
    client::{self, Client},
    output, say,
    selection::ReadingFilter,
};

pub const EXAMPLES: &str = "Examples:
  thingstead query --domain acme --latest
  thingstead query --domain acme --thing freezer-1 --from -7d --every 1d --fn min,max
  thingstead query --domain acme --label kind:freezer --field temp --by thing --from -24h --chart";

const READINGS_SHOWN: usize = 50;
/// Of the server's rows, which are all kept in memory until the last has come.
const MAX_BYTES: usize = 128 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: ReadingFilter,
    /// Show the newest value of each field
    #[arg(long, conflicts_with_all = ["Figures", "from", "to", "tz"])]
    latest: bool,
    /// At most so many rows [default: the last 50 readings, the first 50 with --from, and all figures]
    #[arg(long)]
    limit: Option<usize>,
    /// Print the API's items as a JSON array
    #[arg(long, conflicts_with = "chart")]
    json: bool,
    #[command(flatten)]
    figures: Figures,
    #[command(flatten)]
    client: client::Args,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Figures in place of readings")]
struct Figures {
    /// count, sum, mean, min, max, first, last, stddev, median, pNN, increase, integral, time_above, time_below,
    /// max_gap, with commas between them [default: mean]
    #[arg(long = "fn", value_name = "FUNCTIONS")]
    functions: Option<String>,
    /// The size of a bucket, such as 5m, 1d or 1mo [default: one bucket]
    #[arg(long, value_name = "DURATION")]
    every: Option<String>,
    /// Pick a round size that gives at most so many buckets
    #[arg(long, conflicts_with = "every")]
    points: Option<String>,
    /// What an empty bucket shows
    #[arg(long, value_parser = ["none", "null", "previous"])]
    fill: Option<String>,
    /// Split by `thing` or by `label:KEY` [default: things are pooled]
    #[arg(long)]
    by: Option<String>,
    /// For time_above and time_below
    #[arg(long, allow_hyphen_values = true)]
    threshold: Option<String>,
    /// Draw each figure over time
    #[arg(long)]
    chart: bool,
}

impl Figures {
    fn path(&self, selection: &ReadingFilter) -> String {
        let points = self
            .points
            .clone()
            .or_else(|| (self.chart && self.every.is_none()).then(|| chart::WIDTH.to_string()));
        let fill = self
            .fill
            .clone()
            .or_else(|| self.chart.then(|| "null".into()));
        let given = [
            ("fn", &self.functions),
            ("every", &self.every),
            ("by", &self.by),
            ("threshold", &self.threshold),
        ];
        let derived = [
            ("points", points),
            ("fill", fill),
            ("limit", Some("10000".into())),
        ];
        let pairs = given
            .map(|(name, value)| (name, value.clone()))
            .into_iter()
            .chain(derived);
        selection.path("/aggregate", self.by.is_some(), pairs)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let selection = &args.selection;
    let is_readings = !args.latest && args.figures == Figures::default();
    let limit = args.limit.unwrap_or(if is_readings {
        READINGS_SHOWN
    } else {
        usize::MAX
    });
    let is_backward = is_readings && selection.from.is_none();
    let path = if args.latest {
        selection.path("/latest", true, [("limit", Some("1000".into()))])
    } else if is_readings {
        let page = limit.saturating_add(1).min(10_000);
        selection.path(
            "",
            false,
            [
                ("limit", Some(page.to_string())),
                ("order", is_backward.then(|| "desc".into())),
            ],
        )
    } else {
        args.figures.path(selection)
    };
    let mut items = Vec::new();
    let mut bytes = 0;
    client.lines(&path, |line| {
        bytes += line.len();
        ensure!(
            bytes <= MAX_BYTES,
            "the rows are over {} MiB; ask for fewer with --limit or --field, or use `thingstead export`",
            MAX_BYTES >> 20
        );
        items.push(line.to_owned());
        Ok(items.len() <= limit)
    })?;
    if items.len() > limit {
        items.truncate(limit);
        eprintln!(
            "These are the {} {limit} rows; --limit shows more.",
            if is_backward { "last" } else { "first" }
        );
    }
    if is_backward {
        items.reverse();
    }
    if args.json {
        output::json(format!("[{}]", items.join(",\n")));
    } else if items.is_empty() {
        say!("No readings.");
    } else if args.latest {
        output::table(&latest_rows(&items)?);
    } else if args.figures.chart {
        let charts = chart::draw(&Table::new(items, false)?);
        ensure!(!charts.is_empty(), "there are no numbers to draw");
        say!("{}", charts.join("\n\n"));
    } else {
        Table::new(items, !is_readings)?.print();
    }
    Ok(())
}

/// A JSON value for a table, with every digit, or as a worked-out figure to six decimals.
fn cell(json: &str, is_figure: bool) -> String {
    match json.parse::<f64>() {
        Ok(number) if is_figure && json.contains('.') && (1e-3..1e9).contains(&number.abs()) => {
            ((number * 1e6).round() / 1e6).to_string()
        }
        _ if json == "null" => String::new(),
        _ => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
    }
}

fn latest_rows(items: &[String]) -> Result<Vec<Vec<String>>> {
    let get = |object: &str, name: &str| {
        members(object).map(|all| {
            all.iter()
                .find(|(key, _)| key == name)
                .map_or("null", |(_, value)| value.get())
                .to_owned()
        })
    };
    let mut rows = vec![
        ["thing", "field", "value", "timestamp"]
            .map(String::from)
            .to_vec(),
    ];
    for item in items {
        let thing = cell(&get(item, "thing")?, false);
        let fields = get(item, "fields")?;
        for warning in serde_json::from_str::<Option<Vec<String>>>(&get(item, "warnings")?)?
            .into_iter()
            .flatten()
        {
            eprintln!(
                "warning: {thing}: {}",
                runtime::escape_for_terminal(&warning)
            );
        }
        rows.extend((fields == "{}").then(|| vec![thing.clone()]));
        for (name, newest) in members(&fields)? {
            let [value, at] = [get(newest.get(), "value")?, get(newest.get(), "timestamp")?]
                .map(|json| cell(&json, false));
            rows.push(vec![thing.clone(), name, value, at]);
        }
    }
    Ok(rows)
}
