//! The reply to one request of a restore.

use serde::Serialize;
use series::{InputError, InputLocation};
use store::{Error, Result};
use utoipa::ToSchema;

/// What became of the items of one request.
#[derive(Default, Serialize, ToSchema)]
pub struct RestoreOutcome {
    /// One entry for every item that was refused, with its `index`, a `code` and a `detail`. All others are stored.
    #[schema(value_type = Vec<Object>)]
    pub errors: Vec<InputError>,
}

impl RestoreOutcome {
    /// Records that an item was refused. An error that is no fault of the item is passed on.
    pub(crate) fn record_refusal(&mut self, index: usize, error: Error) -> Result<()> {
        let flaw = match error {
            Error::Invalid(mut flaws) if !flaws.is_empty() => flaws.swap_remove(0),
            Error::TooLarge(detail) => {
                InputError::new(detail).with_code(series::InputErrorCode::TooLarge)
            }
            Error::Conflict { detail, .. } => InputError::new(detail),
            other => return Err(other),
        };
        self.errors.push(flaw.at(InputLocation::Index(index)));
        Ok(())
    }
}
