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

    /// The suppression at all times at which one of `samples` could make the rule fire.
    pub async fn read(rule: &Rule, thing: &CoveredThing, samples: &[Sample]) -> Result<Self> {
        let mut suppression = Self::by_windows(rule, &thing.zone);
        let breaching = samples
            .iter()
            .filter(|sample| sample.would_change_state(rule, false) == Some(true));
        if let Some(unless) = &rule.unless
            && let Some(first) = breaching.map(Sample::time).min()
        {
            let states = read_states(unless, &thing.readings, first).await?;
            suppression.periods = suppressed_periods(unless, &states);
        }
        Ok(suppression)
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

/// One value of the field that `unless` names.
struct ReportedState {
    at: Timestamp,
    /// Whether the value equals that of `unless`.
    holds: bool,
}

/// Reads the states that decide what is suppressed from `first` on, in time order.
async fn read_states(
    unless: &Unless,
    thing_readings: &ThingReadings,
    first: Timestamp,
) -> Result<Vec<ReportedState>> {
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
        if let Some(value) = &sample.value {
            let holds = is_equal(value, &unless.equals);
            has_held |= holds;
            states.push(ReportedState {
                at: sample.time(),
                holds,
            });
        }
        // The last value before the horizon shows whether a later state is new, or is stuck.
        sample.at >= horizon || (has_held && sample.value.is_none())
    })
    .await?;
    states.sort_by_key(|state| state.at);
    Ok(states)
}

/// A state that returns within `grace` continues its period, so that a flapping field cannot
/// suppress a rule for longer than `at_most`.
fn suppressed_periods(unless: &Unless, states: &[ReportedState]) -> Vec<Range> {
    let mut periods = Vec::<Range>::new();
    for state in states {
        let current = periods.last_mut().filter(|period| state.at <= period.to);
        match current {
            Some(period) if state.holds => period.to = Timestamp::MAX,
            Some(period) => period.to = period.to.min(state.at + unless.grace_duration()),
            None if state.holds => periods.push(Range {
                from: state.at,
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
