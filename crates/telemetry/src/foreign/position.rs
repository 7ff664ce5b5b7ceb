//! A place among the rows of a thing's partitions, as the text of a cursor.

/// DynamoDB's limit.
pub(super) const MAX_SORT_KEY_BYTES: usize = 1_024;

/// A place among the rows of a thing's partitions.
pub(super) fn position(partition: usize, sort: &str) -> String {
    format!("{partition}{sort}")
}

/// The partition's index and the sort key of a [`position`].
pub(super) fn resume_at(position: Option<&str>) -> (usize, Option<&str>) {
    let (index, sort) = position
        .and_then(|position| position.split_at_checked(1))
        .unwrap_or_default();
    (
        index.parse().unwrap_or(0),
        Some(sort).filter(|sort| (1..=MAX_SORT_KEY_BYTES).contains(&sort.len())),
    )
}
