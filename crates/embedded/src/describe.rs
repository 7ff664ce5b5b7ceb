//! `DescribeTable` without `ItemCount` and `TableSizeBytes`, for which `dynoxide` reads every row.

use dynoxide::{
    DynoxideError,
    actions::{
        describe_table::{self, DescribeTableRequest, DescribeTableResponse},
        vector_lifecycle::VectorIndexLifecycle,
    },
    storage::Storage,
};
use futures_util::FutureExt;
use rusqlite::{OptionalExtension, params_from_iter, types::Value};

use crate::engine::quote_identifier;

const MAX_COUNTED_ITEMS: usize = 10_000;
const MAX_COUNTED_BYTES: usize = 16 << 20;

/// Copies the table's settings, but not its SQLite table of items, into an in-memory store and
/// describes that copy. `dynoxide` omits the counts when it cannot read the items.
pub fn describe_without_counts(
    storage: &Storage,
    request: DescribeTableRequest,
) -> dynoxide::Result<DescribeTableResponse> {
    let mut select = storage
        .conn()
        .prepare_cached("SELECT * FROM _tables WHERE table_name = ?1")?;
    let columns = select.column_count();
    let settings: Option<Vec<Value>> = select
        .query_row([&request.table_name], |row| {
            (0..columns).map(|column| row.get(column)).collect()
        })
        .optional()?;
    let copy = Storage::memory()?;
    if let Some(settings) = settings {
        let insert = format!(
            "INSERT INTO _tables VALUES ({})",
            vec!["?"; columns].join(", ")
        );
        copy.conn().execute(&insert, params_from_iter(settings))?;
    }
    // With SQLite as the backend, `dynoxide`'s futures complete on the first poll.
    let described =
        describe_table::execute(&copy, request, &VectorIndexLifecycle::new()).now_or_never();
    described.unwrap_or_else(|| {
        Err(DynoxideError::InternalServerError(
            "DescribeTable did not finish".into(),
        ))
    })
}

/// Whether counting the table's items would delay other calls noticeably.
pub fn is_too_large_to_count(storage: &Storage, table: &str) -> rusqlite::Result<bool> {
    let sizes = format!(
        "SELECT octet_length(item_json) AS size FROM {} LIMIT {MAX_COUNTED_ITEMS} + 1",
        quote_identifier(table)
    );
    let sql = format!(
        "SELECT count(*) > {MAX_COUNTED_ITEMS} OR total(size) > {MAX_COUNTED_BYTES} FROM ({sizes})"
    );
    storage.conn().query_row(&sql, [], |row| row.get(0))
}
