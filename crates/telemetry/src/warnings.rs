//! The warnings that tell a client what a reply left out.

use series::quote;
use shared::metrics::RowWarnings;

use crate::SelectedThings;

const MAX_LISTED_NAMES: usize = 10;

pub(crate) fn for_rows(counts: RowWarnings) -> Vec<String> {
    let RowWarnings {
        unreadable,
        altered,
        is_incomplete,
    } = counts;
    let mut messages = Vec::new();
    if is_incomplete {
        messages.push("the readings of a renamed, moved or absorbed thing are still being copied, so some may be missing".into());
    }
    if unreadable > 0 {
        messages.push(format!(
            "rows skipped because their `timestamp` is not a time such as 2025-08-11T15:00:00Z: {unreadable}"
        ));
    }
    if altered > 0 {
        messages.push(format!(
            "rows in which bytes are shown as base64, or an attribute that cannot be a field is left out: {altered}"
        ));
    }
    messages
}

impl SelectedThings {
    /// Says which things the selection left out.
    pub fn warnings(&self) -> Vec<String> {
        for_selected_things(self)
    }
}

pub(crate) fn for_selected_things(selected: &SelectedThings) -> Vec<String> {
    let mut messages = Vec::new();
    if !selected.unknown.is_empty() {
        let names = abbreviated_list(&selected.unknown);
        messages.push(format!("names in `things` that no thing has: {names}"));
    }
    if selected.unreadable > 0 {
        messages.push(format!(
            "things left out because their keys are not valid names: {}",
            selected.unreadable
        ));
    }
    messages
}

/// Quotes the first few names, and says how many more there are.
pub fn abbreviated_list(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let first = Vec::from_iter(
        names
            .by_ref()
            .take(MAX_LISTED_NAMES)
            .map(|name| quote(&name.to_string())),
    )
    .join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
