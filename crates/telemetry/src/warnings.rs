//! The words in which a reply owns up to what it left out.

use shared::metrics::Oddities;

pub(crate) fn of_rows(Oddities { unreadable, altered }: Oddities) -> Vec<String> {
    let unreadable = (unreadable > 0).then(|| {
        format!("rows skipped because their `timestamp` is no UTC instant such as 2025-08-11T15:00:00Z: {unreadable}")
    });
    let altered = (altered > 0).then(|| {
        format!(
            "rows with bytes, shown as base64, or with an attribute left out because it cannot be a field: {altered}"
        )
    });
    unreadable.into_iter().chain(altered).collect()
}
