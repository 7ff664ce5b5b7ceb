//! The errors of the embedded store.

use dynoxide::DynoxideError;

use crate::{health, integrity::Damage};

/// A failure to open, use or serve the embedded store.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the data folder {0} is in use by another thingstead process; stop that process, or choose another folder with --data"
    )]
    InUse(String),
    #[error("cannot use the data folder {0}: {1}")]
    Folder(String, std::io::Error),
    /// A file of the store is missing or unusable.
    #[error("the data folder {0} is incomplete, and was left as it is: {1}")]
    Incomplete(String, Damage),
    /// The content of the store is damaged.
    #[error("{advice} ({0})", advice = health::DAMAGED_MESSAGE)]
    Corrupt(String),
    #[error("the embedded store could not be synced to the disk: {0}")]
    Sync(String),
    #[error("the embedded store failed: {0}")]
    Store(DynoxideError),
    #[error("the embedded store's SQLite database failed: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the embedded store was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error("{0}")]
    Serve(String),
}

impl From<DynoxideError> for Error {
    fn from(error: DynoxideError) -> Self {
        let cause = error.to_string();
        if health::is_damage(&cause) {
            Self::Corrupt(cause)
        } else {
            Self::Store(error)
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let cause = error.to_string();
        if health::is_damage(&cause) {
            Self::Corrupt(cause)
        } else {
            Self::Sqlite(error)
        }
    }
}
