//! Things and their fields, seen as InfluxDB's series.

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

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub measurement: String,
    pub tags: Tags,
}

/// A tag whose key is taken by another value goes under `KEY_1`, so that no two series become one.
fn add_tag(tags: &mut Tags, key: &str, value: &str) {
    let mut keys = (0..).map(|count| {
        if count == 0 {
            key.to_owned()
        } else {
            format!("{key}_{count}")
        }
    });
    let free = keys.find(|key| tags.get(key).is_none_or(|taken| taken == value));
    tags.extend(
        free.filter(|_| !value.is_empty())
            .map(|key| (key, value.to_owned())),
    );
}

/// The tags that all series of a thing have. Its `thing` is as line protocol wrote it, if that was no valid name.
pub fn tags_of(thing: &Thing) -> Tags {
    let written = thing
        .labels
        .get("thing")
        .filter(|written| Name::sanitize(written) == thing.thing);
    let mut tags = Tags::from([(
        "thing".to_owned(),
        written.cloned().unwrap_or_else(|| thing.thing.to_string()),
    )]);
    thing
        .labels
        .iter()
        .for_each(|(key, value)| add_tag(&mut tags, key, value));
    tags
}

impl Series {
    /// The series and the field that a stored field's name stands for.
    pub fn of(stored: &str, thing_tags: &Tags) -> (Self, String) {
        let SeriesName {
            measurement,
            field,
            tags: own,
        } = SeriesName::of(stored);
        let mut tags = thing_tags.clone();
        own.iter()
            .filter(|(key, _)| *key != POLICY_TAG)
            .for_each(|(key, value)| add_tag(&mut tags, key, value));
        (Self { measurement, tags }, field)
    }

    /// `None` if that depends on a field that `field` does not know. A tag that the series lacks is empty.
    pub fn matches(&self, condition: &Condition, field: Lookup<'_>) -> Option<bool> {
        condition.evaluate(
            &|key| Some(Value::Text(self.tags.get(key).cloned().unwrap_or_default())),
            field,
        )
    }
}

/// The things that may have a series that meets the condition. Only their names and labels can tell without a read.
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
        (None, Some(own)) => metrics::thing_access(access, own)
            .await?
            .into_readings()
            .into(),
        (None, None) => return Ok(Default::default()),
    };
    let (mut things, warnings) = thing_set.into_parts();
    things.retain(|thing| {
        // Past the time allowed all stay, and the read that follows fails for it.
        let tags = tags_of(thing.thing());
        thing.is_budget_spent()
            || condition.evaluate(&|key| tags.get(key).cloned().map(Value::Text), &|_| None)
                != Some(false)
    });
    Ok((things, warnings))
}
