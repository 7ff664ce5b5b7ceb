//! The description of how a file was read, which users see in summaries and previews.

/// A description of how a file was read.
#[derive(Debug)]
pub struct FileReport {
    /// The format, the encoding and the layout, in words.
    pub format: String,
    /// Where the times come from and how they were interpreted, in words.
    pub time: String,
    /// Whether any time depends on the time zone in the options.
    pub needs_zone: bool,
    /// Whether some rows have a date and no time of day.
    pub has_bare_dates: bool,
    /// Whether rows have a [key](crate::row::Row::key), so that several rows with the same time can
    /// belong to one reading.
    pub has_keys: bool,
    /// Sentences for the user about what was left out, or was decided on little evidence.
    pub notes: Vec<String>,
}
