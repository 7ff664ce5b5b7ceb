//! Replays a field's values against a rule, without any I/O. Each value holds until the next.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::samples::Sample;
use crate::{
    rule::Rule,
    transition::{Transition, Verdict},
};

/// Steps through samples in time order, from one transition to the next.
pub(super) struct Replay<'a> {
    rule: &'a Rule,
    now: Timestamp,
    /// In time order, and none after `now`.
    samples: Vec<Sample>,
    /// The index of the next sample to replay.
    next: usize,
    /// Samples after `now`. They count only once their time has come.
    future: Vec<Sample>,
}

impl<'a> Replay<'a> {
    /// Starts a replay at `from`. Of the samples up to that time, only the latest counts, as if it
    /// had been taken at `from`.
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

    /// Continues from a later time with the [`Self::into_samples`] of an earlier replay. Unlike
    /// [`Self::new`], this neither sorts nor moves the samples, and has no future samples.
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

    /// Whether the newest sample has been replayed. If so, readings that have arrived since could
    /// change the last verdict.
    pub fn is_at_end(&self) -> bool {
        self.next >= self.samples.len()
    }

    /// How long after its timestamp the newest sample arrived.
    pub fn lag(&self) -> SignedDuration {
        self.samples.last().map(Sample::lag).unwrap_or_default()
    }

    /// Replays up to the next transition. Values that were already superseded at `floor` cause no
    /// transition.
    pub fn next_transition(&mut self, is_firing: bool, floor: Timestamp) -> Verdict {
        let delay = self.rule.transition_delay(is_firing);
        let mut pending: Option<Transition> = None;
        while let Some(sample) = self.samples.get(self.next) {
            let time = sample.time();
            if let Some(transition) =
                pending.take_if(|transition| transition.reading_time <= time && floor < time)
            {
                return Verdict::Transition(transition);
            }
            let since = pending.map_or(time, |transition| transition.since);
            pending = (sample.would_change_state(self.rule, is_firing) == Some(true))
                .then(|| Transition::new(since, since + delay, sample.value.clone()));
            self.next += 1;
        }
        let Some(transition) = pending else {
            let forecast = self
                .future
                .iter()
                .find(|sample| sample.would_change_state(self.rule, is_firing) == Some(true));
            return Verdict::Unchanged(forecast.map(Sample::time));
        };
        // The rest of the delay is measured on the sender's clock, since a reading that is still on
        // its way can cancel the transition.
        let has_lasted = self
            .samples
            .last()
            .is_some_and(|last| transition.reading_time <= last.time());
        let due = if has_lasted {
            transition.reading_time
        } else {
            transition.reading_time + self.lag()
        };
        if due <= self.now {
            Verdict::Transition(transition)
        } else {
            Verdict::Unchanged(Some(due))
        }
    }

    /// After a transition to firing, replays to the end of that breach. `None` if the breach has
    /// not ended.
    pub fn end_of_breach(&mut self) -> Option<Timestamp> {
        match self.next_transition(true, Timestamp::MIN) {
            Verdict::Transition(end) => Some(end.reading_time),
            Verdict::Unchanged(_) => None,
        }
    }
}

/// Finds how far back a replay must start. It is given samples newest first, and recognises one
/// from which a replay is certain to be in the right state at `horizon`.
pub(super) struct StartFinder<'a> {
    rule: &'a Rule,
    horizon: Timestamp,
    /// From the last sample seen up to this time, every value would resolve the alert.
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

    /// Whether a replay can start at this sample. Call this for each sample, newest first.
    pub fn is_start(&mut self, is_firing: bool, sample: &Sample) -> bool {
        let is_clear = sample.would_change_state(self.rule, true) == Some(true);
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
