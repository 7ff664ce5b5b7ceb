//! Each field's newest value.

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
    digest::{DigestStatus, read_status},
    search::{Search, search_deadline},
    select_things, warnings,
};

const THINGS_AT_ONCE: usize = 32;
/// Keeps the reply small even if every character needs escaping.
const MAX_BYTES_KEPT: usize = 500_000;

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

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[schema(as = Newest)]
pub struct TimedValue {
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
}

/// Gathers fields from the newest to the oldest, until it has them all or its time is up.
struct Collector<'a> {
    history: &'a ThingReadings,
    selection: &'a FieldFilter,
    give_up: Timestamp,
    last_seen: Option<Timestamp>,
    fields: BTreeMap<String, TimedValue>,
    bytes: usize,
    oddities: RowWarnings,
    /// Set when time or room ran out: how far back it got.
    cut_at: Option<Timestamp>,
}

impl<'a> Collector<'a> {
    fn new(
        thing_readings: &'a ThingReadings,
        field_filter: &'a FieldFilter,
        give_up: Timestamp,
    ) -> Self {
        Self {
            history: thing_readings,
            selection: field_filter,
            give_up,
            last_seen: None,
            fields: BTreeMap::new(),
            bytes: 0,
            oddities: RowWarnings::default(),
            cut_at: None,
        }
    }

    fn is_over(&self) -> bool {
        self.cut_at.is_some() || self.selection.is_complete(self.fields.len())
    }

    fn offer(&mut self, name: String, value: Value, timestamp: Timestamp) {
        if !self.is_over() && self.selection.matches(&name) && !self.fields.contains_key(&name) {
            self.bytes += name.len() + value.stored_size() + 12;
            if self.bytes > MAX_BYTES_KEPT {
                self.cut_at = Some(timestamp);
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

    /// Reads the newest `first_page` rows, which usually have all there is, and then day blocks where it can.
    async fn read(&mut self, mut range: Range, first_page: usize) -> Result<()> {
        if self.is_over() {
            return Ok(());
        }
        let mut rows = self.history.rows(range, Order::Desc);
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
        self.oddities += rows.warnings;
        if rows.is_done() {
            return Ok(());
        }
        let mut search = Search::new(
            self.history,
            range,
            Order::Desc,
            self.selection,
            self.give_up,
        );
        while !self.is_over()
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
        if !self.is_over() && !search.is_done() {
            self.cut_at = Some(range.to);
        }
        self.oddities += search.scan.row_warnings();
        Ok(())
    }

    /// The rows after the checkpoint, then its fields, then the rows that it may have dropped fields of.
    async fn read_with(&mut self, checkpoint: Option<Checkpoint>) -> Result<()> {
        let kept = self.history.retained_range();
        let checkpoint = checkpoint.unwrap_or_default();
        // Chosen fields are likely in the newest rows. For all fields, one call should cover the usual tail.
        self.read(
            kept.since(checkpoint.until),
            if self.selection.is_all() { 256 } else { 16 },
        )
        .await?;
        self.last_seen = self
            .last_seen
            .or(checkpoint.last_seen.filter(|at| kept.contains(*at)));
        self.offer_newest_first(
            checkpoint
                .fields
                .into_iter()
                .filter(|(_, (at, _))| kept.contains(*at)),
        );
        self.read(kept.before(checkpoint.since), 16).await
    }
}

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
    collector.read_with(checkpoint).await?;
    let mut warnings = warnings::for_rows(collector.oddities);
    warnings.extend(collector.cut_at.map(|since| {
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

/// The latest values as a step of another query, which learns from them what fields a thing has.
pub(crate) struct NewestValues {
    pub fields: BTreeMap<String, TimedValue>,
    /// False if older fields may be missing.
    pub is_complete: bool,
}

impl NewestValues {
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
    Box::pin(collector.read_with(read_status(thing_readings).await?.checkpoint)).await?;
    Ok(NewestValues {
        is_complete: collector.cut_at.is_none(),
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
        collector.read(range, 16).await?;
        fields.append(&mut collector.fields);
    }
    Ok(fields)
}

/// Hands a page of things' latest values to `take`, by name, until it declines one or time is up.
pub async fn latest_of_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    request: &PageRequest,
    field_filter: &FieldFilter,
    mut take: impl FnMut(&LatestValues) -> bool,
) -> Result<PageInfo<String>> {
    let chosen = select_things(access, thing_filter, request).await?;
    let warnings = warnings::for_selected_things(&chosen);
    let mut last = None;
    for things in chosen.things.chunks(100) {
        let mut reads = Vec::new();
        for (thing, status) in things.iter().zip(DigestStatus::read_many(things).await?) {
            reads.push(Box::pin(from_checkpoint(
                thing,
                status.checkpoint,
                field_filter,
            )));
        }
        let mut answers = stream::iter(reads).buffered(THINGS_AT_ONCE);
        while let Some(latest) = answers.try_next().await? {
            // An answer that time cut short is better given whole, on the next page.
            if (last.is_some() && access.is_budget_spent()) || !take(&latest) {
                let too_much = || {
                    format!(
                        "the values of `{}` do not fit a reply; choose `fields`",
                        latest.thing
                    )
                };
                return Ok(PageInfo {
                    next: Some(last.ok_or_else(|| Error::QueryTooLarge(too_much()))?),
                    warnings,
                });
            }
            last = Some(latest.thing.to_string());
        }
    }
    Ok(PageInfo {
        next: chosen.next,
        warnings,
    })
}
