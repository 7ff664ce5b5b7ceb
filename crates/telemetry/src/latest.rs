//! Finds the newest value of each field.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use series::{Range, Value, checkpoint::Checkpoint, time::from_nanos};
use shared::{
    access::{Access, View},
    metrics::{Order, RowWarnings, ThingReadings},
};
use store::{Error, Name, PageRequest, Result};
use utoipa::ToSchema;

use crate::{
    FieldFilter, PageInfo, ThingFilter,
    digest_table::{DigestStatus, read_status},
    search::{Search, search_deadline},
    select_things, warnings,
};

const CONCURRENT_READS: usize = 32;
const STATUSES_PER_READ: usize = 100;
/// The rows to read first for named fields, which are probably in the newest rows.
const SMALL_FIRST_PAGE: usize = 16;
/// The rows to read first for all fields. This usually covers every row after the checkpoint.
const LARGE_FIRST_PAGE: usize = 256;
/// The limit on one thing's values. It keeps the reply small even if every character needs
/// escaping.
const MAX_BYTES_KEPT: usize = 500_000;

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

/// A value, and the time of the reading that it comes from.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = Newest)]
pub struct TimedValue {
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
}

/// Collects the first value of each field while reading newest first, until it has every field or
/// runs out of time.
struct Collector<'a> {
    thing_readings: &'a ThingReadings,
    field_filter: &'a FieldFilter,
    deadline: Timestamp,
    last_seen: Option<Timestamp>,
    fields: BTreeMap<String, TimedValue>,
    bytes: usize,
    row_warnings: RowWarnings,
    /// How far back the collector got, if it ran out of time or space.
    stopped_at: Option<Timestamp>,
}

impl<'a> Collector<'a> {
    fn new(
        thing_readings: &'a ThingReadings,
        field_filter: &'a FieldFilter,
        deadline: Timestamp,
    ) -> Self {
        Self {
            thing_readings,
            field_filter,
            deadline,
            last_seen: None,
            fields: BTreeMap::new(),
            bytes: 0,
            row_warnings: RowWarnings::default(),
            stopped_at: None,
        }
    }

    fn is_finished(&self) -> bool {
        self.stopped_at.is_some() || self.field_filter.is_complete(self.fields.len())
    }

    fn offer(&mut self, name: String, value: Value, timestamp: Timestamp) {
        if !self.is_finished()
            && self.field_filter.matches(&name)
            && !self.fields.contains_key(&name)
        {
            self.bytes += name.len() + value.stored_size() + 12;
            if self.bytes > MAX_BYTES_KEPT {
                self.stopped_at = Some(timestamp);
            } else {
                self.fields.insert(name, TimedValue { value, timestamp });
            }
        }
    }

    fn offer_newest_first(&mut self, fields: impl Iterator<Item = (String, (Timestamp, Value))>) {
        let mut fields = Vec::from_iter(fields);
        fields.sort_by_key(|(_, (at, _))| Reverse(*at));
        fields
            .into_iter()
            .for_each(|(name, (at, value))| self.offer(name, value, at));
    }

    /// Reads the newest `first_page` rows, which usually have every field. Then it searches further
    /// back, in day blocks where they exist.
    async fn read(&mut self, mut range: Range, first_page: usize) -> Result<()> {
        if self.is_finished() {
            return Ok(());
        }
        let mut rows = self.thing_readings.rows(range, Order::Desc);
        for reading in rows
            .next(first_page)
            .await?
            .into_iter()
            .flatten()
            .map(|row| row.reading)
        {
            self.last_seen.get_or_insert(reading.at);
            range = range.before(reading.at);
            reading
                .fields
                .into_iter()
                .for_each(|(name, value)| self.offer(name, value, reading.at));
        }
        self.row_warnings += rows.warnings;
        if rows.is_done() {
            return Ok(());
        }
        let mut search = Search::new(
            self.thing_readings,
            range,
            Order::Desc,
            self.field_filter,
            self.deadline,
        );
        while !self.is_finished()
            && let Some((frame, rows)) = search.next().await?
        {
            self.last_seen
                .get_or_insert(from_nanos(frame.times[rows.end - 1]));
            range = range.before(from_nanos(frame.times[rows.start]));
            self.offer_newest_first(frame.cells(rows).filter_map(|(name, cells)| {
                cells
                    .iter()
                    .next_back()
                    .map(|(time, value)| (name.clone(), (from_nanos(time), value)))
            }));
        }
        if !self.is_finished() && !search.is_done() {
            self.stopped_at = Some(range.to);
        }
        self.row_warnings += search.scan.row_warnings();
        Ok(())
    }

    /// Reads the rows after the checkpoint, then the checkpoint, and then the older rows that the
    /// checkpoint does not cover.
    async fn read_with_checkpoint(&mut self, checkpoint: Option<Checkpoint>) -> Result<()> {
        let retained = self.thing_readings.retained_range();
        let checkpoint = checkpoint.unwrap_or_default();
        let first_page = if self.field_filter.is_all() {
            LARGE_FIRST_PAGE
        } else {
            SMALL_FIRST_PAGE
        };
        self.read(retained.since(checkpoint.until), first_page)
            .await?;
        self.last_seen = self
            .last_seen
            .or(checkpoint.last_seen.filter(|at| retained.contains(*at)));
        self.offer_newest_first(
            checkpoint
                .fields
                .into_iter()
                .filter(|(_, (at, _))| retained.contains(*at)),
        );
        self.read(retained.before(checkpoint.since), SMALL_FIRST_PAGE)
            .await
    }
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
    let range = range.intersection(thing_readings.retained_range());
    if range.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut fields = newest_values(thing_readings, field_filter).await?.fields;
    let later = fields
        .iter()
        .filter(|(_, newest)| newest.timestamp >= range.to);
    let later = FieldFilter::from_iter(later.map(|(name, _)| name.clone()));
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
