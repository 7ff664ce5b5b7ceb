//! Logging to standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::escape_for_terminal;

/// Standard error, with each event escaped and on one line, since its fields may quote a device or another server.
struct EscapedLines;

impl Write for EscapedLines {
    /// `tracing_subscriber` writes a whole event at once.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = escape_for_terminal(text.trim_end_matches('\n')) + "\n";
        io::stderr().write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// JSON lines where Lambda asks for them, text elsewhere. `AWS_LAMBDA_LOG_LEVEL` or `THINGSTEAD_LOG`
/// sets the level of this project's code. Libraries stay at warnings, since below that they print
/// requests, tokens included.
pub fn init() {
    let level = ["THINGSTEAD_LOG", "AWS_LAMBDA_LOG_LEVEL"]
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok());
    let level = level.unwrap_or(LevelFilter::INFO);
    let filter = Targets::new()
        .with_default(LevelFilter::WARN.min(level))
        .with_target("thingstead", level);
    let lines = fmt::layer().with_target(false);
    let registry = tracing_subscriber::registry().with(filter);
    if std::env::var("AWS_LAMBDA_LOG_FORMAT")
        .is_ok_and(|format| format.eq_ignore_ascii_case("json"))
    {
        registry
            .with(
                lines
                    .with_writer(io::stderr)
                    .json()
                    .flatten_event(true)
                    .with_span_list(false),
            )
            .init();
    } else {
        registry.with(lines.with_writer(|| EscapedLines)).init();
    }
}
