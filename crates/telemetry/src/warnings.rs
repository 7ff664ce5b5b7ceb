//! The words in which a reply owns up to what it left out.

use series::quote;
use shared::metrics::RowWarnings;

use crate::SelectedThings;

pub(crate) fn for_rows(
    RowWarnings {
        unreadable,
        altered,
    }: RowWarnings,
) -> Vec<String> {
    let unreadable = (unreadable > 0).then(|| {
        format!("rows skipped because their `timestamp` is no time such as 2025-08-11T15:00:00Z: {unreadable}")
    });
    let altered = (altered > 0).then(|| {
        format!(
            "rows with bytes, shown as base64, or with an attribute left out because it cannot be a field: {altered}"
        )
    });
    unreadable.into_iter().chain(altered).collect()
}

pub(crate) fn for_selected_things(chosen: &SelectedThings) -> Vec<String> {
    let unknown = chosen.unknown.len();
    let unreadable = chosen.unreadable;
    let unknown = (unknown > 0).then(|| {
        format!(
            "names in `things` that no thing has: {}",
            abbreviated_list(&chosen.unknown)
        )
    });
    let unreadable = (unreadable > 0)
        .then(|| format!("things left out because their keys are not valid names: {unreadable}"));
    unknown.into_iter().chain(unreadable).collect()
}

/// The first few names, and how many more there are.
pub(crate) fn abbreviated_list(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let first =
        Vec::from_iter(names.by_ref().take(10).map(|name| quote(&name.to_string()))).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
