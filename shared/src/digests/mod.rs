//! The digests table: day blocks and the checkpoint of latest values. All of it is derived from rows.

mod days;
mod status;

use std::ops::Deref;

use jiff::Timestamp;

pub(crate) use self::days::SPREAD;
pub use self::{
    days::{Claim, Content, DayPage, MARGIN, StoredDay},
    status::{LAG, Status},
};
use crate::{
    metrics::History,
    schema::EXPIRES,
    store::{Item, number},
};

/// Proof that one thing's digests may be changed: by whoever may change its rows, and by the worker.
#[derive(Clone, Copy)]
pub struct Digests<'a>(pub(crate) &'a History);

impl Deref for Digests<'_> {
    type Target = History;

    fn deref(&self) -> &History {
        self.0
    }
}

/// The time by which the item with that sort key expires, as a reading would.
pub(crate) fn holds_until(sort: &str, now: Timestamp) -> Timestamp {
    days::day_of(sort).map_or(now, series::Day::end)
}

impl Digests<'_> {
    /// An item with its key and its TTL.
    fn item(&self, sort: &str) -> Item {
        let (mut item, now) = (self.key.digest(sort).encode(), self.now());
        item.extend(self.keep.expires(holds_until(sort, now), now).map(|second| (EXPIRES.to_owned(), number(second))));
        item
    }
}
