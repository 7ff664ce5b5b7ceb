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
pub(super) struct Viewer<'a> {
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

    /// The times in which the alerts that the caller sees have fired.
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
                let is_in_scope = |scope| stored.alert.is_within(scope, &thing.value.labels);
                thing.is_live() && stored.belongs_to(&thing) && self.scope.is_none_or(is_in_scope)
            })
        });
        Ok(alerts)
    }

    /// Like [`Self::keep_visible`], for one alert.
    pub async fn can_see(&self, stored: &StoredAlert) -> Result<bool> {
        let listed = PageItem {
            position: String::new(),
            item: stored.clone(),
        };
        Ok(!self.keep_visible(vec![listed]).await?.is_empty())
    }

    /// A visible alert, without the usernames and the later events that the caller may not see.
    pub fn show(&self, mut alert: Alert) -> Alert {
        let own_name = self.caller.token().actor();
        let end = self.times().to;
        if end <= self.records.store.now() {
            hide_events_from(&mut alert, end, &own_name);
        }
        let sees_usernames = self.caller.can_see_usernames() && self.scope.is_none();
        let actors = [&mut alert.acked_by, &mut alert.note_by];
        for actor in actors.into_iter().flatten() {
            if !sees_usernames && !actor.starts_with("key:") && *actor != own_name {
                *actor = "(user)".into();
            }
        }
        alert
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
    // A note has no time, so only the caller's own note is known to be from before the end.
    if alert.note_by.as_deref() != Some(own_name) {
        alert.note = None;
        alert.note_by = None;
    }
}
