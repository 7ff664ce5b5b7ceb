//! The handle by which one thing's digests are changed.

use jiff::Timestamp;
use series::Day;
use shared::{
    access::Edit,
    metrics::{ThingAccess, ThingReadings},
};
use store::{Item, number, schema::EXPIRES};

/// Proof that one thing's digests may be changed: by whoever may change its rows, and by the worker.
#[derive(Clone, Copy)]
pub struct Digests<'a> {
    readings: &'a ThingReadings,
}

impl<'a> Digests<'a> {
    pub fn of(thing_access: &'a ThingAccess<Edit>) -> Self {
        Self {
            readings: thing_access.readings(),
        }
    }

    /// For code that has changed the thing's rows under another proof of access. No handler may call this.
    pub fn unchecked(thing_readings: &'a ThingReadings) -> Self {
        Self {
            readings: thing_readings,
        }
    }

    pub fn readings(&self) -> &'a ThingReadings {
        self.readings
    }
}

/// The time by which the item with that sort key expires, as a reading would.
pub(crate) fn covered_until(sort: &str, now: Timestamp) -> Timestamp {
    day_of(sort).map_or(now, series::Day::end)
}

impl Digests<'_> {
    /// An item with its key and its TTL.
    pub(super) fn item(&self, sort: &str) -> Item {
        let mut item = self.readings().key().digest_key(sort).to_item();
        let now = self.readings().now();
        item.extend(
            self.readings()
                .retention()
                .ttl(covered_until(sort, now), now)
                .map(|second| (EXPIRES.to_owned(), number(second))),
        );
        item
    }
}

pub(super) fn day_of(sort: &str) -> Option<Day> {
    sort.strip_prefix("day#")?.get(..10)?.parse().ok()
}
