//! The flags with which `query` and `export` ask for aggregates instead of readings.

use anyhow::Result;
use formats::json::members;
use serde_json::{Value, json};

use crate::{client::paths, interval_flags::IntervalFlags, selection::ReadingFilter};

const BUCKETS_PER_PAGE: usize = 10_000;

/// Giving any of these flags asks for aggregates.
#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Aggregates instead of readings")]
pub struct AggregateFlags {
    /// The functions, separated by commas: count, sum, mean, min, max, first, last, stddev, median,
    /// pNN, circular_mean, increase, integral, time_mean, coverage, time_above, time_below, max_gap
    /// [default: mean]
    #[arg(long = "fn", value_name = "FUNCTIONS")]
    functions: Option<String>,
    /// The size of a bucket, such as 5m, 1d or 1mo [default: one bucket]
    #[arg(long, value_name = "DURATION")]
    every: Option<String>,
    /// Move the edges of the buckets by local clock time: with 9h, each day starts at 09:00
    #[arg(long, allow_hyphen_values = true, value_name = "DURATION")]
    offset: Option<String>,
    /// Choose a round bucket size that gives at most this many buckets
    #[arg(long, conflicts_with = "every")]
    points: Option<String>,
    /// Count only this weekly window of local time, such as mon-fri,08:00-15:00; can be repeated
    #[arg(long, value_name = "WINDOW")]
    during: Vec<String>,
    /// What an empty bucket shows
    #[arg(long, value_parser = ["none", "null", "previous"])]
    fill: Option<String>,
    /// Group by `thing`, by `label:KEY` or by `label:KEY,label:KEY` [default: all things together]
    #[arg(long)]
    by: Option<String>,
    /// Only the N groups that rank highest by the first field and function, over the whole range
    #[arg(long, value_name = "N", requires = "by")]
    top: Option<usize>,
    /// Only the N groups that rank lowest
    #[arg(long, value_name = "N", requires = "by", conflicts_with = "top")]
    bottom: Option<usize>,
    /// The value that time_above and time_below compare with
    #[arg(long, allow_hyphen_values = true)]
    threshold: Option<String>,
    #[command(flatten)]
    intervals: IntervalFlags,
}

impl AggregateFlags {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    /// The path that returns the aggregates as NDJSON. With `chart_width`, the buckets fit that width
    /// and empty buckets are included, unless the flags say otherwise.
    pub fn path(&self, selection: &ReadingFilter, chart_width: Option<usize>) -> String {
        let mut points = self.points.clone();
        let mut fill = self.fill.clone();
        if let Some(width) = chart_width {
            if self.every.is_none() {
                points.get_or_insert_with(|| width.to_string());
            }
            fill.get_or_insert_with(|| "null".into());
        }
        let mut parameters = vec![
            ("fn", self.functions.clone()),
            ("every", self.every.clone()),
            ("offset", self.offset.clone()),
            ("by", self.by.clone()),
            ("top", self.top.map(|count| count.to_string())),
            ("bottom", self.bottom.map(|count| count.to_string())),
            ("threshold", self.threshold.clone()),
            ("points", points),
            ("fill", fill),
            ("limit", Some(BUCKETS_PER_PAGE.to_string())),
        ];
        for window in &self.during {
            parameters.push(("during", Some(window.clone())));
        }
        parameters.extend(self.intervals.parameters());
        if self.by.is_some() {
            selection.domain_path(paths::aggregate, parameters)
        } else {
            selection.path(paths::aggregate, parameters)
        }
    }

    /// The keys of the labels in `--by`.
    pub fn label_keys(&self) -> Vec<&str> {
        let list = self.by.as_deref().and_then(|by| by.strip_prefix("label:"));
        list.map_or(Vec::new(), |list| list.split(",label:").collect())
    }

    /// The columns that name a row's group, after [`Self::flatten`]. They are those of the API's CSV.
    pub fn group_columns(&self) -> Vec<String> {
        match self.label_keys().as_slice() {
            [] => Vec::from_iter(self.by.is_some().then(|| "thing".into())),
            [_] => vec!["label".into()],
            keys => Vec::from_iter(keys.iter().map(|key| format!("label:{key}"))),
        }
    }

    /// Replaces the object `labels` in an item's JSON by one member for each label.
    pub fn flatten(&self, item: &str) -> Result<String> {
        let keys = self.label_keys();
        if keys.len() < 2 {
            return Ok(item.to_owned());
        }
        let mut flat = Vec::new();
        for (name, value) in members(item)? {
            if name != "labels" {
                flat.push(format!("{}:{}", json!(name), value.get()));
                continue;
            }
            let labels: Value = serde_json::from_str(value.get())?;
            for (key, column) in keys.iter().zip(self.group_columns()) {
                flat.push(format!("{}:{}", json!(column), labels[*key]));
            }
        }
        Ok(format!("{{{}}}", flat.join(",")))
    }
}
