//! The direction in which rows are read.

use serde::Deserialize;
use series::Reading;

/// `asc` is oldest first, and `desc` is newest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Asc,
    Desc,
}

impl Order {
    /// Whether a read in this order that has reached the nanosecond `reached` has passed the reading.
    pub(super) fn has_passed(self, reached: i128, reading: &Reading) -> bool {
        (reading.at.as_nanosecond() < reached) == (self == Self::Asc)
    }
}
