//! The API's error replies.

use std::fmt;

use serde::Deserialize;
use series::InputErrorCode;

/// A reply whose status is not 2xx.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    pub status: u16,
    pub(super) code: String,
    pub detail: String,
    pub errors: Vec<ErrorEntry>,
    /// The `Retry-After` header, in seconds.
    #[serde(skip)]
    pub(super) retry_after: Option<u64>,
}

/// One entry of a reply's `errors`: what is wrong with one item of the request.
#[derive(Debug, Deserialize)]
pub struct ErrorEntry {
    /// The item's line in the request's body, counted from 1.
    pub line: Option<usize>,
    /// The item's position in a JSON array, counted from 0.
    pub index: Option<usize>,
    pub field: Option<String>,
    #[serde(default)]
    pub code: InputErrorCode,
    pub detail: String,
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.detail, self.status)
    }
}

impl std::error::Error for ApiError {}

/// The HTTP status if the error is an [`ApiError`]. Other errors, such as a lost connection, have
/// none.
pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<ApiError>().map(|error| error.status)
}
