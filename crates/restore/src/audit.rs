//! Restores a backup's audit log.

use serde::Deserialize;
use series::Range;
use shared::{
    access::{Access, Admin},
    audit_log::{AUDIT, AuditEntry, REFUSAL_TTL},
};
use store::{
    Error, Result,
    records::{self, HISTORY_TTL},
};

use crate::{RestoreOutcome, domain::require_restoring};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedEntry {
    entry: AuditEntry,
    /// Its place in the backup's log, from the oldest on. It orders the entries of one instant.
    position: u32,
}

/// Harmless to repeat, since an entry's key follows from its time and position.
pub async fn restore_entries(
    access: &Access<Admin>,
    entries: &[SavedEntry],
) -> Result<RestoreOutcome> {
    require_restoring(access).await?;
    let mut outcome = RestoreOutcome::default();
    let mut writes = Vec::new();
    for (index, SavedEntry { entry, position }) in entries.iter().enumerate() {
        if Range::ALL.contains(entry.timestamp) {
            let sort = format!(
                "{AUDIT}{}-{position:08x}restored",
                records::sortable_time(entry.timestamp)
            );
            let keep = if entry.action == "write.refused" {
                REFUSAL_TTL
            } else {
                HISTORY_TTL
            };
            writes.push(access.records().put(&sort, entry, Some(keep))?);
        } else {
            outcome.record_refusal(
                index,
                Error::invalid("timestamp", "no entry can have this time"),
            )?;
        }
    }
    access.store().write_each(writes).await?;
    Ok(outcome)
}
