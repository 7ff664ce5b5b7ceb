//! Replays a field's values against a rule, without any I/O. Each value holds until the next,
//! or until the rule's `resolve_after` has passed.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::{samples::Sample, suppression::Suppression};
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
    suppression: Suppression,
    /// When the last replayed value in breach expires. `None` without `resolve_after`.
    expires_at: Option<Timestamp>,
}

/// A run of values in breach, for which the rule has not fired yet.
#[derive(Clone, Copy)]
struct PendingBreach {
    since: Timestamp,
    /// When the breach has lasted for the rule's `for`.
    held_at: Timestamp,
    /// When the rule may fire, if it is suppressed until after `held_at`.
    postponed_to: Option<Timestamp>,
}

impl PendingBreach {
    fn fires_at(self) -> Timestamp {
        self.postponed_to.unwrap_or(self.held_at)
    }

    /// Whether the rule fires before a value at `time` counts. A value that comes just as a
    /// suppression ends is in time to prevent the alert.
    fn fires_before(self, time: Timestamp) -> bool {
        self.postponed_to
            .map_or(self.held_at <= time, |at| at < time)
    }
}

impl<'a> Replay<'a> {
    /// Starts a replay at `from`. Of the samples up to that time, only the latest counts, as if it
    /// had been taken at `from`.
    pub fn new(
        rule: &'a Rule,
        mut samples: Vec<Sample>,
        suppression: Suppression,
        from: Timestamp,
        now: Timestamp,
    ) -> Self {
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
            suppression,
            expires_at: None,
        }
    }

    /// Continues from a later time with the [`Self::into_parts`] of an earlier replay. Unlike
    /// [`Self::new`], this neither sorts nor moves the samples, and has no future samples.
    pub fn resume(
        rule: &'a Rule,
        mut samples: Vec<Sample>,
        suppression: Suppression,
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
            suppression,
            expires_at: None,
        }
    }

    pub fn into_parts(self) -> (Vec<Sample>, Suppression) {
        (self.samples, self.suppression)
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
        if is_firing {
            self.next_resolution()
        } else {
            self.next_firing(floor)
        }
    }

    fn next_firing(&mut self, floor: Timestamp) -> Verdict {
        let mut pending: Option<PendingBreach> = None;
        while let Some(sample) = self.samples.get(self.next) {
            let time = sample.time();
            if let Some(breach) = pending
                && breach.fires_before(time)
                && floor < time
                && self.is_unexpired_at(breach.fires_at().max(floor))
            {
                return Verdict::Transition(self.firing(breach));
            }
            let continued = pending.filter(|_| self.expires_at.is_none_or(|end| time <= end));
            pending = (sample.would_change_state(self.rule, false) == Some(true))
                .then(|| continued.unwrap_or_else(|| self.breach_from(time, floor)));
            self.expires_at = sample.expires_at(self.rule);
            self.next += 1;
        }
        pending
            .and_then(|breach| self.judge_open_breach(breach, floor))
            .unwrap_or_else(|| Verdict::Unchanged(self.forecast(false)))
    }

    fn breach_from(&self, since: Timestamp, floor: Timestamp) -> PendingBreach {
        let held_at = since + self.rule.transition_delay(false);
        let earliest = held_at.max(floor);
        let allowed_at = self.suppression.first_allowed(earliest);
        PendingBreach {
            since,
            held_at,
            postponed_to: (allowed_at > earliest).then_some(allowed_at),
        }
    }

    fn is_unexpired_at(&self, time: Timestamp) -> bool {
        self.expires_at.is_none_or(|end| time < end)
    }

    /// The transition to firing, with the last replayed value.
    fn firing(&self, breach: PendingBreach) -> Transition {
        let value = self.samples[self.next - 1].value.clone();
        Transition::new(breach.since, breach.fires_at(), value)
    }

    /// Judges a breach that lasts up to the newest value. `None` if that value expires first.
    fn judge_open_breach(&self, breach: PendingBreach, floor: Timestamp) -> Option<Verdict> {
        let mut transition = self.firing(breach);
        let mut due = self.due_at(breach.held_at);
        if let Some(allowed_at) = breach.postponed_to {
            // The end of `unless` is a time on the sender's clock, but a window opens by the
            // server's clock.
            let released_at = self.suppression.released_at(breach.held_at);
            due = self.due_at(released_at).max(allowed_at);
            let delay = self.due_at(allowed_at).duration_since(allowed_at);
            transition.reading_time = (allowed_at - delay).max(released_at);
        }
        let counts_at_floor = self.expires_at.is_none_or(|end| floor < end + self.lag());
        (counts_at_floor && self.is_unexpired_at(transition.reading_time))
            .then(|| self.verdict(transition, due))
    }

    fn next_resolution(&mut self) -> Verdict {
        let delay = self.rule.transition_delay(true);
        let mut clearing: Option<Transition> = None;
        while let Some(sample) = self.samples.get(self.next) {
            let time = sample.time();
            let cleared = clearing.take_if(|transition| transition.reading_time <= time);
            let expired_at = self.expires_at.filter(|end| *end < time);
            if let Some(transition) = first_resolution(cleared, expired_at) {
                return Verdict::Transition(transition);
            }
            let since = clearing.map_or(time, |transition| transition.since);
            clearing = (sample.would_change_state(self.rule, true) == Some(true))
                .then(|| Transition::new(since, since + delay, sample.value.clone()));
            if clearing.is_none() {
                self.expires_at = sample.expires_at(self.rule);
            }
            self.next += 1;
        }
        let forecast = self.forecast(true).filter(|_| clearing.is_none());
        let Some(transition) = first_resolution(clearing, self.expires_at) else {
            return Verdict::Unchanged(forecast);
        };
        let due = self.due_at(transition.reading_time);
        self.verdict(transition, forecast.map_or(due, |time| time.min(due)))
    }

    /// When the sender's clock reaches `reading_time`. Until then, a reading that is still on its
    /// way can cancel a transition.
    fn due_at(&self, reading_time: Timestamp) -> Timestamp {
        let newest = self.samples.last().map(Sample::time);
        if newest.is_some_and(|newest| reading_time <= newest) {
            reading_time
        } else {
            reading_time + self.lag()
        }
    }

    fn verdict(&self, transition: Transition, due: Timestamp) -> Verdict {
        if due <= self.now {
            Verdict::Transition(transition)
        } else {
            Verdict::Unchanged(Some(due))
        }
    }

    /// The time of the first future sample that would change the state.
    fn forecast(&self, is_firing: bool) -> Option<Timestamp> {
        self.future
            .iter()
            .find(|sample| sample.would_change_state(self.rule, is_firing) == Some(true))
            .map(Sample::time)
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

/// The earlier of the resolution by good values and the resolution by `resolve_after`.
fn first_resolution(
    cleared: Option<Transition>,
    expired_at: Option<Timestamp>,
) -> Option<Transition> {
    let expired = expired_at.map(|end| Transition::new(end, end, None));
    let both = cleared.into_iter().chain(expired);
    both.min_by_key(|transition| transition.reading_time)
}

/// Finds how far back a replay must start. It is given samples newest first, and recognises one
/// from which a replay is certain to be in the right state at `horizon`.
pub(super) struct StartFinder<'a> {
    rule: &'a Rule,
    horizon: Timestamp,
    /// From the last sample seen up to this time, every value would resolve the alert.
    clear_until: Timestamp,
    /// The time of the last sample seen, or the horizon if that is earlier.
    gap_until: Timestamp,
}

impl<'a> StartFinder<'a> {
    pub fn new(rule: &'a Rule, horizon: Timestamp) -> Self {
        Self {
            rule,
            horizon,
            clear_until: horizon,
            gap_until: horizon,
        }
    }

    /// Whether a replay can start at this sample. Call this for each sample, newest first.
    pub fn is_start(&mut self, is_firing: bool, sample: &Sample) -> bool {
        let is_clear = sample.would_change_state(self.rule, true) == Some(true);
        if !is_clear {
            self.clear_until = self.clear_until.min(sample.at);
        }
        let has_expired = sample
            .expires_at(self.rule)
            .is_some_and(|end| end < self.gap_until);
        self.gap_until = self.gap_until.min(sample.at);
        if is_firing {
            !is_clear && sample.at <= self.horizon
        } else {
            has_expired
                || (is_clear && sample.at + self.rule.transition_delay(true) <= self.clear_until)
        }
    }
}
