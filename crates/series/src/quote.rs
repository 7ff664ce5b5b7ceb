//! Quotes input in messages.

/// A user's text for a message: in backticks, and short whatever was sent.
pub fn quote(text: &str) -> String {
    format!("`{}`", truncate(text, 80))
}

pub(crate) fn truncate(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
