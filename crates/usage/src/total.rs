//! The record of what all of a domain's things have used in one month.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    month::Month,
    thing_month::{ByteChanges, ThingMonth, add_change},
};

/// The sum of a month's [`ThingMonth`] records.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Total {
    /// Grows with each write, so that a sum that takes several runs notices a newer sum.
    pub revision: u64,
    pub records: u64,
    pub reporting_things: u64,
    pub readings: u64,
    pub write_units: f64,
    pub read_units: f64,
    /// When the bytes of this month's readings are added and removed, also in later months.
    pub changes: ByteChanges,
    /// How many things were deleted in this month, by the month in which they were created.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub deleted_things: BTreeMap<Month, u64>,
}

impl Total {
    pub fn add(&mut self, thing: &ThingMonth) {
        self.records += 1;
        self.reporting_things += thing.reporting_things();
        self.readings += thing.readings();
        self.write_units += thing.write_units;
        self.read_units += thing.read_units;
        for (day, bytes) in thing.all_byte_changes() {
            add_change(&mut self.changes, day, bytes);
        }
        for created in thing.deleted.iter().filter_map(|deleted| deleted.created) {
            *self.deleted_things.entry(created).or_default() += 1;
        }
    }
}
