//! Rewrites a Query or a Scan so that it reads no more than one page. The reply stays the same.
//!
//! This avoids two costs. `dynoxide` loads `Limit` rows, or all rows, before it cuts the page at 1
//! MB. And if a query has both a range and an `ExclusiveStartKey`, SQLite reads from the start of
//! the range.

mod key_condition;
mod read;
mod start_key;

use serde_json::Value;

use self::{read::PageRequest, start_key::StartKey};
use crate::engine::Engine;

/// Returns the rewritten request body, or `None` to use `body` as it is. Requests of an unusual
/// form are not rewritten. Neither are invalid requests, which `dynoxide` then refuses.
pub fn narrow(engine: &Engine, operation: &str, body: &[u8]) -> Option<Vec<u8>> {
    if !["Query", "Scan"].contains(&operation) {
        return None;
    }
    let request: Value = serde_json::from_slice(body).ok()?;
    let table = request["TableName"].as_str()?;
    let index = request["IndexName"].as_str();
    let start = match &request["ExclusiveStartKey"] {
        Value::Null => None,
        key => {
            let metadata = engine.database.get_table_metadata(table).ok()??;
            Some(StartKey::parse(key, &metadata, index)?)
        }
    };
    let storage = engine.storage();
    let page = PageRequest {
        storage: &storage,
        request: &request,
        table,
        index,
        start,
    };
    let changes = if operation == "Query" {
        page.query_changes()?
    } else {
        page.scan_changes()?
    };
    if changes.is_empty() {
        return None;
    }
    let mut narrowed = request;
    for (name, value) in changes {
        narrowed[name] = value;
    }
    serde_json::to_vec(&narrowed).ok()
}
