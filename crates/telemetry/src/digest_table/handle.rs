//! The handle for changing one thing's digests.

use jiff::Timestamp;
use series::Day;
use shared::{
    access::Edit,
    metrics::{ThingAccess, ThingReadings},
};
use store::{Item, number, schema::EXPIRES};

/// Permission to change one thing's digests. The worker has it, and so does anyone who may change
/// the thing's rows.
#[derive(Clone, Copy)]
pub struct Digests<'a> {
    readings: &'a ThingReadings,
}

impl<'a> Digests<'a> {
    pub fn of(thing_access: &'a ThingAccess<Edit>) -> Self {
        Self::unchecked(thing_access.readings())
    }

    /// For code that has changed the thing's rows under another kind of access. Handlers must not
    /// call this.
    pub fn unchecked(thing_readings: &'a ThingReadings) -> Self {
        Self {
            readings: thing_readings.beyond_tenancy(),
        }
    }

    pub fn readings(&self) -> &'a ThingReadings {
        self.readings
    }

    /// A new item that has only its key and its TTL.
    pub(super) fn item(&self, sort: &str) -> Item {
        let mut item = self.readings().key().digest_key(sort).to_item();
        let now = self.readings().now();
        let ttl = self
            .readings()
            .retention()
            .ttl(covered_until(sort, now), now);
        item.extend(ttl.map(|second| (EXPIRES.to_owned(), number(second))));
        item
    }
}

/// The day in the sort key of a block or a claim.
pub(super) fn day_of(sort: &str) -> Option<Day> {
    sort.strip_prefix("day#")?.get(..10)?.parse().ok()
}

/// The end of the period that a digest covers. The digest expires like a reading of that time.
pub(crate) fn covered_until(sort: &str, now: Timestamp) -> Timestamp {
    day_of(sort).map_or(now, Day::end)
}
