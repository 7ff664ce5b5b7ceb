//! The `SHOW` statements. They are answered from each thing's latest values, so no schema is stored.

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
    Failure, Output,
    catalog::{self, Series},
    condition::{Condition, TimeContext},
    output::Table,
    policy::Policy,
    syntax::{Show, ShowKind, any_matches},
    too_much,
};

const THINGS_AT_ONCE: usize = 32;
const MAX_ROWS: usize = 200_000;

pub async fn show(
    access: &Access<ReadReadings>,
    show: &Show,
    output: &mut Output,
) -> Result<(), Failure> {
    let (name, columns): (Option<&str>, &[&str]) = match show.subject {
        ShowKind::RetentionPolicies => return show_policies(access, output).await,
        ShowKind::Measurements => (Some("measurements"), &["name"]),
        ShowKind::Series => (Some(""), &["key"]),
        ShowKind::FieldKeys => (None, &["fieldKey", "fieldType"]),
        ShowKind::TagKeys => (None, &["tagKey"]),
        ShowKind::TagValues(..) => (None, &["key", "value"]),
    };
    let clock = TimeContext {
        now: access.now(),
        zone: &Zone::UTC,
    };
    let condition = Condition::new(show.condition.as_ref(), &clock, &BTreeSet::new())?;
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
    let mut count = 0;
    let reads: Vec<_> = things
        .iter()
        .map(|thing| Box::pin(latest(thing, show.policy.as_deref())))
        .collect();
    let mut answers = stream::iter(reads).buffered(THINGS_AT_ONCE);
    while let Some((tags, latest)) = answers.try_next().await? {
        output.warnings.extend(
            latest
                .warnings
                .iter()
                .map(|warning| format!("`{}`: {warning}", latest.thing)),
        );
        for (stored, newest) in latest
            .fields
            .iter()
            .filter(|(_, newest)| newest.timestamp >= condition.range.from)
        {
            let (series, field) = Series::of(stored, &tags);
            if any_matches(&show.measurements, &series.measurement)
                && series.matches(&condition, &|_| None) == Some(true)
            {
                let table = tables
                    .entry(name.unwrap_or(&series.measurement).to_owned())
                    .or_default();
                count += rows(&show.subject, series, field, &newest.value)
                    .into_iter()
                    .filter(|row| table.insert(row.clone()))
                    .count();
            }
            if count > MAX_ROWS || access.is_budget_spent() {
                return Err(too_much("there are too many series to list"));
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

async fn latest(
    thing: &ThingReadings,
    policy: Option<&str>,
) -> Result<(Tags, LatestValues), Failure> {
    if thing.is_budget_spent() {
        return Err(too_much("there are too many things to read in time"));
    }
    let mut latest = telemetry::latest(thing, &FieldFilter::default()).await?;
    if policy.is_some() {
        let policy = Policy::of(thing.thing(), policy);
        latest.fields.retain(|stored, _| policy.has(stored));
    }
    Ok((catalog::tags_of(thing.thing()), latest))
}

/// What one field of one series adds to the answer.
fn rows(
    subject: &ShowKind,
    Series { measurement, tags }: Series,
    field: String,
    value: &Value,
) -> Vec<Vec<String>> {
    match subject {
        ShowKind::RetentionPolicies => Vec::new(),
        ShowKind::Measurements => vec![vec![measurement]],
        ShowKind::Series => {
            let escape = |text: &str| text.replace(',', "\\,").replace(' ', "\\ ");
            let pair = |(key, value): (&String, &String)| {
                [key, value]
                    .map(|text| escape(text).replace('=', "\\="))
                    .join("=")
            };
            vec![vec![
                Vec::from_iter(
                    [escape(&measurement)]
                        .into_iter()
                        .chain(tags.iter().map(pair)),
                )
                .join(","),
            ]]
        }
        // DynamoDB stores 21.0 as 21, so no field is known to hold only integers.
        ShowKind::FieldKeys => {
            let kind = match value {
                Value::Number(_) => "float",
                Value::Bool(_) => "boolean",
                _ => "string",
            };
            vec![vec![field, kind.to_owned()]]
        }
        ShowKind::TagKeys => tags.into_keys().map(|key| vec![key]).collect(),
        ShowKind::TagValues(keys, are_wanted) => {
            let wanted = tags
                .into_iter()
                .filter(|(key, _)| any_matches(keys, key) == *are_wanted);
            wanted.map(|(key, value)| vec![key, value]).collect()
        }
    }
}

/// The default policy, and those that things have got points of. All have the domain's retention.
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
