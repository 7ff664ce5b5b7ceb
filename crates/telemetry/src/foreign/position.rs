//! Cursors for paging through the rows of a thing's partitions.

/// DynamoDB's limit on the size of a sort key.
pub(super) const MAX_SORT_KEY_BYTES: usize = 1_024;

/// The partition's index, which has one digit, followed by a sort key.
pub(super) fn encode_position(partition: usize, sort: &str) -> String {
    format!("{partition}{sort}")
}

/// The partition's index, and the sort key to continue after. A missing or invalid part means the
/// start.
pub(super) fn decode_position(position: Option<&str>) -> (usize, Option<&str>) {
    let (index, sort) = position
        .and_then(|position| position.split_at_checked(1))
        .unwrap_or_default();
    (
        index.parse().unwrap_or(0),
        Some(sort).filter(|sort| (1..=MAX_SORT_KEY_BYTES).contains(&sort.len())),
    )
}
