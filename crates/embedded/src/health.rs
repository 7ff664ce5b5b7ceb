//! Remembers that the store's file is damaged, and words the failures that a retry does not cure.

use std::sync::{Arc, OnceLock};

use dynoxide::DynoxideError;

/// `dynoxide` passes SQLite's errors on as text.
const DAMAGE_PATTERNS: [&str; 6] = [
    "disk image is malformed",
    "malformed database schema",
    "malformed JSON",
    "not a database",
    "not a valid database",
    "Bad item JSON",
];
const DISK_FULL_PATTERN: &str = "database or disk is full";

/// Callers of the API get a failure's message only if it names "the embedded store".
pub const DAMAGED_MESSAGE: &str = "the embedded store is damaged: parts of store.sqlite cannot be read. Its operator has to \
    put back a copy of the data folder, or save the intact domains with `thingstead backup` and restore them into a new one";
const DISK_FULL_MESSAGE: &str = "the embedded store's disk is full; its operator has to free some space";

pub fn is_damage(cause: &str) -> bool {
    DAMAGE_PATTERNS.iter().any(|pattern| cause.contains(pattern))
}

/// Whether any read has met damage since the store was opened.
#[derive(Clone, Default)]
pub struct Health(Arc<OnceLock<()>>);

impl Health {
    /// What is wrong and what to do about it, or `None` if all is well.
    pub fn failure(&self) -> Option<&'static str> {
        self.0.get().map(|()| DAMAGED_MESSAGE)
    }

    /// Logs the first damage that is found.
    pub(crate) fn report_damage(&self, cause: &str) {
        if self.0.set(()).is_ok() {
            tracing::error!(cause, "{DAMAGED_MESSAGE}");
        }
    }

    /// The message for a caller, if `cause` is damage or a full disk.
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
