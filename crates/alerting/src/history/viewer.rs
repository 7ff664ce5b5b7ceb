//! Decides which alerts a caller sees, and what of each.

use jiff::Timestamp;
use series::Range;
use shared::{
    access::{Access, Caller},
    models::{Scope, Thing},
};
use store::{PageItem, ReadConsistency, Result, Stored, records::DomainRecords};

use crate::alert::{Alert, AlertState, CloseReason, StoredAlert};

/// A caller who reads the alerts of one domain.
pub(crate) struct Viewer<'a> {
    pub caller: &'a Caller,
    pub scope: Option<&'a Scope>,
    pub records: DomainRecords,
}

impl<'a> Viewer<'a> {
    pub fn of<N>(access: &'a Access<N>) -> Self {
        Self {
            caller: access.caller(),
            scope: access.scope(),
            records: access.records(),
        }
    }

    /// The times of the caller's scope.
    pub fn times(&self) -> Range {
        self.scope.map_or(Range::ALL, Scope::time_range)
    }

    /// Keeps the alerts that are within the caller's scope, and whose things still exist. A deleted
    /// thing's alerts stay stored until its purge reaches them. The things are read in one batch.
    pub async fn keep_visible(
        &self,
        mut alerts: Vec<PageItem<StoredAlert>>,
    ) -> Result<Vec<PageItem<StoredAlert>>> {
        if let Some(names) = self.scope.and_then(Scope::only_names) {
            alerts.retain(|listed| names.contains(&listed.item.alert.thing));
        }
        let DomainRecords { store, domain, .. } = &self.records;
        let thing_key = |stored: &StoredAlert| Thing::key(domain, &stored.alert.thing);
        let keys = Vec::from_iter(alerts.iter().map(|listed| thing_key(&listed.item)));
        let things = store.get_many(keys, ReadConsistency::Consistent).await?;
        alerts.retain(|PageItem { item: stored, .. }| {
            let item = things.get(&thing_key(stored)).cloned();
            item.and_then(Stored::<Thing>::decode).is_some_and(|thing| {
                thing.is_live()
                    && stored.belongs_to(&thing)
                    && self.is_in_scope(&stored.alert, &thing.value)
            })
        });
        Ok(alerts)
    }

    /// Whether the scope covers the thing, and a moment at which the alert was firing.
    fn is_in_scope(&self, alert: &Alert, thing: &Thing) -> bool {
        let Some(scope) = self.scope else {
            return true;
        };
        let times = scope.time_range();
        let last_firing = alert.resolved_at.unwrap_or(self.records.store.now());
        scope.covers(&thing.thing, &thing.labels)
            && alert.fired_at < times.to
            && last_firing >= times.from
    }

    /// Like [`Self::keep_visible`], for one alert.
    pub async fn can_see(&self, stored: &StoredAlert) -> Result<bool> {
        let listed = PageItem {
            position: String::new(),
            item: stored.clone(),
        };
        Ok(!self.keep_visible(vec![listed]).await?.is_empty())
    }

    /// Removes from a visible alert the usernames that the caller may not see, and the events outside
    /// the caller's times.
    pub fn show(&self, mut alert: Alert) -> Alert {
        let own_name = self.caller.token().actor();
        let times = self.times();
        hide_events_before(&mut alert, times.from, &own_name);
        if times.to <= self.records.store.now() {
            hide_events_from(&mut alert, times.to, &own_name);
        }
        let actors = [&mut alert.acked_by, &mut alert.note_by];
        for actor in actors.into_iter().flatten() {
            self.hide_username(actor);
        }
        alert.escalations.retain(|step| times.contains(step.at));
        alert
    }

    /// Replaces another user's name, if the caller may not see usernames.
    pub fn hide_username(&self, actor: &mut String) {
        let sees_usernames = self.caller.can_see_usernames() && self.scope.is_none();
        if !sees_usernames && !actor.starts_with("key:") && *actor != self.caller.token().actor() {
            *actor = "(user)".into();
        }
    }
}

/// Shows an older alert as if it had fired at `start`, when the scope of the caller `own_name` began.
fn hide_events_before(alert: &mut Alert, start: Timestamp, own_name: &str) {
    alert.since = alert.since.max(start);
    if alert.fired_at < start {
        alert.fired_at = start;
        alert.value = serde_json::Value::Null;
        alert.acked_at = alert.acked_at.map(|at| at.max(start));
        hide_note_of_others(alert, own_name);
    }
}

/// Shows the alert as it was at `end`, when the scope of the caller `own_name` ended.
fn hide_events_from(alert: &mut Alert, end: Timestamp, own_name: &str) {
    if alert.resolved_at.is_none_or(|at| at >= end) {
        alert.state = AlertState::Resolved;
        alert.resolved_at = Some(end);
        alert.reason = Some(CloseReason::ScopeEnded);
    }
    if alert.acked_at.is_some_and(|at| at >= end) {
        alert.acked_at = None;
        alert.acked_by = None;
    }
    hide_note_of_others(alert, own_name);
}

/// A note has no time, so only the caller's own note is known to be from within the scope's times.
fn hide_note_of_others(alert: &mut Alert, own_name: &str) {
    if alert.note_by.as_deref() != Some(own_name) {
        alert.note = None;
        alert.note_by = None;
    }
}
