//! The reply to one request of a restore.

use serde::Serialize;
use series::{InputError, InputErrorCode, InputLocation};
use store::{Error, Result};
use utoipa::ToSchema;

/// The result of restoring a batch of items.
#[derive(Default, Serialize, ToSchema)]
pub struct RestoreOutcome {
    /// One entry for each refused item, with its `index`, a `code` and a `detail`. All other items
    /// are stored.
    #[schema(value_type = Vec<Object>)]
    pub errors: Vec<InputError>,
}

impl RestoreOutcome {
    /// Records that an item was refused. An error that the item did not cause, such as an outage,
    /// is returned instead.
    pub(crate) fn record_refusal(&mut self, index: usize, error: Error) -> Result<()> {
        let refusal = match error {
            Error::Invalid(mut errors) if !errors.is_empty() => errors.swap_remove(0),
            Error::TooLarge(detail) => InputError::new(detail).with_code(InputErrorCode::TooLarge),
            Error::Conflict { detail, .. } => InputError::new(detail),
            other => return Err(other),
        };
        self.errors.push(refusal.at(InputLocation::Index(index)));
        Ok(())
    }
}
