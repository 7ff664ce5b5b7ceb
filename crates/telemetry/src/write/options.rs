//! The options of a write, and its outcome.

use jiff::Timestamp;
use serde::Deserialize;
use series::InputError;
use store::Name;
use utoipa::ToSchema;

/// What happens to a stored reading of the same thing and time: `merge` keeps its other fields, and
/// `replace` removes them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Mode)]
pub enum WriteMode {
    #[default]
    Merge,
    Replace,
}

/// Whether to refuse a reading that would overwrite a value of an earlier reading in the same
/// request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverwritePolicy {
    #[default]
    Allow,
    /// Refuse the reading if a key such as `sensor` shows that it has another source than the
    /// earlier one.
    RefuseOtherSources,
    RefuseAll,
}

/// How a request's readings are to be written.
#[derive(Debug, Default)]
pub struct WriteOptions {
    /// The thing that the request's path names.
    pub thing: Option<Name>,
    pub mode: WriteMode,
    /// Store the valid readings even if others are refused.
    pub partial: bool,
    /// The time for readings that have none. The default is now.
    pub arrival: Option<Timestamp>,
    pub overwrites: OverwritePolicy,
}

/// What a write stored and refused.
#[derive(Debug)]
pub struct WriteOutcome {
    /// The number of accepted readings, counted before those of one instant are merged.
    pub stored: usize,
    /// One for each refused reading, in the order of the body.
    pub errors: Vec<InputError>,
    pub warnings: Vec<String>,
}
