//! Finds the newest value of each field.

mod collector;
mod corrected;

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use series::{Range, checkpoint::Checkpoint};
use shared::{
    access::{Access, View},
    metrics::ThingReadings,
};
use store::{Error, Name, PageRequest, Result};
use utoipa::ToSchema;

pub use self::collector::TimedValue;
use self::collector::{Collector, SMALL_FIRST_PAGE};
use crate::{
    FieldFilter, PageInfo, ThingFilter,
    digest_table::{DigestStatus, read_status},
    search::search_deadline,
    select_things, warnings,
};

const CONCURRENT_READS: usize = 32;
const STATUSES_PER_READ: usize = 100;

/// The newest value of each of a thing's fields.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Latest)]
pub struct LatestValues {
    pub thing: Name,
    /// The time of the newest reading, whatever its fields.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_seen: Option<Timestamp>,
    pub fields: BTreeMap<String, TimedValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The newest value of each selected field of one thing.
pub async fn latest(
    thing_readings: &ThingReadings,
    field_filter: &FieldFilter,
) -> Result<LatestValues> {
    from_checkpoint(
        thing_readings,
        read_status(thing_readings).await?.checkpoint,
        field_filter,
    )
    .await
}

async fn from_checkpoint(
    thing_readings: &ThingReadings,
    checkpoint: Option<Checkpoint>,
    field_filter: &FieldFilter,
) -> Result<LatestValues> {
    let mut collector = Collector::new(thing_readings, field_filter, thing_readings.deadline());
    collector.read_with_checkpoint(checkpoint).await?;
    let mut warnings = warnings::for_rows(collector.row_warnings);
    warnings.extend(collector.stopped_at.map(|since| {
        format!("fields that were last seen at {since} or before may be missing; name them with `fields`")
    }));
    let thing = thing_readings.thing().thing.clone();
    Ok(LatestValues {
        thing,
        last_seen: collector.last_seen,
        fields: collector.fields,
        warnings,
    })
}

/// A thing's latest values, from which another query learns which fields the thing has.
pub(crate) struct NewestValues {
    pub fields: BTreeMap<String, TimedValue>,
    /// False if older fields may be missing.
    pub is_complete: bool,
}

impl NewestValues {
    /// Whether the field is known to have no value at or after `time`.
    pub fn has_none_since(&self, field: &str, time: Timestamp) -> bool {
        self.fields
            .get(field)
            .map_or(self.is_complete, |newest| newest.timestamp < time)
    }
}

pub(crate) async fn newest_values(
    thing_readings: &ThingReadings,
    field_filter: &FieldFilter,
) -> Result<NewestValues> {
    let mut collector = Collector::new(
        thing_readings,
        field_filter,
        search_deadline(thing_readings),
    );
    Box::pin(collector.read_with_checkpoint(read_status(thing_readings).await?.checkpoint)).await?;
    Ok(NewestValues {
        is_complete: collector.stopped_at.is_none(),
        fields: collector.fields,
    })
}

/// Each field's newest value within `range`. A field that cannot be found in time is left out.
pub(crate) async fn newest_values_in(
    thing_readings: &ThingReadings,
    range: Range,
    field_filter: &FieldFilter,
) -> Result<BTreeMap<String, TimedValue>> {
    let range = range.intersection(thing_readings.visible_range());
    if range.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut fields = newest_values(thing_readings, field_filter).await?.fields;
    let later = fields
        .iter()
        .filter(|(_, newest)| newest.timestamp >= range.to);
    let later = field_filter.with_names(later.map(|(name, _)| name.clone()));
    fields.retain(|_, newest| range.contains(newest.timestamp));
    if !later.is_all() {
        let mut collector = Collector::new(thing_readings, &later, search_deadline(thing_readings));
        collector.read(range, SMALL_FIRST_PAGE).await?;
        fields.append(&mut collector.fields);
    }
    Ok(fields)
}

/// Hands the latest values of a page of things to `take`, in order of name, until it declines one
/// or the request's time is up.
pub async fn latest_of_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    request: &PageRequest,
    field_filter: &FieldFilter,
    mut take: impl FnMut(&LatestValues) -> bool,
) -> Result<PageInfo<String>> {
    let selected = select_things(access, thing_filter, request).await?;
    let warnings = warnings::for_selected_things(&selected);
    let mut last = None;
    for things in selected.things.chunks(STATUSES_PER_READ) {
        let mut reads = Vec::new();
        for (thing, status) in things.iter().zip(DigestStatus::read_many(things).await?) {
            reads.push(Box::pin(from_checkpoint(
                thing,
                status.checkpoint,
                field_filter,
            )));
        }
        let mut results = stream::iter(reads).buffered(CONCURRENT_READS);
        while let Some(latest) = results.try_next().await? {
            // After the deadline a result may be incomplete, so leave the thing for the next page.
            if (last.is_some() && access.is_budget_spent()) || !take(&latest) {
                let too_large = || {
                    format!(
                        "the values of `{}` do not fit a reply; choose `fields`",
                        latest.thing
                    )
                };
                return Ok(PageInfo {
                    next: Some(last.ok_or_else(|| Error::QueryTooLarge(too_large()))?),
                    warnings,
                });
            }
            last = Some(latest.thing.to_string());
        }
    }
    Ok(PageInfo {
        next: selected.next,
        warnings,
    })
}
