//! `SELECT`: plan it, gather each group's points, and work out its columns.

mod accumulator;
mod evaluate;
mod gather;
mod integral;
mod node;
mod plan;
mod reader;
mod time_buckets;

use std::collections::{BTreeMap, BTreeSet};

use series::{
    Value, quote,
    time::{END, FIRST, just_after},
};
use shared::access::{Access, ReadReadings};

use self::{
    evaluate::{ColumnEvaluator, RowKey, too_many_values},
    gather::{Group, GroupedData, Query},
    node::Node,
    plan::{Column, Plan, Schema},
    time_buckets::TimeBuckets,
};
use crate::{
    Failure, Output,
    catalog::{self, Series},
    condition::{Condition, TimeContext},
    output::Table,
    syntax::{Fill, NameMatcher, Nanos, Select, any_matches},
    too_much,
};

/// Of one series. More would not fit a reply.
const MAX_BUCKETS: Nanos = 200_000;
const MAX_VALUES: usize = 1_000_000;
/// The rows of a series, times the fields, functions and operators that are worked out for each.
const MAX_STEPS: usize = 3_000_000;

pub async fn select(
    access: &Access<ReadReadings>,
    select: &Select,
    output: &mut Output,
) -> Result<(), Failure> {
    let plan = Plan::new(select)?;
    let clock = TimeContext {
        now: access.now(),
        zone: &select.zone,
    };
    let grid = match &select.interval {
        Some((length, offset)) => Some(TimeBuckets::new(
            *length,
            offset
                .as_ref()
                .map_or(Ok(0), |offset| clock.instant(offset))?,
            &select.zone,
        )),
        None => None,
    };
    let mut known_fields = BTreeSet::new();
    loop {
        let condition = Condition::new(select.condition.as_ref(), &clock, &known_fields)?;
        let mut range = condition.range;
        if grid.is_some() && range.to == END {
            range.to = just_after(clock.now);
        }
        let query = Query::new(&plan, &condition, grid.as_ref(), range);
        if range.from != FIRST {
            count_buckets(&query, range.from.as_nanosecond())?;
        }
        let (things, warnings) = catalog::things(access, &condition).await?;
        let gathered = query.read_things(&things).await?;
        // No schema is stored, so only the read shows that a name which was taken for a tag is a field.
        let mistaken = Vec::from_iter(
            condition
                .assumed_tags
                .iter()
                .filter(|name| gathered.schema.fields.contains_key(*name)),
        );
        if mistaken.is_empty() {
            output.warnings.extend(warnings);
            return write(access, &query, gathered, output);
        }
        known_fields.extend(mistaken.into_iter().cloned());
    }
}

/// The rows that a fill makes of the range from `start` on.
fn count_buckets(query: &Query<'_>, start: Nanos) -> Result<usize, Failure> {
    let Some(grid) = query
        .grid
        .filter(|_| !matches!(query.plan.select.fill, Fill::None))
    else {
        return Ok(0);
    };
    let lead = query.plan.lookbacks.last().map_or(0, |lead| *lead as Nanos);
    match (query.range.to.as_nanosecond() - start).max(0) / grid.length + lead {
        count @ ..=MAX_BUCKETS => Ok(count as usize),
        count => Err(too_much(&format!(
            "the range has {count} buckets, and at most {MAX_BUCKETS} are filled"
        ))),
    }
}

fn write(
    access: &Access<ReadReadings>,
    query: &Query<'_>,
    gathered: GroupedData,
    output: &mut Output,
) -> Result<(), Failure> {
    let GroupedData {
        groups,
        schema,
        mut warnings,
    } = gathered;
    let select = query.plan.select;
    output.warnings.append(&mut warnings);
    let numeric = BTreeSet::from_iter(query.plan.numeric_fields());
    for ((_, field), cells) in groups.values().flat_map(|group| &group.cells) {
        if numeric.contains(&**field)
            && cells.values().any(accumulator::BucketAccumulator::has_text)
        {
            output.warnings.insert(format!(
                "{} has text, which functions of numbers leave out",
                quote(field)
            ));
        }
    }

    let seen = schema
        .tags
        .iter()
        .map(String::as_str)
        .filter(|key| any_matches(&select.dimensions, key));
    let keys = BTreeSet::from_iter(
        select
            .dimensions
            .iter()
            .filter_map(NameMatcher::one)
            .chain(seen),
    );
    let columns = query.plan.columns(&schema);
    if groups.len() * (keys.len() + columns.len()) > MAX_VALUES {
        return Err(too_much("the result has too many series"));
    }
    let mut measurements = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (
        Series {
            measurement,
            mut tags,
        },
        group,
    ) in groups
    {
        keys.iter()
            .for_each(|key| _ = tags.entry((*key).to_owned()).or_default());
        measurements
            .entry(measurement)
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
            let rows = rows(access, query, &schema, &columns, group)?;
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

/// Each with a place for the time in front.
fn rows(
    access: &Access<ReadReadings>,
    query: &Query<'_>,
    schema: &Schema,
    columns: &[Column<'_>],
    mut group: Group,
) -> Result<BTreeMap<RowKey, Vec<Value>>, Failure> {
    let select = query.plan.select;
    group
        .rows
        .sort_by(|a, b| a.time.cmp(&b.time).then_with(|| a.series.cmp(&b.series)));
    if !query.plan.has_transform {
        let spare = group.rows.len().saturating_sub(select.rows.end());
        group.rows.drain(if select.is_descending {
            0..spare
        } else {
            group.rows.len() - spare..group.rows.len()
        });
    }
    // With no lower bound, buckets start at the first point, and a single row is dated 1970.
    let first = group
        .cells
        .values()
        .filter_map(|cells| cells.keys().next().copied())
        .min()
        .unwrap_or_default();
    let start = if query.range.from == FIRST {
        first
    } else {
        query.range.from.as_nanosecond()
    };
    let filled = count_buckets(query, start)?;
    let length = group
        .cells
        .values()
        .map(BTreeMap::len)
        .chain([filled, group.rows.len()])
        .max()
        .unwrap_or_default();
    let nodes = columns.iter().flat_map(|column| column.node.all());
    if length
        * nodes
            .filter(|node| !matches!(node, Node::Constant(_)))
            .count()
        > MAX_STEPS
    {
        return Err(too_many_values());
    }
    let span = start..query.range.to.as_nanosecond();
    let mut tracker = ColumnEvaluator {
        query,
        schema,
        group,
        span,
        bytes: 0,
    };
    let mut rows = BTreeMap::new();
    for (place, column) in columns.iter().enumerate() {
        for (slot, value) in tracker.evaluate(column.node, column.subject)? {
            rows.entry(slot)
                .or_insert_with(|| vec![Value::Null; columns.len() + 1])[place + 1] = value;
            if rows.len().max(filled) * columns.len() > MAX_VALUES {
                return Err(too_many_values());
            }
        }
        if access.is_budget_spent() {
            return Err(too_much("the query takes too long"));
        }
    }
    Ok(rows)
}
