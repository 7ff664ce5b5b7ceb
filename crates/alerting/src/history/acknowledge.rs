//! Acknowledges an alert.

use serde_json::{Value, json};
use shared::access::{Access, Respond};
use store::{Attempt, Error, Name, Result, entity::check_length, retry_on_conflict};

use super::viewer::Viewer;
use crate::alert::{self, Alert, MAX_NOTE_CHARS, StoredAlert};

/// Acknowledges an alert, which stops its reminders and its escalation. The first acknowledgement
/// and the first note are never overwritten.
pub async fn acknowledge(access: &Access<Respond>, id: &Name, note: Option<&str>) -> Result<Alert> {
    check_length("note", note, MAX_NOTE_CHARS).map_err(|error| Error::Invalid(vec![error]))?;
    let note = note.filter(|note| !note.trim().is_empty());
    let alert = retry_on_conflict(|| try_acknowledge(access, id, note)).await?;
    Ok(Viewer::of(access).show(alert))
}

async fn try_acknowledge(
    access: &Access<Respond>,
    id: &Name,
    note: Option<&str>,
) -> Result<Attempt<Alert>> {
    let records = access.records();
    let record = records.get::<StoredAlert>(alert::sort_key(id)).await?;
    let mut stored = record.value.clone().ok_or(Error::NotFound("alert"))?;
    if !Viewer::of(access).can_see(&stored).await? {
        return Err(Error::NotFound("alert"));
    }
    let new_note = note.filter(|note| stored.alert.note.as_deref() != Some(*note));
    if stored.alert.acked_by.is_some() && new_note.is_none() {
        return Ok(Attempt::Done(stored.alert));
    }

    let actor = access.caller().token().actor();
    if let Some(note) = new_note {
        if stored.alert.note.is_some() {
            return Err(Error::Conflict {
                code: "exists",
                detail: "this alert already has another note, which cannot be replaced".into(),
            });
        }
        stored.alert.note = Some(note.to_owned());
        stored.alert.note_by = Some(actor.clone());
    }
    stored.alert.acked_by.get_or_insert(actor);
    stored.alert.acked_at.get_or_insert(access.now());

    let mut writes = stored.save_writes(&records, &record)?;
    let target = format!("{}: {} ({id})", stored.alert.thing, stored.alert.rule);
    let changes = new_note.map_or(Value::Null, |note| json!({"note": note}));
    writes.push(access.audit_log().action_entry(
        "alert.acknowledged",
        &target,
        &Value::Null,
        &changes,
    )?);
    let is_committed = access.store().commit(writes).await?;
    Ok(Attempt::done_if(is_committed, stored.alert))
}
