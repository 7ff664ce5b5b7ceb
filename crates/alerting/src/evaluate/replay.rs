//! Replays a field's values against a rule. A value holds until the next. There is no I/O here.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::{Verdict, samples::Sample};
use crate::{Rule, Transition};

pub(super) struct Replay<'a> {
    rule: &'a Rule,
    now: Timestamp,
    /// In time order, and none after `now`.
    samples: Vec<Sample>,
    /// The index of the next sample to replay.
    next: usize,
    /// Forecasts, which wait for their time.
    future: Vec<Sample>,
}

/// Whether the sample speaks against the state. `None` if it says nothing to the rule.
pub(super) fn turns(rule: &Rule, is_firing: bool, sample: &Sample) -> Option<bool> {
    rule.would_change_state(is_firing, sample.value.as_ref()?)
}

impl<'a> Replay<'a> {
    /// Of the samples up to `from`, only the last counts, and it counts from then.
    pub fn new(rule: &'a Rule, mut samples: Vec<Sample>, from: Timestamp, now: Timestamp) -> Self {
        samples.sort_by_key(|sample| (sample.time(), Reverse(sample.skew)));
        let future = samples.split_off(samples.partition_point(|sample| sample.time() <= now));
        if let Some(held) = samples
            .partition_point(|sample| sample.time() <= from)
            .checked_sub(1)
        {
            samples.drain(..held);
            samples[0].count_from(from);
        }
        Self {
            rule,
            now,
            samples,
            next: 0,
            future,
        }
    }

    /// As [`Self::new`] from a later time, with the [`Self::into_samples`] of an earlier replay. It takes no time for
    /// each sample, and knows of no forecasts.
    pub fn resume(
        rule: &'a Rule,
        mut samples: Vec<Sample>,
        from: Timestamp,
        now: Timestamp,
    ) -> Self {
        let held = samples
            .partition_point(|sample| sample.time() <= from)
            .checked_sub(1);
        if let Some(held) = held {
            samples[held].count_from(from);
        }
        Self {
            rule,
            now,
            samples,
            next: held.unwrap_or(0),
            future: Vec::new(),
        }
    }

    pub fn into_samples(self) -> Vec<Sample> {
        self.samples
    }

    /// Whether it has replayed the newest value, so that readings which have come since could change its last verdict.
    pub fn is_at_end(&self) -> bool {
        self.next >= self.samples.len()
    }

    /// How long after its own time the newest value arrived.
    pub fn lag(&self) -> SignedDuration {
        self.samples.last().map(Sample::lag).unwrap_or_default()
    }

    /// Replays up to the next change of state. Values that were superseded by `floor` bring about none.
    pub fn next_transition(&mut self, is_firing: bool, floor: Timestamp) -> Verdict {
        let delay = self.rule.transition_delay(is_firing);
        let mut pending: Option<Transition> = None;
        while let Some(sample) = self.samples.get(self.next) {
            let time = sample.time();
            if let Some(turn) = pending.take_if(|turn| turn.reading_time <= time && floor < time) {
                return Verdict::Transition(turn);
            }
            let since = pending.map_or(time, |turn| turn.since);
            pending = (turns(self.rule, is_firing, sample) == Some(true))
                .then(|| Transition::new(since, since + delay, sample.value.clone()));
            self.next += 1;
        }
        let Some(turn) = pending else {
            let first = self
                .future
                .iter()
                .find(|sample| turns(self.rule, is_firing, sample) == Some(true));
            return Verdict::Unchanged(first.map(Sample::time));
        };
        // What is left of the wait runs on the sender's clock, whose next reading can still end it.
        let has_lasted = self
            .samples
            .last()
            .is_some_and(|last| turn.reading_time <= last.time());
        let due = if has_lasted {
            turn.reading_time
        } else {
            turn.reading_time + self.lag()
        };
        if due <= self.now {
            Verdict::Transition(turn)
        } else {
            Verdict::Unchanged(Some(due))
        }
    }

    /// After a turn to firing: when that breach ended, if it has.
    pub fn end_of_breach(&mut self) -> Option<Timestamp> {
        match self.next_transition(true, Timestamp::MIN) {
            Verdict::Transition(end) => Some(end.reading_time),
            Verdict::Unchanged(_) => None,
        }
    }
}

/// Goes through values newest first, and finds one from which a replay is certain to be in the right state at `horizon`.
pub(super) struct StartFinder<'a> {
    rule: &'a Rule,
    horizon: Timestamp,
    /// The values from the last one seen up to this time are all back at `clear_at`.
    clear_until: Timestamp,
}

impl<'a> StartFinder<'a> {
    pub fn new(rule: &'a Rule, horizon: Timestamp) -> Self {
        Self {
            rule,
            horizon,
            clear_until: horizon,
        }
    }

    pub fn is_start(&mut self, is_firing: bool, sample: &Sample) -> bool {
        let is_clear = turns(self.rule, true, sample) == Some(true);
        if !is_clear {
            self.clear_until = self.clear_until.min(sample.at);
        }
        if is_firing {
            !is_clear && sample.at <= self.horizon
        } else {
            is_clear && sample.at + self.rule.transition_delay(true) <= self.clear_until
        }
    }
}
