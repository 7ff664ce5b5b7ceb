//! Carries a counter across a recorded replacement, or across a correction of its inputs.
//!
//! The values on each side of such a break are classified as two separate series. At a replacement,
//! the old meter's recorded reading ends the first series, and the new meter's starts the second.

use super::{
    Counter, CounterBreak, CounterEvent, CounterEventKind,
    event::UncountedGap,
    run::{Role, Run},
};
use crate::aggregate::sum::Sum;

impl Counter {
    /// Crosses the breaks up to and including `time`. Call this before adding a value at `time`.
    pub(super) fn cross_breaks_until(&mut self, time: i128) {
        while let Some(next) = self.upcoming.pop_if(|next| next.time <= time) {
            self.cross(next);
        }
        self.close_gap(time);
    }

    fn cross(&mut self, CounterBreak { time, meters }: CounterBreak) {
        if let Some(meters) = meters {
            self.close_gap(time);
            Run::append_recorded(&mut self.runs, time, meters.old, meters.new);
            self.end_series();
            Run::append_recorded(&mut self.runs, time, meters.new, meters.old);
        } else {
            let start = self.end_series().or(self.gap.map(|gap| gap.start));
            self.gap = start.map(|start| UncountedGap {
                start,
                corrected_at: time,
            });
        }
    }

    /// Emits all growth so far and forgets the values. Returns the time at which the growth ends.
    fn end_series(&mut self) -> Option<i128> {
        // No later value can confirm a final jump.
        self.emit_all(Role::Glitch);
        self.runs.clear();
        self.classified = 0;
        self.emitted = 0;
        self.counted.take().map(|counted| counted.until)
    }

    fn close_gap(&mut self, end: i128) {
        if let Some(gap) = self.gap.take() {
            self.emit_interval(gap.start, end, Sum::default());
            self.events.push(CounterEvent {
                time: gap.corrected_at,
                affected: gap.start..end,
                kind: CounterEventKind::InputCorrected,
            });
        }
    }

    /// The times of the recorded replacements that have not been crossed yet, oldest first.
    pub(super) fn upcoming_replacements(&self) -> impl Iterator<Item = i128> {
        let upcoming = self.upcoming.iter().rev();
        upcoming.filter_map(|next| next.meters.map(|_| next.time))
    }
}
