//! Models a field's value between readings as line segments, for `integral`, `time_above`,
//! `time_below` and `max_gap`.

use super::interval::{Interval, IntervalKind};

/// Sampling counts as regular if an interval's length is within this factor of its neighbours'.
const MAX_REGULAR_RATIO: i128 = 3;

#[derive(Debug, Clone, Copy)]
struct Point {
    time: i128,
    value: f64,
}

/// Takes a field's values in time order, and emits an interval for each consecutive pair.
#[derive(Debug, Default)]
pub(super) struct Segments {
    /// Whether to interpolate. If so, each interval is held back until the next one shows whether
    /// the sampling is regular.
    interpolates: bool,
    newest: Option<Point>,
    /// The start of the interval that is held back, which ends at `newest`.
    pending_start: Option<Point>,
    /// The length of the last interval that was emitted.
    previous_length: Option<i128>,
    /// The emitted intervals that the caller has not taken yet.
    pub ready: Vec<Interval>,
}

impl Segments {
    pub fn new(interpolates: bool) -> Self {
        Self {
            interpolates,
            ..Self::default()
        }
    }

    pub fn push(&mut self, time: i128, value: f64) {
        self.emit_pending(self.newest.map(|newest| time - newest.time));
        self.pending_start = self.newest.replace(Point { time, value });
        if !self.interpolates {
            self.emit_pending(None);
        }
    }

    /// Call this after the last value. With `silent_until`, a final interval of silence runs from
    /// the last value to that time.
    pub fn finish(&mut self, silent_until: Option<i128>) {
        self.emit_pending(None);
        if let Some((newest, end)) = self
            .newest
            .zip(silent_until)
            .filter(|(newest, end)| newest.time < *end)
        {
            self.ready.push(Interval {
                start: newest.time,
                end,
                kind: IntervalKind::Silence,
            });
        }
    }

    /// The time before which all intervals have been emitted. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        self.pending_start.or(self.newest).map(|point| point.time)
    }

    /// Emits the interval that is held back. The value is interpolated if the sampling is regular.
    /// Otherwise the sensor is assumed to report on change, so the value stays constant.
    fn emit_pending(&mut self, next_length: Option<i128>) {
        let Some((start, end)) = self.pending_start.take().zip(self.newest) else {
            return;
        };
        let length = end.time - start.time;
        let is_similar = |other: i128| {
            length <= other * MAX_REGULAR_RATIO && other <= length * MAX_REGULAR_RATIO
        };
        let is_regular = self
            .previous_length
            .into_iter()
            .chain(next_length)
            .all(is_similar);
        let end_value = if is_regular { end.value } else { start.value };
        let kind = IntervalKind::Line {
            start_value: start.value,
            end_value,
        };
        self.ready.push(Interval {
            start: start.time,
            end: end.time,
            kind,
        });
        self.previous_length = Some(length);
    }
}
