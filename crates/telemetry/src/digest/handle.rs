//! The handle by which one thing's digests are changed.

use jiff::Timestamp;
use series::Day;
use shared::{
    access::Edit,
    metrics::{History, Series},
};
use store::{Item, number, schema::EXPIRES};

/// Proof that one thing's digests may be changed: by whoever may change its rows, and by the worker.
#[derive(Clone, Copy)]
pub struct Digests<'a> {
    history: &'a History,
}

impl<'a> Digests<'a> {
    pub fn of(series: &'a Series<Edit>) -> Self {
        Self { history: series.history() }
    }

    /// For code that has changed the thing's rows under another proof of access. No handler may call this.
    pub fn unchecked(history: &'a History) -> Self {
        Self { history }
    }

    pub fn history(&self) -> &'a History {
        self.history
    }
}

/// The time by which the item with that sort key expires, as a reading would.
pub(crate) fn holds_until(sort: &str, now: Timestamp) -> Timestamp {
    day_of(sort).map_or(now, series::Day::end)
}

impl Digests<'_> {
    /// An item with its key and its TTL.
    pub(super) fn item(&self, sort: &str) -> Item {
        let (mut item, now) = (self.history().key().digest(sort).encode(), self.history().now());
        item.extend(
            self.history()
                .keep()
                .expires(holds_until(sort, now), now)
                .map(|second| (EXPIRES.to_owned(), number(second))),
        );
        item
    }
}

pub(super) fn day_of(sort: &str) -> Option<Day> {
    sort.strip_prefix("day#")?.get(..10)?.parse().ok()
}
