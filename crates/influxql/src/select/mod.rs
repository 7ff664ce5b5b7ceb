//! Runs a `SELECT`: plans it, reads the points of each group, and computes the columns.

mod accumulator;
mod evaluate;
mod group;
mod integral;
mod memory;
mod node;
mod plan;
mod query;
mod reader;
mod time_buckets;

use std::collections::{BTreeMap, BTreeSet};

use series::{
    Value, quote,
    time::{END, FIRST, just_after},
};
use shared::access::{Access, ReadReadings};

use self::{
    accumulator::BucketAccumulator,
    evaluate::{ColumnEvaluator, RowKey, too_many_values},
    group::{Group, GroupedData},
    node::Node,
    plan::{Column, Plan, Schema},
    query::Query,
    time_buckets::TimeBuckets,
};
use crate::{
    catalog::{self, Series},
    condition::{Condition, TimeContext},
    failure::{Failure, too_large},
    output::{Output, Table},
    syntax::{Fill, NameMatcher, Nanos, Select, any_matches},
};

/// The most buckets that are filled in one series. More would not fit in a reply.
const MAX_BUCKETS: Nanos = 200_000;
const MAX_VALUES: usize = 1_000_000;
/// Limits the rows of a series multiplied by the fields, functions and operators evaluated per row.
const MAX_STEPS: usize = 3_000_000;

/// Runs a `SELECT`, and adds a table for each group to `output`.
pub async fn select(
    access: &Access<ReadReadings>,
    select: &Select,
    output: &mut Output,
) -> Result<(), Failure> {
    let plan = Plan::new(select)?;
    let time_context = TimeContext {
        now: access.now(),
        zone: &select.zone,
    };
    let buckets = match &select.interval {
        Some((length, offset)) => {
            let offset = offset
                .as_ref()
                .map_or(Ok(0), |offset| time_context.instant(offset))?;
            Some(TimeBuckets::new(*length, offset, &select.zone))
        }
        None => None,
    };
    let mut known_fields = BTreeSet::new();
    loop {
        let condition = Condition::new(select.condition.as_ref(), &time_context, &known_fields)?;
        let mut range = condition.range;
        if buckets.is_some() && range.to == END {
            range.to = just_after(time_context.now);
        }
        // A fill must not go on after the caller's tenancy.
        range = range.before(access.visible_times().to.max(range.from));
        let query = Query::new(&plan, &condition, buckets.as_ref(), range);
        if range.from != FIRST {
            count_filled_buckets(&query, range.from.as_nanosecond())?;
        }
        let (things, warnings) = catalog::things(access, &condition).await?;
        let data = reader::read_things(&query, &things).await?;
        // No schema is stored, so only the read can show that an assumed tag is really a field. In
        // that case the query runs again, with the name as a field.
        let actually_fields = Vec::from_iter(
            condition
                .assumed_tags
                .iter()
                .filter(|name| data.schema.fields.contains_key(*name)),
        );
        if actually_fields.is_empty() {
            output.warnings.extend(warnings);
            return write_tables(access, &query, data, output);
        }
        known_fields.extend(actually_fields.into_iter().cloned());
    }
}

/// The number of buckets that `fill()` produces from `start` to the end of the range. Fails above
/// [`MAX_BUCKETS`].
fn count_filled_buckets(query: &Query<'_>, start: Nanos) -> Result<usize, Failure> {
    let Some(buckets) = query
        .buckets
        .filter(|_| !matches!(query.plan.select.fill, Fill::None))
    else {
        return Ok(0);
    };
    let lookback = query
        .plan
        .lookbacks
        .last()
        .map_or(0, |lookback| *lookback as Nanos);
    match (query.range.to.as_nanosecond() - start).max(0) / buckets.length + lookback {
        count @ ..=MAX_BUCKETS => Ok(count as usize),
        count => Err(too_large(&format!(
            "the range has {count} buckets, and at most {MAX_BUCKETS} are filled"
        ))),
    }
}

/// Adds a table for each group to `output`, sorted by measurement and tags.
fn write_tables(
    access: &Access<ReadReadings>,
    query: &Query<'_>,
    data: GroupedData,
    output: &mut Output,
) -> Result<(), Failure> {
    let GroupedData {
        groups,
        schema,
        mut warnings,
    } = data;
    let select = query.plan.select;
    output.warnings.append(&mut warnings);
    warn_about_text(query.plan, &groups, output);

    let seen = schema
        .tags
        .iter()
        .map(String::as_str)
        .filter(|key| any_matches(&select.dimensions, key));
    let keys = BTreeSet::from_iter(
        select
            .dimensions
            .iter()
            .filter_map(NameMatcher::exact_name)
            .chain(seen),
    );
    let columns = query.plan.columns(&schema);
    if groups.len() * (keys.len() + columns.len()) > MAX_VALUES {
        return Err(too_large("the result has too many series"));
    }
    // Every table has all tags of `GROUP BY`, with empty text for those that its series lack.
    let mut measurements = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (series, group) in groups {
        let mut tags = series.tags;
        for key in &keys {
            tags.entry((*key).to_owned()).or_default();
        }
        measurements
            .entry(series.measurement)
            .or_default()
            .insert(tags, group);
    }
    let names = Vec::from_iter(
        ["time"]
            .into_iter()
            .chain(columns.iter().map(|column| column.name.as_str())),
    );
    for (name, groups) in measurements {
        for (tags, group) in select.series.apply(groups) {
            let rows = evaluate_rows(access, query, &schema, &columns, group)?;
            let rows: Box<dyn Iterator<Item = _>> = if select.is_descending {
                Box::new(rows.into_iter().rev())
            } else {
                Box::new(rows.into_iter())
            };
            let timed = select.rows.apply(rows).map(|((time, _), mut row)| {
                row[0] = output.time(time, &select.zone);
                row
            });
            let values = timed.collect();
            output.push(&Table {
                name: &name,
                tags,
                columns: names.clone(),
                values,
            })?;
        }
    }
    Ok(())
}

/// Warns about each field that has text where a function needs numbers.
fn warn_about_text(plan: &Plan<'_>, groups: &BTreeMap<Series, Group>, output: &mut Output) {
    let numeric_fields = BTreeSet::from_iter(plan.numeric_fields());
    for ((_, field), accumulators) in groups.values().flat_map(|group| &group.accumulators) {
        if numeric_fields.contains(&**field)
            && accumulators.values().any(BucketAccumulator::has_text)
        {
            output.warnings.insert(format!(
                "{} has text, which functions of numbers leave out",
                quote(field)
            ));
        }
    }
}

/// Sorts a group's raw rows by time, and drops those beyond `LIMIT` unless a transform needs them.
fn sort_and_limit_rows(plan: &Plan<'_>, group: &mut Group) {
    let rows = &mut group.rows;
    rows.sort_by(|a, b| a.time.cmp(&b.time).then_with(|| a.series.cmp(&b.series)));
    if plan.has_transform {
        return;
    }
    let needed = plan.select.rows.end();
    if plan.select.is_descending {
        rows.drain(..rows.len().saturating_sub(needed));
    } else {
        rows.truncate(needed);
    }
}

/// The start of the range. Without a lower bound, that is the group's first bucket, or 1970 if the
/// query has no `GROUP BY time()`.
fn start_time(query: &Query<'_>, group: &Group) -> Nanos {
    if query.range.from != FIRST {
        return query.range.from.as_nanosecond();
    }
    let first_buckets = group
        .accumulators
        .values()
        .filter_map(|buckets| buckets.keys().next().copied());
    first_buckets.min().unwrap_or_default()
}

/// Computes the rows of one group. The first value of each row is a placeholder for its time.
fn evaluate_rows(
    access: &Access<ReadReadings>,
    query: &Query<'_>,
    schema: &Schema,
    columns: &[Column<'_>],
    mut group: Group,
) -> Result<BTreeMap<RowKey, Vec<Value>>, Failure> {
    sort_and_limit_rows(query.plan, &mut group);
    let start = start_time(query, &group);
    let filled_buckets = count_filled_buckets(query, start)?;
    let row_count = group
        .accumulators
        .values()
        .map(BTreeMap::len)
        .fold(filled_buckets.max(group.rows.len()), usize::max);
    let steps_per_row = columns
        .iter()
        .flat_map(|column| column.node.flatten())
        .filter(|node| !matches!(node, Node::Constant(_)))
        .count();
    if row_count * steps_per_row > MAX_STEPS {
        return Err(too_many_values());
    }

    let mut evaluator = ColumnEvaluator {
        query,
        schema,
        group,
        span: start..query.range.to.as_nanosecond(),
        copied_bytes: 0,
    };
    let mut rows = BTreeMap::new();
    for (index, column) in columns.iter().enumerate() {
        for (key, value) in evaluator.evaluate(column.node, column.expansion)? {
            let row = rows
                .entry(key)
                .or_insert_with(|| vec![Value::Null; columns.len() + 1]);
            row[index + 1] = value;
            if rows.len().max(filled_buckets) * columns.len() > MAX_VALUES {
                return Err(too_many_values());
            }
        }
        if access.is_budget_spent() {
            return Err(too_large("the query takes too long"));
        }
    }
    Ok(rows)
}
