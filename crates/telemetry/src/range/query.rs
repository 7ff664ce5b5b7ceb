//! The parameters and the cursor of a range query.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Range, Reading, time::from_nanos};
use shared::metrics::Order;

use crate::FieldFilter;

/// Where a page of a range query starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RangeCursor {
    /// In time order, the part of the range that is left. In order by thing, the whole range.
    pub range: Range,
    /// In time order, the first thing that is not finished at the range's first instant. In order
    /// by thing, the last thing that was started.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub thing: String,
    /// Only in order by thing: the part of the range that is left for `thing`. `None` if that thing
    /// is finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest: Option<Range>,
}

/// A request for one page of readings.
pub struct RangeQuery {
    pub start: RangeCursor,
    pub order: Order,
    pub fields: FieldFilter,
    /// The maximum number of readings on the page.
    pub limit: usize,
}

/// Receives each reading with its thing's name. Returns `false` if the reply has no room for it.
pub(super) type TakeReading<'a> = &'a mut (dyn FnMut(&str, &Reading) -> bool + Send);

/// A reading's place in the reply: its time in nanoseconds, negated for newest first, and its
/// thing.
pub(super) type Rank = (i128, String);

impl RangeQuery {
    /// Whether the reading belongs in the reply. A reading without any selected field does not.
    pub(super) fn wants(&self, reading: &Reading) -> bool {
        self.fields.is_all() || !reading.fields.is_empty()
    }

    pub(super) fn rank(&self, at: Timestamp) -> i128 {
        if self.order == Order::Asc {
            at.as_nanosecond()
        } else {
            -at.as_nanosecond()
        }
    }

    /// The lowest rank that this page can contain.
    pub(super) fn first_rank(&self) -> Rank {
        let RangeCursor { range, thing, .. } = &self.start;
        let time = match self.order {
            Order::Asc => self.rank(range.from),
            Order::Desc => self.rank(range.to) + 1,
        };
        (time, thing.clone())
    }

    /// Splits the range at the time of a rank. Returns the part that comes earlier in the reply,
    /// and the rest.
    pub(super) fn split(&self, time: i128) -> (Range, Range) {
        let range = self.start.range;
        let cut = from_nanos(if self.order == Order::Asc {
            time
        } else {
            1 - time
        });
        let earlier = range.before(cut);
        let later = range.since(cut);
        if self.order == Order::Asc {
            (earlier, later)
        } else {
            (later, earlier)
        }
    }
}
