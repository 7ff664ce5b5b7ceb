//! Formats a JSON value as the text of a table cell.

/// How many digits of a number a cell shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Digits {
    /// For stored values, which are shown exactly as they were written.
    All,
    /// For computed values, such as a mean. Very small and very large numbers are not rounded.
    SixDecimals,
}

/// A string loses its quotes, null becomes an empty cell, and other values stay JSON.
pub fn format_cell(json: &str, digits: Digits) -> String {
    if digits == Digits::SixDecimals
        && json.contains('.')
        && let Ok(number) = json.parse::<f64>()
        && (1e-3..1e9).contains(&number.abs())
    {
        return ((number * 1e6).round() / 1e6).to_string();
    }
    if json == "null" {
        return String::new();
    }
    serde_json::from_str::<String>(json).unwrap_or_else(|_| json.to_owned())
}
