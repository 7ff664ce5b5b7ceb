//! The record of what the things of one name have used in one month. This module does no I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pricing::{
    load::DAY,
    model::{self, FIELD_BYTES, Fleet, IDLE_READS},
};
use serde::{Deserialize, Serialize};
use shared::deletion::GRACE_PERIOD;

use crate::{
    month::Month,
    row_walk::{DayRows, MonthRows},
};

/// By how many bytes the storage changes on each day. The key is a [`Month::day_number`].
pub(crate) type ByteChanges = BTreeMap<i64, i64>;

pub(crate) fn add_change(changes: &mut ByteChanges, day: i64, bytes: i64) {
    let change = changes.entry(day).or_default();
    *change += bytes;
    if *change == 0 {
        changes.remove(&day);
    }
}

/// The settings that decide how large a thing's rows are, and how long they are kept.
pub(crate) struct StorageSettings {
    /// The retention, rounded up to whole days.
    pub kept_days: Option<i64>,
    /// Readings before this time are past retention.
    pub cutoff: Timestamp,
    pub time_index: bool,
}

/// A thing that was deleted in the record's month.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeletedThing {
    pub deleted_at: Timestamp,
    /// `None` if the thing was renamed, since it then still counts under its new name.
    pub created: Option<Month>,
}

/// Each list has an entry for each day, and ends at its last day that has been counted. The record
/// is compact, so that writing it usually takes one unit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThingMonth {
    /// The most readings that the day has had, without copied readings. A deletion lowers nothing.
    readings: Vec<u64>,
    /// The day's bytes that are still stored.
    bytes: Vec<i64>,
    /// The changes so far. [`Self::all_byte_changes`] adds those that the retention will make.
    changes: ByteChanges,
    pub write_units: f64,
    pub read_units: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    kept_days: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    copied: Option<Copied>,
    /// When the thing was deleted, once its readings have had their last count.
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<EarlierThings>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<DeletedThing>,
}

/// The readings that transfers have brought, which count for the things that they came from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Copied {
    readings: Vec<u64>,
    /// The id of the last transfer that `readings` includes.
    transfer: String,
    /// Whether the thing has already reported in this month under another name.
    has_reported: bool,
}

/// What deleted things of the same name have used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct EarlierThings {
    readings: u64,
    reporting_things: u64,
}

impl ThingMonth {
    pub fn readings(&self) -> u64 {
        let earlier = self.earlier.as_ref().map_or(0, |earlier| earlier.readings);
        earlier + self.readings.iter().sum::<u64>()
    }

    pub fn reporting_things(&self) -> u64 {
        let earlier = self
            .earlier
            .as_ref()
            .map_or(0, |earlier| earlier.reporting_things);
        earlier + u64::from(self.has_reported() && !self.has_reported_under_another_name())
    }

    /// Whether the latest thing of this name has reported in the month, under any name.
    pub fn has_reported(&self) -> bool {
        self.has_reported_under_another_name() || self.readings.iter().any(|count| *count > 0)
    }

    fn has_reported_under_another_name(&self) -> bool {
        self.copied
            .as_ref()
            .is_some_and(|copied| copied.has_reported)
    }

    /// The changes so far, and those that the present retention will make.
    pub fn all_byte_changes(&self) -> ByteChanges {
        let mut expired = self.clone();
        expired.expire_before(i64::MAX);
        expired.changes
    }

    /// Takes in a new count of a live thing's rows.
    pub fn update(&mut self, rows: &MonthRows, settings: &StorageSettings, now: Timestamp) {
        // No other thing can have the name so soon, so this count began before the deletion.
        let is_stale = |closed_at: Timestamp| now.duration_since(closed_at).abs() < GRACE_PERIOD;
        if self.closed_at.is_some_and(is_stale) {
            return;
        }
        self.reopen();
        self.apply(rows, settings, now);
    }

    /// Takes in the last count of a deleted thing's rows, and ends their storage.
    pub fn close(
        &mut self,
        rows: &MonthRows,
        settings: &StorageSettings,
        deleted_at: Timestamp,
        now: Timestamp,
    ) {
        if self.closed_at == Some(deleted_at) {
            return;
        }
        self.reopen();
        self.apply(rows, settings, now);
        let today = rows.month.day_number(now);
        for (day, bytes) in (0..).zip(std::mem::take(&mut self.bytes)) {
            add_change(&mut self.changes, today.max(day), -bytes);
        }
        if *self != Self::default() {
            self.closed_at = Some(deleted_at);
        }
    }

    /// Notes the rows that a transfer is about to copy to this thing.
    pub fn expect_copies(&mut self, rows: &MonthRows, transfer: &str, has_reported: bool) {
        if !has_reported && rows.days.iter().all(|day| day.count == 0) {
            return;
        }
        self.reopen();
        let copied = self.copied.get_or_insert_default();
        if copied.transfer == transfer {
            return;
        }
        copied.transfer = transfer.to_owned();
        copied.has_reported |= has_reported;
        for (index, day) in rows
            .days
            .iter()
            .enumerate()
            .filter(|(_, day)| day.count > 0)
        {
            *entry(&mut copied.readings, index) += day.count;
        }
    }

    /// Makes room for a new thing, if the record is that of a deleted thing.
    fn reopen(&mut self) {
        if self.closed_at.take().is_some() {
            self.earlier = Some(EarlierThings {
                readings: self.readings(),
                reporting_things: self.reporting_things(),
            });
            self.readings.clear();
            self.copied = None;
        }
    }

    fn apply(&mut self, rows: &MonthRows, settings: &StorageSettings, now: Timestamp) {
        let today = rows.month.day_number(now);
        let first_retained = rows.month.day_number(settings.cutoff);
        self.expire_before(today);
        for index in rows.counted.clone() {
            let found = rows.days[index];
            if found.count == 0 && index >= self.bytes.len() {
                continue;
            }
            let day = index as i64;
            let usage = (found.count > 0).then(|| model_day(found, settings));
            let new_readings = self.raise_readings(index, found.count);
            if let Some(usage) = &usage {
                let share = new_readings as f64 / found.count as f64;
                self.write_units += share * usage.write_units;
                self.read_units += share * (usage.read_units - IDLE_READS);
            }
            let retained = usage.filter(|_| day >= first_retained);
            let bytes = retained.map_or(0, |usage| usage.stored_bytes.round() as i64);
            let growth = bytes - std::mem::replace(entry(&mut self.bytes, index), bytes);
            // New readings count from their own day. A deletion or a copy leaves the past as it was,
            // apart from a copy into yesterday, which could not be counted while that day was open.
            let is_backdated = new_readings > 0 || (growth > 0 && day + 1 == today);
            let changed_on = if is_backdated { day } else { today.max(day) };
            add_change(&mut self.changes, changed_on, growth);
        }
        if !self.bytes.is_empty() {
            self.kept_days = settings.kept_days;
        }
    }

    /// Returns how many of the day's rows have not been counted before.
    fn raise_readings(&mut self, index: usize, row_count: u64) -> u64 {
        let copied = self
            .copied
            .as_ref()
            .and_then(|copied| copied.readings.get(index));
        let own_rows = row_count.saturating_sub(copied.copied().unwrap_or(0));
        let counted = entry(&mut self.readings, index);
        let new_readings = own_rows.saturating_sub(*counted);
        *counted += new_readings;
        new_readings
    }

    /// Ends the storage of the days that the retention has removed before the day `end`.
    fn expire_before(&mut self, end: i64) {
        let Some(kept_days) = self.kept_days else {
            return;
        };
        for (removed_on, bytes) in (kept_days..end).zip(&mut self.bytes) {
            add_change(&mut self.changes, removed_on, -std::mem::take(bytes));
        }
    }
}

/// The entry at `index`, in a list that is extended with zeros as necessary.
fn entry<T: Default + Clone>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize(index + 1, T::default());
    }
    &mut list[index]
}

/// What `thingstead estimate` gives for one thing that sends these rows, each in its own request.
fn model_day(rows: DayRows, settings: &StorageSettings) -> model::Usage {
    let count = rows.count as f64;
    let fleet = Fleet {
        things: 1.0,
        interval: DAY / count,
        fields: rows.field_bytes as f64 / count / FIELD_BYTES,
        batch: 1.0,
        has_retention: settings.kept_days.is_some(),
        time_index: settings.time_index,
    };
    fleet.usage()
}
