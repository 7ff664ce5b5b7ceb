//! How a field's value moves from one reading to the next, for `integral`, `time_above`, `time_below` and `max_gap`.

use super::interval::{Interval, IntervalKind};

/// An interval this many times as long or as short as a neighbour still counts as regular sampling.
const MAX_REGULAR_RATIO: i128 = 3;

#[derive(Debug, Clone, Copy)]
struct Point {
    time: i128,
    value: f64,
}

/// Takes a field's values in time order, and gives the interval between each two.
#[derive(Debug, Default)]
pub(super) struct Segments {
    /// Whether it matters how the value moves. That is known only once the next interval is.
    interpolates: bool,
    newest: Option<Point>,
    /// The start of the interval that ends at `newest`, while that interval waits for the next.
    pending_start: Option<Point>,
    /// The length of the interval before the one that waits.
    previous_length: Option<i128>,
    pub ready: Vec<Interval>,
}

impl Segments {
    pub fn new(interpolates: bool) -> Self {
        Self { interpolates, ..Self::default() }
    }

    pub fn push(&mut self, time: i128, value: f64) {
        self.emit_pending(self.newest.map(|newest| time - newest.time));
        self.pending_start = self.newest.replace(Point { time, value });
        if !self.interpolates {
            self.emit_pending(None);
        }
    }

    /// Call this when no value follows. Silence counts until `silent_until`, if that is given.
    pub fn finish(&mut self, silent_until: Option<i128>) {
        self.emit_pending(None);
        if let Some((newest, end)) = self.newest.zip(silent_until).filter(|(newest, end)| newest.time < *end) {
            self.ready.push(Interval { start: newest.time, end, kind: IntervalKind::Silence });
        }
    }

    /// All intervals before this time have been given. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        self.pending_start.or(self.newest).map(|point| point.time)
    }

    /// A sensor that samples regularly is interpolated. Any other reports on change, so its value holds.
    fn emit_pending(&mut self, next_length: Option<i128>) {
        let Some((start, end)) = self.pending_start.take().zip(self.newest) else { return };
        let length = end.time - start.time;
        let is_similar = |other: i128| length <= other * MAX_REGULAR_RATIO && other <= length * MAX_REGULAR_RATIO;
        let is_regular = self.previous_length.into_iter().chain(next_length).all(is_similar);
        let end_value = if is_regular { end.value } else { start.value };
        let kind = IntervalKind::Line { start_value: start.value, end_value };
        self.ready.push(Interval { start: start.time, end: end.time, kind });
        self.previous_length = Some(length);
    }
}
