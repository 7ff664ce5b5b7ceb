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

/// An audit entry from a backup.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedEntry {
    entry: AuditEntry,
    /// The entry's position in the backup's log, counted from the oldest entry. It orders entries
    /// that have the same time.
    position: u32,
}

/// Stores the entries. This is idempotent, because an entry's key is derived from its time and its
/// position.
pub async fn restore_entries(
    access: &Access<Admin>,
    entries: &[SavedEntry],
) -> Result<RestoreOutcome> {
    require_restoring(access).await?;
    let mut outcome = RestoreOutcome::default();
    let mut writes = Vec::new();
    for (index, SavedEntry { entry, position }) in entries.iter().enumerate() {
        if !Range::ALL.contains(entry.timestamp) {
            let error = Error::invalid("timestamp", "no entry can have this time");
            outcome.record_refusal(index, error)?;
            continue;
        }
        let time = records::sortable_time(entry.timestamp);
        let sort_key = format!("{AUDIT}{time}-{position:08x}restored");
        let ttl = if entry.action == "write.refused" {
            REFUSAL_TTL
        } else {
            HISTORY_TTL
        };
        writes.push(access.records().put(&sort_key, entry, Some(ttl))?);
    }
    access.store().write_each(writes).await?;
    Ok(outcome)
}
