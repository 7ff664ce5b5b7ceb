//! The description of how a file was read, which users see in summaries and previews.

/// How a file was read.
#[derive(Debug)]
pub struct Report {
    pub format: String,
    pub time: String,
    /// Whether the zone in the options decided any time.
    pub needs_zone: bool,
    /// Whether some rows have a date and no time of day.
    pub has_bare_dates: bool,
    /// Whether each row is one value.
    pub has_keys: bool,
    /// What was left out, or decided on little evidence.
    pub notes: Vec<String>,
}
