//! Runs an aggregate to its end, and turns its buckets into the items of a reply.

use std::collections::{BTreeMap, BTreeSet};

use fields::without_noise;
use jiff::Timestamp;
use series::Value;
use store::{Error, Result};
use telemetry::{AggregateQuery, Bucket, BucketSize, GroupBy, ThingSet};

use crate::{
    context::Context,
    reply::{Item, TrendPoint, WidgetData},
};

/// More items than this would not fit a reply.
pub(crate) const MAX_ITEMS: usize = 50_000;

/// What the things of a group have in common: nothing, the thing's name, or the value of each label.
pub(crate) type Group = Vec<Option<String>>;

/// One group's figures in one bucket.
pub(crate) struct Row {
    pub group: Group,
    pub start: Timestamp,
    /// The time of the newest reading in the bucket.
    pub latest_at: Option<Timestamp>,
    pub values: BTreeMap<String, Value>,
}

impl Row {
    /// The value under `key`, if it is a number.
    pub fn number(&self, key: &str) -> Option<f64> {
        Some(self.values.get(key)?.numeric()?.to_f64())
    }
}

/// The result of an aggregate or of formulas.
#[derive(Default)]
pub(crate) struct Rows {
    pub rows: Vec<Row>,
    pub warnings: Vec<String>,
}

pub(crate) fn to_group(key: &[Option<&str>]) -> Group {
    key.iter().map(|part| part.map(str::to_owned)).collect()
}

/// Rounds a computed figure to about 12 digits. A figure is made from many rounded terms, so it has
/// more noise than one reading has.
pub(crate) fn to_figure(number: f64) -> Value {
    // Adding zero turns -0 into 0.
    Value::from(without_noise(number, number * 100.0) + 0.0)
}

pub(crate) fn too_many_items() -> Error {
    Error::QueryTooLarge(
        "this widget has too many figures for one reply; choose a shorter range or fewer `points`, or give the \
         widget a larger `every` or fewer things"
            .into(),
    )
}

/// Computes all buckets of the query, and fails if there are more than `max_rows`.
pub(crate) async fn read(
    context: &Context<'_>,
    things: &ThingSet,
    query: &AggregateQuery,
    max_rows: usize,
) -> Result<Rows> {
    let mut result = Rows::default();
    if query.range.is_empty() || things.thing_count() == 0 {
        result.warnings = things.warnings().to_vec();
        return Ok(result);
    }
    let mut query = query.clone();
    query.limit = max_rows + 1;
    loop {
        let take = |bucket: &Bucket<'_>| {
            result.rows.push(Row {
                group: to_group(bucket.group),
                start: bucket.start,
                latest_at: bucket.latest_at,
                values: bucket.values.iter().cloned().collect(),
            });
            true
        };
        let outcome = Box::pin(telemetry::aggregate(things, &query, take)).await;
        let (page, _) = outcome.map_err(|error| shown_error(context, things, error))?;
        let warnings = page.warnings.into_iter();
        result
            .warnings
            .extend(warnings.map(|warning| shown_warning(context, things, warning)));
        if result.rows.len() > max_rows {
            return Err(too_many_items());
        }
        if page.next.is_none() {
            return Ok(result);
        }
        context.require_budget()?;
        query.cursor = page.next;
    }
}

/// Whether a share link would learn from the message of a single thing, or of its readings.
fn tells_too_much(context: &Context<'_>, things: &ThingSet, message: &str) -> bool {
    let mut names = things
        .things()
        .iter()
        .map(|readings| &readings.thing().thing);
    context.is_share_link() && names.any(|name| message.contains(&format!("`{name}`")))
}

fn shown_warning(context: &Context<'_>, things: &ThingSet, warning: String) -> String {
    if tells_too_much(context, things, &warning) {
        return "a meter's value jumped, and the jump is not counted as use".into();
    }
    warning
}

fn shown_error(context: &Context<'_>, things: &ThingSet, error: Error) -> Error {
    if !error.is_outage() && tells_too_much(context, things, &error.to_string()) {
        let detail = "the readings of this widget's things cannot be combined; a member of the domain sees why";
        return Error::invalid("things", detail);
    }
    error
}

/// Puts the rows into the reply as the aggregate route would, with their things and their totals. The
/// reply must have its columns.
pub(crate) fn write(
    reply: &mut WidgetData,
    context: &Context<'_>,
    query: &AggregateQuery,
    selections: &[&ThingSet],
    Rows { rows, warnings }: Rows,
) {
    reply.warn(warnings);
    if let BucketSize::Every(every) = query.bucket_size {
        reply.every = Some(every.to_string());
    }
    reply.by = match &query.group_by {
        GroupBy::None => None,
        GroupBy::Thing => Some("thing".into()),
        GroupBy::Labels(keys) => Some(format!("label:{}", keys.join(",label:"))),
    };
    if query.group_by == GroupBy::Thing {
        let shown = thing_names(&rows);
        for readings in selections.iter().flat_map(|things| things.things()) {
            if shown.contains(&*readings.thing().thing) {
                reply.show_thing(readings);
            }
        }
    }
    if context.widget.totals {
        add_totals(reply, &rows);
    }
    for mut row in rows {
        let group = Vec::from_iter(row.group.iter().map(Option::as_deref));
        row.values.extend(query.group_by.property(&group));
        let start = Value::Text(context.zone.format(row.start));
        row.values.insert("timestamp".into(), start);
        reply.items.push(Item::Figures(row.values));
    }
}

/// The things of rows that are grouped by thing.
fn thing_names(rows: &[Row]) -> BTreeSet<&str> {
    rows.iter()
        .filter_map(|row| row.group.first()?.as_deref())
        .collect()
}

fn add_totals(reply: &mut WidgetData, rows: &[Row]) {
    let mut warnings = Vec::new();
    for column in reply.columns.iter().filter(|column| column.can_be_summed) {
        let numbers = Vec::from_iter(rows.iter().filter_map(|row| row.number(&column.key)));
        if numbers.is_empty() {
            continue;
        }
        reply
            .totals
            .insert(column.key.clone(), to_figure(numbers.iter().sum()));
        if column.field.is_none() && numbers.len() < rows.len() {
            warnings.push("the totals leave out the rows that have no value".to_owned());
        }
    }
    reply.warn(warnings);
}

/// The numbers under `key`, as a trend.
pub(crate) fn to_trend(context: &Context<'_>, rows: &[Row], key: &str) -> Vec<TrendPoint> {
    let point = |row: &Row| {
        Some(TrendPoint {
            timestamp: context.zone.format(row.start),
            value: to_figure(row.number(key)?),
        })
    };
    rows.iter().filter_map(point).collect()
}

/// The time of the newest reading in any of the rows.
pub(crate) fn latest_at(rows: &[Row]) -> Option<Timestamp> {
    rows.iter().filter_map(|row| row.latest_at).max()
}
