//! Keeps a job's progress in its cursor, as JSON.

use serde::{Serialize, de::DeserializeOwned};
use store::{Error, Result};

/// Without a cursor, the job starts from the beginning.
pub(crate) fn load<T: DeserializeOwned + Default>(cursor: &Option<String>) -> Result<T> {
    let saved = cursor.as_deref().map(serde_json::from_str::<T>);
    Ok(saved
        .transpose()
        .map_err(Error::storage)?
        .unwrap_or_default())
}

pub(crate) fn save(cursor: &mut Option<String>, progress: &impl Serialize) -> Result<()> {
    *cursor = Some(serde_json::to_string(progress).map_err(Error::storage)?);
    Ok(())
}
