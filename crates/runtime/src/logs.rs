//! Sets up logging to standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::escape_for_terminal;

/// Writes each event to standard error as one escaped line. An event may quote a device or another
/// server, whose text must not forge log lines or control the terminal.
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

/// Starts logging, as JSON if Lambda asks for that, and otherwise as text.
///
/// `THINGSTEAD_LOG` or `AWS_LAMBDA_LOG_LEVEL` sets the level for Thingstead's own code. Libraries
/// log only warnings and errors, because at more verbose levels they print requests, including
/// tokens.
pub fn init() {
    let level = ["THINGSTEAD_LOG", "AWS_LAMBDA_LOG_LEVEL"]
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok())
        .unwrap_or(LevelFilter::INFO);
    let filter = Targets::new()
        .with_default(LevelFilter::WARN.min(level))
        .with_target("thingstead", level);
    let layer = fmt::layer().with_target(false);
    let registry = tracing_subscriber::registry().with(filter);
    let wants_json = std::env::var("AWS_LAMBDA_LOG_FORMAT")
        .is_ok_and(|format| format.eq_ignore_ascii_case("json"));
    if wants_json {
        let json_layer = layer
            .with_writer(io::stderr)
            .json()
            .flatten_event(true)
            .with_span_list(false);
        registry.with(json_layer).init();
    } else {
        registry.with(layer.with_writer(|| EscapedLines)).init();
    }
}
