//! An alert, and the records in which it is stored.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared::models::{Scope, Thing};
use store::{
    Name, Result, Stored, Write,
    records::{DomainRecords, HISTORY_TTL, Versioned},
};
use utoipa::ToSchema;

use crate::escalation::Escalation;

pub(crate) const ALERT_PREFIX: &str = "alert#";
pub(crate) const FIRING_PREFIX: &str = "firing#";
/// The limit on the note of an acknowledgement or a snooze.
pub(crate) const MAX_NOTE_CHARS: usize = 1_000;

/// Whether an alert is still firing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertState {
    Firing,
    Resolved,
}

/// Why an alert was closed before its readings returned to normal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = AlertReason)]
pub enum CloseReason {
    RuleChanged,
    RuleDeleted,
    NotCovered,
    ThingDisabled,
    ThingDeleted,
    ThingTransferred,
    DomainSuspended,
    /// The alert was still firing when the caller's scope ended. Other callers see how it went on.
    ScopeEnded,
}

/// One period in which a rule fired for a thing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Alert {
    pub id: Name,
    pub domain: Name,
    pub rule: Name,
    pub thing: Name,
    pub state: AlertState,
    /// The rule's condition when the alert fired, such as `temp above 8`.
    pub condition: String,
    pub field: Option<String>,
    /// The time of the first value that met the condition, or of the last reading before a silence.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// When the condition had held long enough for the alert to fire.
    #[schema(value_type = String, format = DateTime)]
    pub fired_at: Timestamp,
    /// The value when the alert fired. Null for a silence rule.
    #[serde(default)]
    pub value: Value,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resolved_at: Option<Timestamp>,
    pub reason: Option<CloseReason>,
    /// Who acknowledged the alert: a username, or `key:ID`. Keys below `admin`, and members who
    /// have a scope, see `(user)` in place of another's username.
    pub acked_by: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub acked_at: Option<Timestamp>,
    /// What a responder wrote when acknowledging the alert.
    pub note: Option<String>,
    /// Who wrote the note: a username, or `key:ID`.
    pub note_by: Option<String>,
    /// Whether the alert was already over when its readings arrived.
    #[serde(default)]
    pub late: bool,
    /// The steps of the rule's `escalate` that were taken. Absent if there were none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub escalations: Vec<Escalation>,
}

/// The body of an `alert#ID` or `firing#ID` record.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredAlert {
    pub alert: Alert,
    pub thing_id: String,
    /// The previous alert of the same rule and thing.
    pub previous: Option<Name>,
    /// The channels that were notified of the alert, and so must be notified of its end.
    #[serde(rename = "told")]
    pub notified_channels: BTreeSet<Name>,
    #[serde(rename = "told_at")]
    pub notified_at: Timestamp,
    pub reminders: u32,
    /// When the alert ended by the readings' timestamps. This differs from `resolved_at` if the
    /// sender's clock is slow.
    pub ended: Option<Timestamp>,
    /// Whether a snooze has held back the alert's first notice, so that no channel knows of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_muted: bool,
    /// The time from which escalation steps count, if that is not `fired_at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalates_from: Option<Timestamp>,
    /// The channels that the alert has escalated to, which must be notified of its end too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub escalated_channels: BTreeSet<Name>,
}

impl Alert {
    /// Whether the scope covers this alert's thing, which has `labels`, and the readings that
    /// raised the alert.
    pub(crate) fn is_within(&self, scope: &Scope, labels: &BTreeMap<String, String>) -> bool {
        let times = scope.time_range();
        scope.covers(&self.thing, labels)
            && times.contains(self.since)
            && times.contains(self.fired_at)
    }
}

pub(crate) fn sort_key(id: &str) -> String {
    format!("{ALERT_PREFIX}{id}")
}

/// The prefix of the index entries of a thing's alerts. The alert's id follows it.
pub(crate) fn index_prefix(thing: &str) -> String {
    format!("raised#{thing}#")
}

impl StoredAlert {
    /// Whether the alert is about this thing, and not an earlier thing of the same name. A thing
    /// whose item another tool has overwritten has no id, and counts as the same thing.
    pub fn belongs_to(&self, thing: &Stored<Thing>) -> bool {
        thing.id().is_empty() || thing.id() == self.thing_id
    }

    /// The writes that store the alert in `record`, and update its firing copy and its index entry.
    /// A resolved alert gets a TTL.
    pub fn save_writes(
        &self,
        records: &DomainRecords,
        record: &Versioned<Self>,
    ) -> Result<Vec<Write>> {
        let Alert {
            id, thing, state, ..
        } = &self.alert;
        let firing_key = format!("{FIRING_PREFIX}{id}");
        let index_key = format!("{}{id}", index_prefix(thing));
        let ttl = (*state == AlertState::Resolved).then_some(HISTORY_TTL);
        let firing_copy = match state {
            AlertState::Firing => records.put(&firing_key, self, None)?,
            AlertState::Resolved => Write::delete(records.key(&firing_key)),
        };
        Ok(vec![
            record.put(self, ttl)?,
            firing_copy,
            records.put(&index_key, &(), ttl)?,
        ])
    }
}
