//! Works out the changes that limit a Query or a Scan to one page.

use std::ops::Bound::Unbounded;

use dynoxide::{
    storage::{QueryParams, ScanParams, Storage},
    storage_backend::{SqlParam, sql_builders},
};
use rusqlite::params_from_iter;
use serde_json::{Value, json};

use super::{
    key_condition::KeyCondition,
    start_key::{StartKey, to_stored_key},
};

/// DynamoDB's limit on the size of a page.
const MAX_PAGE_BYTES: usize = 1 << 20;
/// An index does not store the sizes of its items. The length of their JSON is used instead, which
/// can be a few times as large.
const MAX_INDEX_PAGE_JSON_BYTES: usize = 4 * MAX_PAGE_BYTES;
/// A `Limit` up to this is left alone, because even items of the largest size then fill only about
/// one page.
const MAX_UNMEASURED_LIMIT: u64 = 3;

/// Properties of the request, with their new values.
pub type Changes = Vec<(&'static str, Value)>;

/// A Query or a Scan.
pub struct PageRequest<'a> {
    pub storage: &'a Storage,
    pub request: &'a Value,
    pub table: &'a str,
    pub index: Option<&'a str>,
    pub start: Option<StartKey>,
}

impl PageRequest<'_> {
    pub fn query_changes(&self) -> Option<Changes> {
        let mut condition = KeyCondition::parse(self.request)?;
        let forward = self.request["ScanIndexForward"] != false;
        let mut changes = self.narrow_to_start_key(&mut condition, forward)?;
        if let Some(limit) = self.query_limit(&condition, forward) {
            changes.push(("Limit", json!(limit)));
        }
        Some(changes)
    }

    /// Removes the bound of `condition` that the start key replaces, and returns the matching
    /// changes to the request. Returns `None` if the start key is outside the condition's range.
    fn narrow_to_start_key(&self, condition: &mut KeyCondition, forward: bool) -> Option<Changes> {
        let Some((start, range)) = self.start.as_ref().zip(condition.sort_range.as_mut()) else {
            return Some(Changes::new());
        };
        let start = start.position.sort.strip_prefix("S:")?.to_owned();
        if !range.contains(&start) {
            return None;
        }
        if forward {
            range.low = Unbounded;
        } else {
            range.high = Unbounded;
        }
        // Rewriting replaces all placeholder values, which a filter may need.
        if !self.request["FilterExpression"].is_null() {
            return Some(Changes::new());
        }
        rewrite_key_condition(condition, &start, forward)
    }

    /// Builds the SQL that `dynoxide` would run for the query, and passes it to
    /// [`Self::lower_limit`].
    fn query_limit(&self, condition: &KeyCondition, forward: bool) -> Option<u64> {
        let mut sql_condition = String::new();
        let mut bounds = Vec::new();
        for (operator, bound) in condition.comparisons() {
            bounds.push(to_stored_key(bound));
            sql_condition += &format!(" AND sk {operator} ?{}", bounds.len() + 1);
        }
        let bounds = Vec::from_iter(bounds.iter().map(String::as_str));
        let start = self.start.as_ref();
        let params = QueryParams {
            sk_condition: Some(&sql_condition),
            sk_params: &bounds,
            forward,
            limit: None,
            exclusive_start_sk: start.map(|start| start.position.sort.as_str()),
            exclusive_start_base_pk: start.map(|start| start.in_table.partition.as_str()),
            exclusive_start_base_sk: start.map(|start| start.in_table.sort.as_str()),
        };
        let partition = to_stored_key(&condition.partition);
        let (sql, values) = match self.index {
            None => sql_builders::query_items(self.table, &partition, &params),
            Some(index) => sql_builders::query_gsi_items(self.table, index, &partition, &params),
        };
        self.lower_limit(&sql, &values)
    }

    pub fn scan_changes(&self) -> Option<Changes> {
        // SQLite sorts the whole table for each page of a parallel scan. Measuring the page first
        // would double that work.
        if !self.request["Segment"].is_null() {
            return None;
        }
        let start = self.start.as_ref();
        let params = ScanParams {
            exclusive_start_pk: start.map(|start| start.position.partition.as_str()),
            exclusive_start_sk: start.map(|start| start.position.sort.as_str()),
            exclusive_start_base_pk: start.map(|start| start.in_table.partition.as_str()),
            exclusive_start_base_sk: start.map(|start| start.in_table.sort.as_str()),
            ..Default::default()
        };
        let (sql, values) = match self.index {
            None => sql_builders::scan_items(self.table, &params),
            Some(index) => sql_builders::scan_gsi_items(self.table, index, &params),
        };
        Some(vec![("Limit", json!(self.lower_limit(&sql, &values)?))])
    }

    /// Counts the rows of `sql` up to and including the first row that does not fit the page.
    /// Returns `None` unless that count is below the request's `Limit`.
    fn lower_limit(&self, sql: &str, values: &[SqlParam]) -> Option<u64> {
        let limit = match &self.request["Limit"] {
            Value::Null => u64::MAX,
            limit => limit
                .as_u64()
                .filter(|limit| *limit > MAX_UNMEASURED_LIMIT)?,
        };
        let (size, max_bytes) = match self.index {
            None => ("item_size", MAX_PAGE_BYTES),
            Some(_) => ("octet_length(item_json)", MAX_INDEX_PAGE_JSON_BYTES),
        };
        let (_, rows) = sql.split_once(" FROM ")?;
        let mut statement = self
            .storage
            .conn()
            .prepare_cached(&format!("SELECT {size} FROM {rows}"))
            .ok()?;
        let mut sizes = statement.query(params_from_iter(values)).ok()?;
        let mut bytes = 0;
        for count in 1..limit {
            bytes += sizes.next().ok()??.get::<_, usize>(0).ok()?;
            if bytes > max_bytes {
                return Some(count);
            }
        }
        None
    }
}

/// Writes the expression for a condition with at most one bound. With no bound, the start key is
/// used as the bound, because DynamoDB refuses a request that leaves the placeholder of the sort
/// key's name unused.
fn rewrite_key_condition(condition: &KeyCondition, start: &str, forward: bool) -> Option<Changes> {
    let from_start = (if forward { ">=" } else { "<=" }, start);
    let (operator, bound) = condition.comparisons().pop().unwrap_or(from_start);
    let sort_name = &condition.sort_range.as_ref()?.name;
    let expression = format!(
        "{} = :partition AND {sort_name} {operator} :bound",
        condition.partition_name
    );
    let values = json!({":partition": {"S": condition.partition}, ":bound": {"S": bound}});
    Some(vec![
        ("KeyConditionExpression", json!(expression)),
        ("ExpressionAttributeValues", values),
    ])
}
