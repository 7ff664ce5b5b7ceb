//! Restores an alert from a backup.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use series::Range;
use shared::{
    access::{Access, Admin},
    jobs, metrics,
};
use store::{Attempt, Error, Result, records, retry_on_conflict};

use crate::{
    alert::{self, Alert, AlertState, StoredAlert},
    rule_state::{self, RuleState},
    tasks::RuleTimer,
};

const MAX_ALERT_BYTES: usize = 128 * 1024;
/// A restored alert that is firing is closed after this time, unless its rule has been restored
/// too.
const WAIT_FOR_RULE: SignedDuration = SignedDuration::from_hours(1);

/// What [`restore`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RestoreOutcome {
    Restored,
    /// An alert with this id exists, and was left unchanged.
    AlreadyExists,
}

/// Stores an alert from a backup, without sending any notification.
pub async fn restore(access: &Access<Admin>, alert: &Alert) -> Result<RestoreOutcome> {
    access.caller().require_operator("restore an alert")?;
    let now = access.now();
    check(alert)?;
    let thing_id = metrics::thing_access(access, &alert.thing)
        .await?
        .readings()
        .thing_id()
        .to_owned();
    let stored = StoredAlert {
        alert: alert.clone(),
        thing_id,
        previous: None,
        notified_channels: BTreeSet::new(),
        notified_at: now,
        reminders: 0,
        ended: None,
        is_muted: false,
        escalates_from: Some(now),
        escalated_channels: BTreeSet::new(),
    };
    retry_on_conflict(|| try_restore(access, &stored, now)).await
}

fn check(alert: &Alert) -> Result<()> {
    let id_matches_time = Range::ALL.contains(alert.fired_at)
        && alert
            .id
            .starts_with(&format!("{}-", records::sortable_time(alert.fired_at)));
    if !id_matches_time {
        return Err(Error::invalid(
            "id",
            "this is not the id of an alert with that `fired_at`",
        ));
    }
    if (alert.state == AlertState::Resolved) != alert.resolved_at.is_some() {
        return Err(Error::invalid(
            "resolved_at",
            "a resolved alert has this, and a firing one has not",
        ));
    }
    if serde_json::to_vec(alert).map_err(Error::storage)?.len() > MAX_ALERT_BYTES {
        return Err(Error::TooLarge(
            "an alert takes at most 128 KiB as JSON".into(),
        ));
    }
    Ok(())
}

async fn try_restore(
    access: &Access<Admin>,
    stored: &StoredAlert,
    now: Timestamp,
) -> Result<Attempt<RestoreOutcome>> {
    let records = access.records();
    let alert = &stored.alert;
    let alert_record = records
        .get::<StoredAlert>(alert::sort_key(&alert.id))
        .await?;
    if alert_record.value.is_some() {
        return Ok(Attempt::Done(RestoreOutcome::AlreadyExists));
    }
    let state_record = records
        .get::<RuleState>(rule_state::sort_key(&alert.rule, &alert.thing))
        .await?;
    let mut state = state_record.value.clone().unwrap_or_default();
    let mut writes = stored.save_writes(&records, &alert_record)?;

    // Count the alert as a transition, so that the restored readings do not raise it again.
    let last_transition = alert.resolved_at.unwrap_or(alert.fired_at).min(now);
    state.from = state.from.max(Some(last_transition));
    if alert.state == AlertState::Firing {
        if state.is_firing() {
            return Err(Error::Conflict {
                code: "exists",
                detail: "that rule is firing for that thing already".into(),
            });
        }
        let due = now + WAIT_FOR_RULE;
        state.alert = Some(alert.id.clone());
        state.timer = Some(due);
        let timer = RuleTimer {
            domain: alert.domain.clone(),
            rule: alert.rule.clone(),
            thing: alert.thing.clone(),
        };
        writes.push(jobs::queue(&timer, due)?);
    }
    writes.push(state_record.put(&state, None)?);
    writes.push(access.audit_log().action_entry(
        "alert.restored",
        &alert.id,
        &Value::Null,
        &Value::Null,
    )?);
    let is_committed = access.store().commit(writes).await?;
    Ok(Attempt::done_if(is_committed, RestoreOutcome::Restored))
}
