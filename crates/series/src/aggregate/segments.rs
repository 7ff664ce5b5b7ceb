//! Models a field's value between readings as line segments, for every function on intervals
//! except `increase`.

use super::{
    Interpolation, Plan,
    interval::{Interval, IntervalKind},
};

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
    /// Whether each interval is held back until the next one shows whether the sampling is regular.
    infers_interpolation: bool,
    interpolation: Option<Interpolation>,
    /// The longest time that one value stands for.
    hold: Option<i128>,
    measures_silence: bool,
    newest: Option<Point>,
    /// The start of the interval that is held back, which ends at `newest`.
    pending_start: Option<Point>,
    /// The length of the last interval that was emitted.
    previous_length: Option<i128>,
    /// The emitted intervals that the caller has not taken yet.
    pub ready: Vec<Interval>,
}

impl Segments {
    pub fn new(plan: &Plan) -> Self {
        Self {
            infers_interpolation: plan.infers_interpolation(),
            interpolation: plan.settings.interpolation,
            hold: plan.hold(),
            measures_silence: plan.measures_silence,
            ..Self::default()
        }
    }

    pub fn push(&mut self, time: i128, value: f64) {
        self.emit_pending(self.newest.map(|newest| time - newest.time));
        self.pending_start = self.newest.replace(Point { time, value });
        if !self.infers_interpolation {
            self.emit_pending(None);
        }
    }

    /// Call this after the last value. That value stands for `hold`, and silence follows. Neither
    /// goes past `now`.
    pub fn finish(&mut self, now: i128) {
        self.emit_pending(None);
        let Some(newest) = self.newest else {
            return;
        };
        let held_until = now.min(newest.time + self.hold.unwrap_or(0));
        self.emit_line(newest, held_until, newest.value);
        if self.measures_silence {
            self.emit(
                held_until,
                now,
                IntervalKind::Silence { since: newest.time },
            );
        }
    }

    /// The time before which all intervals have been emitted. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        self.pending_start.or(self.newest).map(|point| point.time)
    }

    /// Emits the interval that is held back.
    fn emit_pending(&mut self, next_length: Option<i128>) {
        let Some((start, end)) = self.pending_start.take().zip(self.newest) else {
            return;
        };
        let length = end.time - start.time;
        if let Some(hold) = self.hold.filter(|hold| *hold < length) {
            let held_until = start.time + hold;
            self.emit_line(start, held_until, start.value);
            self.emit(
                held_until,
                end.time,
                IntervalKind::Gap { since: start.time },
            );
        } else if self.is_linear(length, next_length) {
            self.emit_line(start, end.time, end.value);
        } else {
            self.emit_line(start, end.time, start.value);
        }
        self.previous_length = Some(length);
    }

    /// Without a setting, the value is interpolated if the sampling is regular. Otherwise the
    /// sensor is assumed to report on change, so the value stays constant.
    fn is_linear(&self, length: i128, next_length: Option<i128>) -> bool {
        let is_similar = |other: i128| {
            length <= other * MAX_REGULAR_RATIO && other <= length * MAX_REGULAR_RATIO
        };
        match self.interpolation {
            Some(interpolation) => interpolation == Interpolation::Linear,
            None => {
                self.previous_length.is_none_or(is_similar) && next_length.is_none_or(is_similar)
            }
        }
    }

    fn emit_line(&mut self, start: Point, end: i128, end_value: f64) {
        let kind = IntervalKind::Line {
            start_value: start.value,
            end_value,
        };
        self.emit(start.time, end, kind);
    }

    fn emit(&mut self, start: i128, end: i128, kind: IntervalKind) {
        if start < end {
            self.ready.push(Interval { start, end, kind });
        }
    }
}
