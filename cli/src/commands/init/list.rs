//! Prints the lists of findings, questions and changes.

use runtime::escape_for_terminal;

use crate::say;

/// Entries beyond this number are only counted.
const MAX_LISTED: usize = 200;

/// Prints nothing, not even the title, if there are no entries.
pub fn print_list(title: &str, entries: &[String]) {
    if entries.is_empty() {
        return;
    }
    say!("{title}");
    for entry in entries.iter().take(MAX_LISTED) {
        say!("  - {}", escape_for_terminal(entry));
    }
    if entries.len() > MAX_LISTED {
        say!("  and {} more", entries.len() - MAX_LISTED);
    }
}
