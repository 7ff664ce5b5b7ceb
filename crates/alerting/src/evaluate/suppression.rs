//! Finds the times at which `during` and `unless` keep a rule from firing for a thing.

use jiff::Timestamp;
use series::{Range, Zone, time::just_after, weekly::Schedule};
use shared::metrics::{
    ThingReadings,
    skew::{MAX_AGE, MAX_AHEAD},
};
use store::Result;

use super::samples::{Sample, walk_back};
use crate::{
    coverage::CoveredThing,
    exceptions::Unless,
    rule::{Rule, is_equal},
};

/// The times at which a rule does not fire. They have no effect on an alert that is firing.
pub(super) struct Suppression {
    /// `None` if the rule has no `during`.
    schedule: Option<Schedule>,
    /// The periods that `unless` suppresses, in time order. No two of them touch.
    periods: Vec<Range>,
}

impl Suppression {
    /// The suppression by `during` alone, which takes no read.
    pub fn by_windows(rule: &Rule, zone: &Zone) -> Self {
        let schedule = rule.during.as_ref().map(|windows| {
            let weekly = windows.iter().filter_map(|window| window.to_weekly().ok());
            Schedule::new(&Vec::from_iter(weekly), zone.clone())
        });
        Self {
            schedule,
            periods: Vec::new(),
        }
    }

    /// `states` are values of the field of `unless`, in any order.
    pub fn new(rule: &Rule, zone: &Zone, mut states: Vec<Sample>) -> Self {
        let mut suppression = Self::by_windows(rule, zone);
        if let Some(unless) = &rule.unless {
            states.sort_by_key(Sample::time);
            suppression.periods = suppressed_periods(unless, &states);
        }
        suppression
    }

    /// The suppression at all times at which one of `samples` could make the rule fire.
    pub async fn read(rule: &Rule, thing: &CoveredThing, samples: &[Sample]) -> Result<Self> {
        let mut states = Vec::new();
        if let Some(unless) = &rule.unless
            && let Some(first) = first_breach(rule, samples)
        {
            states = read_states(unless, &thing.readings, first).await?;
        }
        Ok(Self::new(rule, &thing.zone, states))
    }

    /// The first time from `at` on that `unless` does not suppress.
    pub fn released_at(&self, at: Timestamp) -> Timestamp {
        let next = self.periods.partition_point(|period| period.to <= at);
        self.periods
            .get(next)
            .filter(|period| period.contains(at))
            .map_or(at, |period| period.to)
    }

    /// The first time from `at` on at which the rule may fire.
    pub fn first_allowed(&self, mut at: Timestamp) -> Timestamp {
        loop {
            at = self.released_at(at);
            let stretch = self.schedule.as_ref().map(|open| open.stretch_from(at));
            match stretch {
                Some(closed) if !closed.is_open && at < closed.end => at = closed.end,
                _ => return at,
            }
        }
    }
}

fn first_breach(rule: &Rule, samples: &[Sample]) -> Option<Timestamp> {
    let is_breach = |sample: &&Sample| sample.would_change_state(rule, false) == Some(true);
    samples.iter().filter(is_breach).map(Sample::time).min()
}

/// Whether the sample shows the state in which the rule does not fire.
fn holds(unless: &Unless, state: &Sample) -> bool {
    let value = state.value.as_ref();
    value.is_some_and(|value| is_equal(value, &unless.equals))
}

/// Reads the states that decide what is suppressed from `first` on.
async fn read_states(
    unless: &Unless,
    thing_readings: &ThingReadings,
    first: Timestamp,
) -> Result<Vec<Sample>> {
    // A state that began before this time has used up its `at_most` by `first`.
    let horizon = first - unless.max_duration() - unless.grace_duration();
    let range = Range {
        from: horizon - MAX_AGE,
        to: just_after(thing_readings.now() + MAX_AHEAD),
    }
    .intersection(thing_readings.retained_range());
    let mut states = Vec::new();
    let mut has_held = false;
    walk_back(Some(&unless.field), thing_readings, range, |sample| {
        has_held |= holds(unless, &sample);
        // The last value before the horizon shows whether a later state is new, or is stuck.
        let needs_more = sample.at >= horizon || (has_held && sample.value.is_none());
        if sample.value.is_some() {
            states.push(sample);
        }
        needs_more
    })
    .await?;
    Ok(states)
}

/// A state that returns within `grace` continues its period, so that a flapping field cannot
/// suppress a rule for longer than `at_most`.
fn suppressed_periods(unless: &Unless, states: &[Sample]) -> Vec<Range> {
    let mut periods = Vec::<Range>::new();
    for state in states {
        let current = periods
            .last_mut()
            .filter(|period| state.time() <= period.to);
        match current {
            Some(period) if holds(unless, state) => period.to = Timestamp::MAX,
            Some(period) => period.to = period.to.min(state.time() + unless.grace_duration()),
            None if holds(unless, state) => periods.push(Range {
                from: state.time(),
                to: Timestamp::MAX,
            }),
            None => {}
        }
    }
    for period in &mut periods {
        period.to = period.to.min(period.from + unless.max_duration());
    }
    periods
}
