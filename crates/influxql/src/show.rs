//! Runs `SHOW` statements. No schema is stored, so they are answered from each thing's latest
//! values.

use std::collections::{BTreeMap, BTreeSet};

use formats::lines::{DEFAULT_POLICY, Tags};
use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Value, Zone};
use shared::{
    access::{Access, ReadReadings},
    metrics::ThingReadings,
    models::Retention,
};
use store::Error;
use telemetry::{FieldFilter, LatestValues};

use crate::{
    catalog::{self, Series},
    condition::{Condition, TimeContext},
    failure::{Failure, too_large},
    output::{Output, Table},
    policy::Policy,
    syntax::{Show, ShowKind, any_matches},
};

const THINGS_AT_ONCE: usize = 32;
const MAX_ROWS: usize = 200_000;

/// Runs a `SHOW` statement, and adds its tables to `output`.
pub async fn show(
    access: &Access<ReadReadings>,
    show: &Show,
    output: &mut Output,
) -> Result<(), Failure> {
    // Without a fixed table name, each measurement gets a table of its own.
    let (table_name, columns): (Option<&str>, &[&str]) = match show.kind {
        ShowKind::RetentionPolicies => return show_policies(access, output).await,
        ShowKind::Measurements => (Some("measurements"), &["name"]),
        ShowKind::Series => (Some(""), &["key"]),
        ShowKind::FieldKeys => (None, &["fieldKey", "fieldType"]),
        ShowKind::TagKeys => (None, &["tagKey"]),
        ShowKind::TagValues { .. } => (None, &["key", "value"]),
    };
    let time_context = TimeContext {
        now: access.now(),
        zone: &Zone::UTC,
    };
    let condition = Condition::new(show.condition.as_ref(), &time_context, &BTreeSet::new())?;
    if !condition.fields.is_empty() {
        return Err(
            "conditions on fields are not supported in SHOW; put a tag's value in single quotes"
                .to_owned()
                .into(),
        );
    }
    let (things, warnings) = catalog::things(access, &condition).await?;
    output.warnings.extend(warnings);

    let mut tables = BTreeMap::<String, BTreeSet<Vec<String>>>::new();
    let mut row_count = 0;
    let reads: Vec<_> = things
        .iter()
        .map(|thing| Box::pin(read_latest(thing, show.policy.as_deref())))
        .collect();
    let mut results = stream::iter(reads).buffered(THINGS_AT_ONCE);
    while let Some((tags, latest)) = results.try_next().await? {
        output.warnings.extend(
            latest
                .warnings
                .iter()
                .map(|warning| format!("`{}`: {warning}", latest.thing)),
        );
        for (stored_name, newest) in &latest.fields {
            if newest.timestamp < condition.range.from {
                continue;
            }
            let (series, field) = Series::of(stored_name, &tags);
            if any_matches(&show.measurements, &series.measurement)
                && series.matches(&condition, &|_| None) == Some(true)
            {
                let table = tables
                    .entry(table_name.unwrap_or(&series.measurement).to_owned())
                    .or_default();
                row_count += rows(&show.kind, series, field, &newest.value)
                    .into_iter()
                    .filter(|row| table.insert(row.clone()))
                    .count();
            }
            if row_count > MAX_ROWS || access.is_budget_spent() {
                return Err(too_large("there are too many series to list"));
            }
        }
    }
    tables.into_iter().try_for_each(|(name, rows)| {
        let values = show
            .rows
            .apply(rows)
            .map(|row| row.into_iter().map(Value::Text).collect())
            .collect();
        output.push(&Table {
            name: &name,
            tags: Tags::new(),
            columns: columns.to_vec(),
            values,
        })
    })
}

/// Reads a thing's tags, and the latest values of its fields in `policy` or in all policies.
async fn read_latest(
    thing: &ThingReadings,
    policy: Option<&str>,
) -> Result<(Tags, LatestValues), Failure> {
    if thing.is_budget_spent() {
        return Err(too_large("there are too many things to read in time"));
    }
    let mut latest = telemetry::latest(thing, &FieldFilter::default()).await?;
    if policy.is_some() {
        let policy = Policy::of(thing.thing(), policy);
        latest
            .fields
            .retain(|stored_name, _| policy.contains(stored_name));
    }
    Ok((catalog::tags_of(thing.thing()), latest))
}

/// The rows that one field of one series adds to the result.
fn rows(
    kind: &ShowKind,
    Series { measurement, tags }: Series,
    field: String,
    value: &Value,
) -> Vec<Vec<String>> {
    match kind {
        ShowKind::RetentionPolicies => Vec::new(),
        ShowKind::Measurements => vec![vec![measurement]],
        ShowKind::Series => vec![vec![series_key(&measurement, &tags)]],
        // DynamoDB stores 21.0 as 21, so no field is known to hold only integers.
        ShowKind::FieldKeys => {
            let field_type = match value {
                Value::Number(_) => "float",
                Value::Bool(_) => "boolean",
                _ => "string",
            };
            vec![vec![field, field_type.to_owned()]]
        }
        ShowKind::TagKeys => tags.into_keys().map(|key| vec![key]).collect(),
        ShowKind::TagValues { keys, is_negated } => {
            let wanted = tags
                .into_iter()
                .filter(|(key, _)| any_matches(keys, key) != *is_negated);
            wanted.map(|(key, value)| vec![key, value]).collect()
        }
    }
}

/// Lists the default policy and every policy that a thing was written with. All of them have the
/// domain's retention as their duration.
async fn show_policies(access: &Access<ReadReadings>, output: &mut Output) -> Result<(), Failure> {
    let everything = Condition::new(
        None,
        &TimeContext {
            now: access.now(),
            zone: &Zone::UTC,
        },
        &BTreeSet::new(),
    )?;
    let things = match catalog::things(access, &everything).await {
        Ok((things, _)) => things,
        Err(Error::QueryTooLarge(_)) => {
            output.warnings.insert(
                "there are too many things to list their other retention policies".to_owned(),
            );
            Vec::new()
        }
        Err(error) => return Err(error.into()),
    };
    let recorded = things
        .iter()
        .flat_map(|thing| &thing.thing().influx_policies)
        .map(String::as_str);
    let others: BTreeSet<&str> = recorded.filter(|name| *name != DEFAULT_POLICY).collect();
    let duration = match access.domain().retention {
        Some(Retention::For(period)) => {
            let seconds = period.seconds();
            format!(
                "{}h{}m{}s",
                seconds / 3_600,
                seconds / 60 % 60,
                seconds % 60
            )
        }
        _ => "0s".to_owned(),
    };
    let row = |name: &str| -> Vec<Value> {
        let texts = [name, duration.as_str(), "168h0m0s"].map(|text| Value::Text(text.to_owned()));
        texts
            .into_iter()
            .chain([1_u64.into(), Value::Bool(name == DEFAULT_POLICY)])
            .collect()
    };
    let values = [DEFAULT_POLICY]
        .into_iter()
        .chain(others)
        .map(row)
        .collect();
    let columns = vec![
        "name",
        "duration",
        "shardGroupDuration",
        "replicaN",
        "default",
    ];
    output.push(&Table {
        name: "",
        tags: Tags::new(),
        columns,
        values,
    })
}

/// Formats a series as line protocol does: `measurement,key=value`.
fn series_key(measurement: &str, tags: &Tags) -> String {
    let escape = |text: &str| text.replace(',', "\\,").replace(' ', "\\ ");
    let escape_tag = |text: &str| escape(text).replace('=', "\\=");
    let mut parts = vec![escape(measurement)];
    for (key, value) in tags {
        parts.push(format!("{}={}", escape_tag(key), escape_tag(value)));
    }
    parts.join(",")
}
