//! Collects each field's newest value from rows, the checkpoint and day blocks, newest first.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;
use serde::Serialize;
use series::{
    Range, Value,
    checkpoint::Checkpoint,
    time::{from_nanos, just_after},
};
use shared::metrics::{Order, RowWarnings, ThingReadings};
use store::Result;
use utoipa::ToSchema;

use super::corrected::{self, NewestByField};
use crate::{FieldFilter, search::Search};

/// The rows to read first for named fields, which are probably in the newest rows.
pub(super) const SMALL_FIRST_PAGE: usize = 16;
/// The rows to read first for all fields. This usually covers every row after the checkpoint.
const LARGE_FIRST_PAGE: usize = 256;
/// The limit on one thing's values. It keeps the reply small even if every character needs
/// escaping.
const MAX_BYTES_KEPT: usize = 500_000;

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
pub(super) struct Collector<'a> {
    thing_readings: &'a ThingReadings,
    field_filter: &'a FieldFilter,
    deadline: Timestamp,
    pub last_seen: Option<Timestamp>,
    pub fields: BTreeMap<String, TimedValue>,
    bytes: usize,
    pub row_warnings: RowWarnings,
    /// How far back the collector got, if it ran out of time or space.
    pub stopped_at: Option<Timestamp>,
}

impl<'a> Collector<'a> {
    pub fn new(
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
            row_warnings: RowWarnings::of(thing_readings),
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
    pub fn read(&mut self, range: Range, first_page: usize) -> BoxFuture<'_, Result<()>> {
        // Boxed, so that the code exists once and not in each caller.
        self.read_newest_first(range, first_page).boxed()
    }

    async fn read_newest_first(&mut self, mut range: Range, first_page: usize) -> Result<()> {
        if self.is_finished() {
            return Ok(());
        }
        let corrector = self.field_filter.corrector(self.thing_readings).await?;
        let mut rows = self.thing_readings.rows(range, Order::Desc);
        for mut reading in rows
            .next(first_page)
            .await?
            .into_iter()
            .flatten()
            .map(|row| row.reading)
        {
            self.last_seen.get_or_insert(reading.at);
            range = range.before(reading.at);
            if let Some(corrector) = &corrector {
                corrector.correct_reading(&mut reading);
            }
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
    pub async fn read_with_checkpoint(&mut self, checkpoint: Option<Checkpoint>) -> Result<()> {
        let visible = self.thing_readings.visible_range();
        let checkpoint = checkpoint.unwrap_or_default();
        if checkpoint.until > visible.to {
            return Box::pin(self.read_before_checkpoint(&checkpoint, visible)).await;
        }
        let first_page = if self.field_filter.is_all() {
            LARGE_FIRST_PAGE
        } else {
            SMALL_FIRST_PAGE
        };
        self.read(visible.since(checkpoint.until), first_page)
            .await?;
        self.last_seen = self
            .last_seen
            .or(checkpoint.last_seen.filter(|at| visible.contains(*at)));
        let mut stored = checkpoint.fields;
        stored.retain(|_, (at, _)| visible.contains(*at));
        self.offer_checkpoint(stored, visible.since(checkpoint.since))
            .await?;
        self.read(visible.before(checkpoint.since), SMALL_FIRST_PAGE)
            .await
    }

    /// Reads a tenancy that ended before the checkpoint did. The checkpoint's values may be later
    /// than the tenancy, so it only tells which fields to search for.
    async fn read_before_checkpoint(
        &mut self,
        checkpoint: &Checkpoint,
        tenancy: Range,
    ) -> Result<()> {
        if checkpoint.since > tenancy.from {
            // The checkpoint has evicted fields that the tenancy may have.
            return self.read(tenancy, SMALL_FIRST_PAGE).await;
        }
        let is_stored = |field: &str| {
            let newest = checkpoint.fields.get(field);
            newest.is_some_and(|(at, _)| *at >= tenancy.from)
        };
        let mut names = Vec::from_iter(checkpoint.fields.keys().cloned());
        names.retain(|field| is_stored(field));
        if !self.field_filter.is_raw() {
            let model = self.thing_readings.field_model().await?;
            for (field, _) in model.computed_fields() {
                if model.can_have(field, &is_stored) {
                    names.push(field.clone());
                }
            }
        }
        names.retain(|field| self.field_filter.matches(field));
        if names.is_empty() {
            let newest = self.thing_readings.first_row(tenancy, Order::Desc).await?;
            self.last_seen = newest.map(|reading| reading.at);
            return Ok(());
        }
        let possible = self.field_filter.with_names(names);
        let mut search = Collector::new(self.thing_readings, &possible, self.deadline);
        search.read(tenancy, SMALL_FIRST_PAGE).await?;
        self.last_seen = search.last_seen;
        self.fields = search.fields;
        self.row_warnings = search.row_warnings;
        self.stopped_at = search.stopped_at;
        Ok(())
    }

    /// Offers the corrected values of a checkpoint that covers the readings in `covered`.
    async fn offer_checkpoint(&mut self, stored: NewestByField, covered: Range) -> Result<()> {
        let Some(corrector) = self.field_filter.corrector(self.thing_readings).await? else {
            self.offer_newest_first(stored.into_iter());
            return Ok(());
        };
        let model = self.thing_readings.field_model().await?;
        let mut checkpoint = corrected::correct(model, &corrector, stored);
        self.offer_newest_first(checkpoint.fields.into_iter());
        checkpoint.undecided.retain(|field, _| {
            self.field_filter.matches(field) && !self.fields.contains_key(field)
        });
        let last_possible = checkpoint.undecided.values().max().copied();
        let Some(last_possible) = last_possible.filter(|_| !self.is_finished()) else {
            return Ok(());
        };
        let undecided = FieldFilter::from_iter(checkpoint.undecided.into_keys());
        let mut search = Collector::new(self.thing_readings, &undecided, self.deadline);
        let range = covered.before(just_after(last_possible));
        search.read(range, SMALL_FIRST_PAGE).await?;
        for (field, newest) in search.fields {
            self.offer(field, newest.value, newest.timestamp);
        }
        self.stopped_at = self.stopped_at.or(search.stopped_at);
        Ok(())
    }
}
