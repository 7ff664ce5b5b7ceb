//! The reply to one request of a restore.

use serde::Serialize;
use series::{Flaw, Place};
use store::{Error, Result};
use utoipa::ToSchema;

/// What became of the items of one request.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = RestoreOutcome)]
pub struct Outcome {
    /// One entry for every item that was refused, with its `index`, a `code` and a `detail`. All others are stored.
    #[schema(value_type = Vec<Object>)]
    pub errors: Vec<Flaw>,
}

impl Outcome {
    /// Records that an item was refused. An error that is no fault of the item is passed on.
    pub(crate) fn refuse(&mut self, index: usize, error: Error) -> Result<()> {
        let flaw = match error {
            Error::Invalid(mut flaws) if !flaws.is_empty() => flaws.swap_remove(0),
            Error::TooLarge(detail) => Flaw::new(detail).with_code(series::FlawCode::TooLarge),
            Error::Conflict { detail, .. } => Flaw::new(detail),
            other => return Err(other),
        };
        self.errors.push(flaw.at(Place::Index(index)));
        Ok(())
    }
}
