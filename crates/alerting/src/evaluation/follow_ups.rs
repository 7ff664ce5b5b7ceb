//! The notices of an alert that keeps firing: reminders, escalations, and the notice at the end of
//! a snooze.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew::is_from_wrong_clock;
use store::{Name, Result};

use super::{Evaluation, FiringAlert, escalated_channels};
use crate::{
    alert::StoredAlert,
    escalation::{Escalation, EscalationStep},
    notice::{Notice, NoticeKind},
    rule::Rule,
};

/// The most channels that an alert remembers, however often the channels of its rule change.
const MAX_NOTIFIED_CHANNELS: usize = 40;
/// An alert escalates no further once it has reached this many channels, which takes changes to its
/// rule. The notices of its end must fit in one transaction.
const MAX_ESCALATED_CHANNELS: usize = 30;
const SNOOZE_ENDED: &str = " The thing's snooze has ended.";

/// A notice that a firing alert still has to send.
pub enum FollowUp<'a> {
    Reminder,
    Escalation(&'a EscalationStep),
    SnoozeEnded,
}

/// The first step that is still to be taken. If the rule has changed, that can be an earlier step
/// with a new channel, but a step whose wait alone has changed is not repeated.
fn next_step<'a>(stored: &StoredAlert, rule: &'a Rule) -> Option<&'a EscalationStep> {
    let reached = escalated_channels(stored, Some(rule));
    if reached.len() >= MAX_ESCALATED_CHANNELS {
        return None;
    }
    let taken = &stored.alert.escalations;
    let (_, step) = rule.escalate.iter().enumerate().find(|(index, step)| {
        let is_next = *index >= taken.len() && !step.is_passed(taken);
        is_next || !step.channels.is_subset(&reached)
    })?;
    Some(step)
}

impl Evaluation {
    /// The firing alert's next notice, and when it is due.
    pub fn next_follow_up<'a>(&self, rule: &'a Rule) -> Option<(Timestamp, FollowUp<'a>)> {
        let stored = self.firing_alert()?;
        let now = self.now();
        let snooze_end = self.snooze.as_ref().map(|stored| stored.snooze.until);
        if let Some(end) = snooze_end.filter(|end| now < *end || stored.notified_at < *end) {
            return Some((end, FollowUp::SnoozeEnded));
        }
        if stored.is_muted {
            return Some((now, FollowUp::SnoozeEnded));
        }
        if stored.alert.acked_by.is_some() {
            return None;
        }
        let due_after = |start: Timestamp, wait: SignedDuration| {
            if is_from_wrong_clock(start, now) {
                now
            } else {
                start + wait
            }
        };
        let reminder = rule
            .repeat_interval()
            .map(|interval| (due_after(stored.notified_at, interval), FollowUp::Reminder));
        let start = stored.escalates_from.unwrap_or(stored.alert.fired_at);
        let escalation = next_step(stored, rule)
            .map(|step| (due_after(start, step.wait()), FollowUp::Escalation(step)));
        // If both are due, the reminder goes first, so that a step's channels do not get both.
        reminder
            .into_iter()
            .chain(escalation)
            .min_by_key(|(due, _)| (*due).max(now))
    }

    pub async fn follow_up(&self, rule: &Rule, follow_up: FollowUp<'_>) -> Result<()> {
        let Some(firing) = &self.firing else {
            return Ok(());
        };
        let mut stored = firing.stored.clone();
        stored.escalated_channels = escalated_channels(&stored, Some(rule));
        match follow_up {
            FollowUp::Reminder => self.remind(firing, stored, rule, "").await,
            FollowUp::Escalation(step) => self.escalate(firing, stored, step).await,
            FollowUp::SnoozeEnded => {
                stored.escalates_from = Some(self.now());
                self.remind(firing, stored, rule, SNOOZE_ENDED).await
            }
        }
    }

    /// Sends the first notice of an alert that a snooze has muted.
    pub(super) async fn announce(&self, rule: &Rule) -> Result<()> {
        self.follow_up(rule, FollowUp::SnoozeEnded).await
    }

    /// Notifies the rule's current channels that the alert is still firing. Until the alert is
    /// acknowledged, the channels that it has escalated to are notified too.
    async fn remind(
        &self,
        firing: &FiringAlert,
        mut stored: StoredAlert,
        rule: &Rule,
        remark: &str,
    ) -> Result<()> {
        let is_first_notice = std::mem::take(&mut stored.is_muted);
        stored.notified_channels = rule
            .channels
            .iter()
            .chain(&stored.notified_channels)
            .take(MAX_NOTIFIED_CHANNELS)
            .cloned()
            .collect();
        stored.notified_at = self.now();
        stored.reminders += u32::from(!is_first_notice);
        let mut notice = self.notice(NoticeKind::Reminder, &stored, None);
        notice.text += remark;
        if is_first_notice {
            notice.kind = NoticeKind::Fired;
        }

        let mut deliveries = self.deliveries(&notice, &stored, &rule.channels);
        if stored.alert.acked_by.is_none() {
            let escalated = &(&rule.all_channels() & &stored.escalated_channels) - &rule.channels;
            for mut delivery in self.deliveries(&notice, &stored, &escalated) {
                delivery.is_escalation = true;
                deliveries.push(delivery);
            }
        }
        let writes = stored.save_writes(&self.records, &firing.record)?;
        self.commit(writes, deliveries).await
    }

    /// Takes one step. The write fails if the alert has been acknowledged since it was read.
    async fn escalate(
        &self,
        firing: &FiringAlert,
        mut stored: StoredAlert,
        step: &EscalationStep,
    ) -> Result<()> {
        let channels = if step.is_passed(&stored.alert.escalations) {
            &step.channels - &stored.escalated_channels
        } else {
            step.channels.clone()
        };
        let informed = &stored.notified_channels | &stored.escalated_channels;
        stored.escalated_channels.extend(channels.iter().cloned());
        stored.alert.escalations.push(Escalation {
            at: self.now(),
            after: step.after,
        });

        let mut deliveries =
            self.deliveries(&self.escalation_notice(&stored, step), &stored, &channels);
        for delivery in &mut deliveries {
            delivery.is_escalation = true;
            // A channel's first notice of an alert must wait for the end of the alert before.
            if !informed.contains(&delivery.channel) {
                delivery.notice.kind = NoticeKind::Fired;
            }
        }
        let writes = stored.save_writes(&self.records, &firing.record)?;
        self.commit(writes, deliveries).await
    }

    fn escalation_notice(&self, stored: &StoredAlert, step: &EscalationStep) -> Notice {
        let alert = &stored.alert;
        let mut notice = self.notice(NoticeKind::Reminder, stored, None);
        notice.id = format!("msg_{}_escalated{}", alert.id, alert.escalations.len());
        if let Some((_label, subject)) = notice.title.split_once(": ") {
            notice.title = format!("Escalated: {subject}");
        }
        notice.text += &format!(" Nobody has acknowledged it within {}.", step.after);
        notice
    }

    /// What [`crate::rule_state::RuleState::last_escalated`] becomes when the firing alert ends.
    pub(super) fn last_escalated_after_end(&self) -> BTreeMap<Name, Name> {
        let mut last = self.state.last_escalated.clone();
        let Some((stored, rule)) = self.firing_alert().zip(self.current_rule()) else {
            return last;
        };
        for channel in &stored.notified_channels {
            if let Some(alert) = last.get_mut(channel) {
                *alert = stored.alert.id.clone();
            }
        }
        for channel in escalated_channels(stored, Some(rule)) {
            last.insert(channel, stored.alert.id.clone());
        }
        let in_use = rule.all_channels();
        last.retain(|channel, _| in_use.contains(channel));
        last
    }
}
