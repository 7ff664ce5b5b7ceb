//! Each field's newest value.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use series::{Range, Value};
use shared::{
    Name, Result,
    metrics::{Order, Series},
};
use utoipa::ToSchema;

use crate::{PAGE, Selection, warnings};

/// How far back to look for a field that recent readings lack.
const MOST_READINGS: usize = 10_000;
const MOST_BYTES_READ: usize = 4 << 20;
/// Keeps the reply small even if every character needs escaping.
const MOST_BYTES_KEPT: usize = 500_000;

#[derive(Debug, Serialize, ToSchema)]
pub struct Latest {
    pub thing: Name,
    /// The time of the newest reading, whatever its fields.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_seen: Option<Timestamp>,
    pub fields: BTreeMap<String, Newest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Newest {
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
}

/// Reads backward, within bounds, and warns if those cut it short.
pub async fn latest<N>(series: &Series<N>, selection: &Selection) -> Result<Latest> {
    let mut rows = series.rows(Range::ALL, Order::Desc);
    let (mut fields, mut last_seen, mut oldest) = (BTreeMap::new(), None, None);
    let (mut want, mut count, mut read, mut kept) = (16, 0, 0, 0);
    let cut_short = 'reading: loop {
        let Some(page) = rows.next(want).await? else { break false };
        for reading in page.into_iter().map(|row| row.reading) {
            last_seen.get_or_insert(reading.at);
            (count, read, oldest) = (count + 1, read + reading.stored_size(), Some(reading.at));
            for (name, value) in reading.fields {
                if selection.has(&name) && !fields.contains_key(&name) {
                    kept += name.len() + value.stored_size() + 12;
                    if kept > MOST_BYTES_KEPT {
                        break 'reading true;
                    }
                    fields.insert(name, Newest { value, timestamp: reading.at });
                }
            }
        }
        if selection.is_complete(fields.len()) || rows.is_done() {
            break false;
        }
        if count >= MOST_READINGS || read >= MOST_BYTES_READ || series.time_is_up() {
            break true;
        }
        want = PAGE;
    };
    let mut warnings = warnings::of_rows(rows.oddities);
    if cut_short {
        let since = oldest.unwrap_or(series::time::END);
        warnings
            .push(format!("fields that were last seen at {since} or before may be missing; query that range for them"));
    }
    Ok(Latest { thing: series.thing().thing.clone(), last_seen, fields, warnings })
}
