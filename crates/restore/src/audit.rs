//! Restores a backup's audit log.

use serde::Deserialize;
use series::Range;
use shared::{
    access::{Access, Admin},
    audit_log::{AUDIT, Entry, REFUSALS_KEPT},
};
use store::{
    Error, Result,
    records::{self, HISTORY},
};

use crate::{Outcome, domain::expect_running};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedEntry {
    entry: Entry,
    /// Its place in the backup's log, from the oldest on. It orders the entries of one instant.
    position: u32,
}

/// Harmless to repeat, since an entry's key follows from its time and position.
pub async fn restore_entries(access: &Access<Admin>, entries: &[SavedEntry]) -> Result<Outcome> {
    expect_running(access).await?;
    let mut outcome = Outcome::default();
    let mut writes = Vec::new();
    for (index, SavedEntry { entry, position }) in entries.iter().enumerate() {
        if Range::ALL.contains(entry.timestamp) {
            let sort = format!("{AUDIT}{}-{position:08x}restored", records::stamp(entry.timestamp));
            let keep = if entry.action == "write.refused" { REFUSALS_KEPT } else { HISTORY };
            writes.push(access.shelf().put(&sort, entry, Some(keep))?);
        } else {
            outcome.refuse(index, Error::invalid("timestamp", "no entry can have this time"))?;
        }
    }
    access.store().write_each(writes).await?;
    Ok(outcome)
}
