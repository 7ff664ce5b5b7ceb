//! Quotes a user's input in error messages.

/// Puts a user's text in backticks, truncated so that a long input cannot make a long message.
pub fn quote(text: &str) -> String {
    format!("`{}`", truncate(text, 80))
}

pub(crate) fn truncate(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
