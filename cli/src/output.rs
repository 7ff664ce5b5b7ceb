//! Terminal output: messages, JSON, tables and progress bars.
//!
//! Text can come from a device, a file or a server, so its control characters are escaped before
//! they reach a terminal.

mod table;

use std::io::{self, IsTerminal, Write};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use runtime::escape_for_terminal;
use serde_json::Value;

pub use self::table::{table, table_of};

/// Prints a line on standard output, with control characters escaped. Unlike `println!`, it does
/// not panic if the output is closed, which would end a running server.
macro_rules! say {
    ($($part:tt)*) => {{
        use std::io::Write as _;
        let text = $crate::output::escape_lines(&format!($($part)*));
        writeln!(std::io::stdout(), "{text}").ok();
    }};
}
pub(crate) use say;

/// Like [`escape_for_terminal`], but keeps line breaks.
pub fn escape_lines(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(escape_for_terminal).collect();
    lines.join("\n")
}

/// Prints JSON or CSV: unchanged to a file or a pipe, and escaped to a terminal.
pub fn json(text: String) {
    let text = if io::stdout().is_terminal() {
        escape_lines(&text)
    } else {
        text
    };
    writeln!(io::stdout(), "{text}").ok();
}

/// Prints an error message on standard error.
pub fn error(text: &str) {
    writeln!(io::stderr(), "{}", escape_lines(text)).ok();
}

/// Prints a one-line warning on standard error.
pub fn warning(text: &str) {
    eprintln!("warning: {}", escape_for_terminal(text));
}

/// Formats a JSON value for people: a string without quotes, an object as `key=value` pairs, and
/// null as nothing.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Object(members) => {
            let pairs: Vec<_> = members
                .iter()
                .map(|(key, value)| format!("{key}={}", plain(value)))
                .collect();
            pairs.join(" ")
        }
        other => other.to_string(),
    }
}

/// Formats a count with thousands separators, such as `1,234,567`.
pub fn count(number: impl TryInto<u64>) -> String {
    HumanCount(number.try_into().unwrap_or(u64::MAX)).to_string()
}

/// Formats an amount to the cent, such as `$1,234.50`.
pub fn dollars(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    format!("${}.{:02}", count(cents / 100), cents % 100)
}

/// A progress bar that counts readings, or a plain counter if their total is unknown. It is drawn
/// on standard error, and only if that is a terminal.
pub fn progress(total_readings: Option<usize>) -> ProgressBar {
    let (bar, template) = match total_readings {
        Some(total) => (
            ProgressBar::new(total as u64),
            "{wide_bar} {human_pos} of {human_len} readings, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{human_pos} readings"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_finish(ProgressFinish::AndClear).with_style(style)
}
