//! Maps things and their stored fields to InfluxDB's series.

use formats::lines::{POLICY_TAG, SeriesName, Tags};
use series::Value;
use shared::{
    access::{Access, ReadReadings},
    metrics::{self, ThingReadings},
    models::Thing,
};
use store::{Name, Result};
use telemetry::{ThingFilter, ThingSet};

use crate::condition::{Condition, Lookup};

/// An InfluxDB series: a measurement and a set of tags.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub measurement: String,
    pub tags: Tags,
}

/// Adds a tag, unless its value is empty. If the key already has another value, the tag is added
/// as `KEY_1`, `KEY_2` and so on, so that two different series never get the same tags.
fn add_tag(tags: &mut Tags, key: &str, value: &str) {
    if value.is_empty() {
        return;
    }
    let mut free_key = key.to_owned();
    let mut suffix = 0;
    while tags.get(&free_key).is_some_and(|taken| taken != value) {
        suffix += 1;
        free_key = format!("{key}_{suffix}");
    }
    tags.insert(free_key, value.to_owned());
}

/// The tags that all series of a thing share: `thing` and the thing's labels.
///
/// If line protocol sent a name that had to be sanitized, the tag `thing` has the name as sent.
pub fn tags_of(thing: &Thing) -> Tags {
    let sent_name = thing
        .labels
        .get("thing")
        .filter(|sent_name| Name::sanitize(sent_name) == thing.thing);
    let mut tags = Tags::from([(
        "thing".to_owned(),
        sent_name
            .cloned()
            .unwrap_or_else(|| thing.thing.to_string()),
    )]);
    thing
        .labels
        .iter()
        .for_each(|(key, value)| add_tag(&mut tags, key, value));
    tags
}

impl Series {
    /// Splits a stored field name into its series and its InfluxDB field name.
    pub fn of(stored: &str, thing_tags: &Tags) -> (Self, String) {
        let SeriesName {
            measurement,
            field,
            tags: field_tags,
        } = SeriesName::of(stored);
        let mut tags = thing_tags.clone();
        field_tags
            .iter()
            .filter(|(key, _)| *key != POLICY_TAG)
            .for_each(|(key, value)| add_tag(&mut tags, key, value));
        (Self { measurement, tags }, field)
    }

    /// Whether the series meets the condition. `None` if the answer depends on a field that the
    /// lookup does not know. A missing tag counts as empty text.
    pub fn matches(&self, condition: &Condition, field: Lookup<'_>) -> Option<bool> {
        condition.evaluate(
            &|key| Some(Value::Text(self.tags.get(key).cloned().unwrap_or_default())),
            field,
        )
    }
}

/// The things that may have a series that meets the condition, and warnings for the user.
///
/// Only names and labels rule a thing out here, because its other tags are in its readings.
pub async fn things(
    access: &Access<ReadReadings>,
    condition: &Condition,
) -> Result<(Vec<ThingReadings>, Vec<String>)> {
    let thing_set = match (access.to_view(), access.own_thing()) {
        (Some(view), _) => {
            let names = condition
                .things()
                .into_iter()
                .flatten()
                .map(Name::sanitize)
                .collect();
            ThingSet::select(
                &view,
                &ThingFilter {
                    names,
                    labels: Vec::new(),
                },
            )
            .await?
        }
        (None, Some(own_thing)) => metrics::thing_access(access, own_thing)
            .await?
            .into_readings()
            .into(),
        (None, None) => return Ok(Default::default()),
    };
    let (mut things, warnings) = thing_set.into_parts();
    things.retain(|thing| {
        // Once the budget is spent, keep every thing. The read that follows then fails.
        let tags = tags_of(thing.thing());
        thing.is_budget_spent()
            || condition.evaluate(&|key| tags.get(key).cloned().map(Value::Text), &|_| None)
                != Some(false)
    });
    Ok((things, warnings))
}
