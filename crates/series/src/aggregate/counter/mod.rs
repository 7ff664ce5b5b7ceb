//! A counter's growth, from values that may have glitches, resets and replacements among them.

mod classify;
mod event;
mod prior;
mod run;
#[cfg(test)]
mod tests;
mod usual_step;

pub use self::event::{CounterEvent, CounterEventKind};
pub(super) use self::prior::CounterPast;
use self::{
    classify::{MAX_GLITCH_VALUES, REACH_RUNS, REACH_VALUES, ends_in_leap, judge_fall},
    run::{Role, Run, count_values},
};
use super::{
    interval::{Content, Interval},
    sum::Sum,
};
use crate::Number;

/// Takes a counter's values in time order, and gives its growth as soon as no later value can change that.
#[derive(Debug, Default)]
pub(super) struct Counter {
    runs: Vec<Run>,
    /// The runs before this one have their roles, though a fall may still turn the last few into a glitch.
    judged: usize,
    /// The runs before this one are in `ready` or in `events`.
    released: usize,
    /// The newest released run that is kept, and the time until which growth has been given.
    counted: Option<(usize, i128)>,
    pub ready: Vec<Interval>,
    pub events: Vec<CounterEvent>,
}

impl Counter {
    pub fn new(past: CounterPast) -> Self {
        Self { runs: past.into_oldest_first(), ..Self::default() }
    }

    pub fn push(&mut self, time: i128, number: &Number) {
        Run::append(&mut self.runs, time, number);
    }

    /// Judges and releases all that the values so far settle.
    pub fn advance(&mut self) {
        self.judge(false);
        while self.released < self.judged && self.is_final(self.released) {
            self.release_next();
        }
        self.release_standstill();
        self.forget_old_runs();
    }

    /// Call this when no value follows.
    pub fn finish(&mut self) {
        self.judge(true);
        if ends_in_leap(&self.runs)
            && let Some(last) = self.runs.last_mut()
        {
            last.role = Role::Unconfirmed;
        }
        while self.released < self.judged {
            self.release_next();
        }
        self.release_standstill();
    }

    /// All growth before this time has been given. `None` until there is a value.
    pub fn settled_until(&self) -> Option<i128> {
        self.counted.map(|(_, time)| time).or(self.runs.first().map(|run| run.first))
    }

    fn judge(&mut self, is_at_end: bool) {
        while self.judged < self.runs.len() {
            let place = self.judged;
            if place == 0 || !self.runs[place].is_below(&self.runs[place - 1]) {
                self.judged += 1;
            } else if is_at_end || self.has_values_to_judge(place) {
                self.judged = judge_fall(&mut self.runs, place);
            } else {
                return;
            }
        }
    }

    fn has_values_to_judge(&self, fall: usize) -> bool {
        let later = &self.runs[fall + usize::from(self.runs[fall].may_be_outage())..];
        later.len() > REACH_RUNS || count_values(later) > REACH_VALUES
    }

    /// Whether the run is too far back to become part of a glitch.
    fn is_final(&self, place: usize) -> bool {
        self.judged - place > MAX_GLITCH_VALUES || count_values(&self.runs[place..self.judged]) > MAX_GLITCH_VALUES
    }

    fn release_next(&mut self) {
        self.release_standstill();
        let place = self.released;
        self.released += 1;
        let run = &self.runs[place];
        self.events.extend(CounterEvent::for_run(run));
        if !matches!(run.role, Role::Glitch | Role::Unconfirmed) {
            self.release_growth(place);
        }
    }

    fn release_growth(&mut self, place: usize) {
        let run = &self.runs[place];
        let Some((previous, start)) = self.counted.replace((place, run.first)) else { return };
        let mut amount = Sum::default();
        if run.role == Role::Rise {
            amount.add_number(&run.number);
            amount.subtract_number(&self.runs[previous].number);
        }
        self.ready.push(Interval { start, end: run.first, content: Content::Growth(amount) });
        if run.role == Role::Reset {
            // Booked whole at its own instant, so that today's first reading gives nothing to yesterday.
            amount.add_number(&run.number);
            self.ready.push(Interval { start: run.first, end: run.first + 1, content: Content::Growth(amount) });
        }
    }

    /// Gives the time over which the newest kept value was repeated.
    fn release_standstill(&mut self) {
        if let Some((place, time)) = &mut self.counted {
            let end = self.runs[*place].last;
            if *time < end {
                self.ready.push(Interval { start: *time, end, content: Content::Growth(Sum::default()) });
                *time = end;
            }
        }
    }

    fn forget_old_runs(&mut self) {
        if let Some((place, _)) = &mut self.counted {
            let spare = place.saturating_sub(REACH_RUNS);
            self.runs.drain(..spare);
            self.runs.shrink_to(4 * REACH_RUNS);
            *place -= spare;
            self.judged -= spare;
            self.released -= spare;
        }
    }
}
