//! Stores late alerts: those for breaches that were already over when their readings arrived.

use jiff::Timestamp;
use series::{Range, time::just_after};
use store::{Result, Write};

use super::{ApplicableRule, Evaluation, Transition};
use crate::{
    NoticeKind, RuleState,
    history::{self, AlertState},
};

/// Each alert takes three of a transaction's 100 writes, and deliveries take up to ten more.
const MAX_ALERTS_AT_ONCE: usize = 20;

/// A period in which a rule would have been firing.
pub struct Breach {
    pub start: Transition,
    pub end: Timestamp,
}

impl Breach {
    fn range(&self) -> Range {
        Range {
            from: self.start.since,
            to: self.end,
        }
    }
}

impl Evaluation {
    /// Stores a resolved alert for each breach that no alert covers yet, so repeating the call changes nothing.
    /// `breaches` are in time order. The channels are notified of the longest, once on each day of arrival.
    ///
    /// Returns `false` if another worker changed the watch meanwhile.
    pub async fn record_late_alerts(
        &self,
        covered: &ApplicableRule<'_>,
        mut breaches: Vec<Breach>,
    ) -> Result<bool> {
        let Some(first) = breaches.first() else {
            return Ok(true);
        };
        let (rule, thing) = &self.names;
        let known = history::covered_periods(&self.records, rule, thing, first.start.since).await?;
        breaches.retain(|breach| {
            known
                .iter()
                .all(|period| period.intersection(at_least_an_instant(breach)).is_empty())
        });
        let count = breaches.len();
        let Some(last_end) = breaches.last().map(|breach| breach.end) else {
            return Ok(true);
        };
        // The last alert also stands for the breaches that do not fit.
        breaches.truncate(MAX_ALERTS_AT_ONCE);
        if let Some(last) = breaches.last_mut() {
            last.end = last_end;
        }

        let mut alerts = Vec::new();
        let mut writes = Vec::new();
        for breach in &breaches {
            let mut stored = self.new_alert(covered, &breach.start)?;
            stored.previous = None;
            stored.alert.state = AlertState::Resolved;
            stored.alert.resolved_at = Some(breach.end.max(breach.start.at));
            stored.alert.late = true;
            writes.extend(
                stored.save_writes(
                    &self.records,
                    &self
                        .records
                        .versioned(&history::sort_key(&stored.alert.id), None)?,
                )?,
            );
            alerts.push((breach.end.duration_since(breach.start.since), stored));
        }
        let local_time = self.domain.value.timezone.format(self.records.store.now());
        let today = local_time.split('T').next().map(str::to_owned);
        let longest = alerts
            .iter()
            .max_by_key(|(length, _)| *length)
            .filter(|_| self.state.late_notice_on != today);
        let deliveries = longest
            .map(|(_, stored)| {
                let mut notice = self.notice(NoticeKind::Late, stored, None);
                if count > 1 {
                    notice.text += &format!(
                        " The same readings show {} more, which the alert history has.",
                        count - 1
                    );
                }
                self.deliveries_of(&notice, stored, &covered.rule.channels)
            })
            .unwrap_or_default();
        writes.extend(
            self.thing
                .iter()
                .map(|thing| Write::check(thing.key(), thing.live_condition())),
        );
        writes.push(self.stored_state.put(
            &RuleState {
                late_notice_on: today,
                ..self.state.clone()
            },
            None,
        )?);
        self.try_commit(writes, deliveries).await
    }
}

fn at_least_an_instant(breach: &Breach) -> Range {
    Range {
        to: breach.end.max(just_after(breach.start.since)),
        ..breach.range()
    }
}
