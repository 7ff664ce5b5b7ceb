//! Stores late alerts, for breaches that were already over when their readings arrived.

use jiff::Timestamp;
use series::{Range, time::just_after};
use store::{Attempt, Key, Query, Result, SortKeyCondition, schema::Table};

use super::Evaluation;
use crate::{
    alert::{ALERT_PREFIX, AlertState, StoredAlert, index_prefix},
    coverage::ApplicableRule,
    delivery::Delivery,
    notice::NoticeKind,
    rule_state::RuleState,
    transition::Breach,
};

/// Each alert takes three of a transaction's 100 writes, and deliveries take up to ten more.
const MAX_ALERTS_AT_ONCE: usize = 20;
const ALERTS_PER_PAGE: usize = 50;

impl Evaluation {
    /// Stores a resolved alert for each breach that no alert covers yet, so repeating the call
    /// changes nothing. `breaches` must be in time order.
    ///
    /// The channels are notified only of the longest breach, and at most once a day.
    pub async fn record_late_alerts(
        &self,
        covered: &ApplicableRule<'_>,
        mut breaches: Vec<Breach>,
    ) -> Result<Attempt<()>> {
        let Some(first) = breaches.first() else {
            return Ok(Attempt::Done(()));
        };
        let recorded = self.recorded_periods(first.start.since).await?;
        breaches.retain(|breach| {
            recorded
                .iter()
                .all(|period| period.intersection(breach.range()).is_empty())
        });
        if breaches.is_empty() {
            return Ok(Attempt::Done(()));
        }
        let breach_count = breaches.len();
        merge_excess(&mut breaches);

        let mut alerts = Vec::new();
        let mut writes = Vec::new();
        for breach in &breaches {
            let stored = self.new_late_alert(covered, breach)?;
            writes.extend(self.create_writes(&stored)?);
            if !self.is_snoozed(&[breach.start.at, breach.end]) {
                alerts.push((breach.end.duration_since(breach.start.since), stored));
            }
        }
        // Breaches that a snooze mutes do not use up the day's notice.
        let notice_date = if alerts.is_empty() {
            self.state.late_notice_on.clone()
        } else {
            self.local_date()
        };
        let deliveries = match alerts.iter().max_by_key(|(duration, _)| *duration) {
            Some((_, longest)) if self.state.late_notice_on != notice_date => {
                self.late_deliveries(covered, longest, breach_count - 1)
            }
            _ => Vec::new(),
        };
        let state = RuleState {
            late_notice_on: notice_date,
            ..self.state.clone()
        };
        writes.extend(self.thing_exists_check());
        writes.push(self.state_record.put(&state, None)?);
        self.try_commit(writes, deliveries).await
    }

    fn new_late_alert(&self, covered: &ApplicableRule<'_>, breach: &Breach) -> Result<StoredAlert> {
        let mut stored = self.new_alert(covered, &breach.start)?;
        stored.previous = None;
        stored.alert.state = AlertState::Resolved;
        stored.alert.resolved_at = Some(breach.end.max(breach.start.at));
        stored.alert.late = true;
        Ok(stored)
    }

    fn late_deliveries(
        &self,
        covered: &ApplicableRule<'_>,
        stored: &StoredAlert,
        other_breaches: usize,
    ) -> Vec<Delivery> {
        let mut notice = self.notice(NoticeKind::Late, stored, None);
        if other_breaches > 0 {
            notice.text += &format!(
                " The same readings show {other_breaches} more, which the alert history has."
            );
        }
        self.deliveries(&notice, stored, &covered.rule.channels)
    }

    /// Today's date in the domain's time zone.
    fn local_date(&self) -> Option<String> {
        let local_time = self.domain.value.timezone.format(self.now());
        local_time.split('T').next().map(str::to_owned)
    }

    /// The periods that the rule's alerts about the thing cover, by the readings' timestamps, back
    /// to at least `since`.
    async fn recorded_periods(&self, since: Timestamp) -> Result<Vec<Range>> {
        let records = &self.records;
        let prefix = index_prefix(&self.thing_name);
        let mut pages = records.store.query_pages(Query {
            backward: true,
            limit: ALERTS_PER_PAGE,
            ..records.query(SortKeyCondition::Prefix(prefix.clone()))
        });
        let mut periods = Vec::new();
        let mut is_complete = false;
        while !is_complete && let Some(index_entries) = pages.next().await? {
            let alert_keys: Vec<String> = index_entries
                .iter()
                .map(|item| Key::from_item(Table::Records, item))
                .map(|key| key.sort.replacen(&prefix, ALERT_PREFIX, 1))
                .collect();
            let found = records.get_many::<StoredAlert>(&alert_keys).await?;
            for StoredAlert { alert, ended, .. } in
                found.into_iter().filter_map(|record| record.value)
            {
                if alert.rule != self.rule_name {
                    continue;
                }
                let end = ended.or(alert.resolved_at).unwrap_or(Range::ALL.to);
                periods.push(Range {
                    from: alert.since,
                    to: end.max(just_after(alert.since)),
                });
                // One rule's alerts about one thing never overlap, so all older alerts ended before
                // this alert began.
                is_complete |= alert.fired_at < since;
            }
        }
        Ok(periods)
    }
}

/// Merges the breaches that do not fit in one transaction into the last breach that does.
fn merge_excess(breaches: &mut Vec<Breach>) {
    if breaches.len() > MAX_ALERTS_AT_ONCE {
        let end = breaches[breaches.len() - 1].end;
        breaches.truncate(MAX_ALERTS_AT_ONCE);
        breaches[MAX_ALERTS_AT_ONCE - 1].end = end;
    }
}
