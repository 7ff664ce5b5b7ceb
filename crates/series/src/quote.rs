//! Quotes input in messages.

/// A user's text for a message: in backticks, and short whatever was sent.
pub fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 80))
}

pub(crate) fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
