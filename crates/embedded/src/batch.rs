//! Splits a large `BatchWriteItem` into one call for each item, so that other accounts' calls can
//! run in between. This is safe because a batch is not atomic in DynamoDB either.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A batch up to this size is not split, since it takes only about as long as a disk sync.
const MAX_UNSPLIT_BYTES: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a> {
    #[serde(borrow)]
    request_items: BTreeMap<String, Vec<&'a RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    return_consumed_capacity: Option<String>,
}

/// Has no `UnprocessedItems`, because the embedded store processes every item.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Response {
    consumed_capacity: Vec<serde_json::Value>,
}

/// Returns one request body for each item, or `None` if the call should not be split.
pub fn split(operation: &str, body: &[u8]) -> Option<Vec<Vec<u8>>> {
    if operation != "BatchWriteItem" || body.len() <= MAX_UNSPLIT_BYTES {
        return None;
    }
    let whole: Request<'_> = serde_json::from_slice(body).ok()?;
    let mut parts = Vec::new();
    for (table, items) in &whole.request_items {
        for &item in items {
            let part = Request {
                request_items: BTreeMap::from([(table.clone(), vec![item])]),
                return_consumed_capacity: whole.return_consumed_capacity.clone(),
            };
            parts.push(serde_json::to_vec(&part).ok()?);
        }
    }
    Some(parts)
}

/// Combines the replies to the split calls into the reply to the batch.
pub fn join(replies: &[Vec<u8>]) -> serde_json::Result<Vec<u8>> {
    let mut whole = Response::default();
    for reply in replies {
        whole
            .consumed_capacity
            .extend(serde_json::from_slice::<Response>(reply)?.consumed_capacity);
    }
    serde_json::to_vec(&whole)
}
