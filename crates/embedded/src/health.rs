//! Remembers that the store is damaged, and explains the failures that a retry cannot fix.

use std::sync::{Arc, OnceLock};

use dynoxide::DynoxideError;

/// Damage is recognized by its message, because `dynoxide` passes on SQLite's errors only as text.
const DAMAGE_PATTERNS: [&str; 6] = [
    "disk image is malformed",
    "malformed database schema",
    "malformed JSON",
    "not a database",
    "not a valid database",
    "Bad item JSON",
];
const DISK_FULL_PATTERN: &str = "database or disk is full";

/// Other crates match on the start of this message. The API passes an internal error's message on
/// to its caller only if the message contains "the embedded store".
pub const DAMAGED_MESSAGE: &str = "the embedded store is damaged: parts of store.sqlite cannot be read. The operator must \
    restore a copy of the data folder, or save the intact domains with `thingstead backup` and restore them into a new folder";
const DISK_FULL_MESSAGE: &str =
    "the embedded store's disk is full; the operator must free some space";

pub fn is_damage(cause: &str) -> bool {
    DAMAGE_PATTERNS
        .iter()
        .any(|pattern| cause.contains(pattern))
}

/// Records whether any read has found damage since the store was opened. Clones share the record.
#[derive(Clone, Default)]
pub struct Health(Arc<OnceLock<()>>);

impl Health {
    /// A message that says what is wrong and what to do, or `None` if no damage is known.
    pub fn failure(&self) -> Option<&'static str> {
        self.0.get().map(|()| DAMAGED_MESSAGE)
    }

    /// Marks the store as damaged. Only the first report is logged.
    pub(crate) fn report_damage(&self, cause: &str) {
        if self.0.set(()).is_ok() {
            tracing::error!(cause, "{DAMAGED_MESSAGE}");
        }
    }

    /// The error to return to the caller if `cause` shows damage or a full disk. Damage is also
    /// recorded.
    pub(crate) fn diagnose(&self, cause: &str) -> Option<DynoxideError> {
        let message = if is_damage(cause) {
            self.report_damage(cause);
            DAMAGED_MESSAGE
        } else if cause.contains(DISK_FULL_PATTERN) {
            DISK_FULL_MESSAGE
        } else {
            return None;
        };
        Some(DynoxideError::InternalServerError(message.to_owned()))
    }
}
