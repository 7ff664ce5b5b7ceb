//! Sends a long list of things to the API in batches.

use anyhow::{Context, Result, anyhow};
use runtime::escape_for_terminal;
use serde_json::Value;

use crate::client::{ApiError, Client};

const MAX_REQUEST_BYTES: usize = 900_000;

/// One element of a request's body, after its place in the input, which error messages name.
pub type Placed = (String, Value);

/// An operation that takes a list and replies with a list.
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub max_items: usize,
}

/// Sends `items` in order, and adds the items of each reply to `replies`. It stops at the first
/// batch that fails. The server checks a whole batch before it writes any of it.
pub fn send(
    client: &Client,
    request: &Request,
    items: &[Placed],
    replies: &mut Vec<Value>,
) -> Result<()> {
    let mut remaining = items;
    while !remaining.is_empty() {
        let (batch, rest) = remaining.split_at(batch_length(remaining, request.max_items));
        let body = batch.iter().map(|(_, item)| item.clone()).collect();
        let mut reply = client
            .call(request.method, &request.path, &body)
            .map_err(|error| locate_faults(error, batch))?;
        let reply_items = reply["items"].as_array_mut();
        replies.append(reply_items.context("the reply is not a list")?);
        remaining = rest;
    }
    Ok(())
}

/// How many of the first items fit into one request. This is at least one.
fn batch_length(items: &[Placed], max_items: usize) -> usize {
    let sizes = items.iter().take(max_items).scan(0, |bytes, (_, item)| {
        *bytes += item.to_string().len();
        Some(*bytes)
    });
    let fitting = sizes.take_while(|bytes| *bytes < MAX_REQUEST_BYTES);
    fitting.count().max(1)
}

/// Replaces the server's refusal of `batch` with a list that says where in the input each problem is.
fn locate_faults(error: anyhow::Error, batch: &[Placed]) -> anyhow::Error {
    let problems = error
        .downcast_ref::<ApiError>()
        .into_iter()
        .flat_map(|refusal| &refusal.errors)
        .take(10);
    let lines: Vec<String> = problems
        .filter_map(|problem| {
            let (place, _) = batch.get(problem.index?)?;
            let field = problem
                .field
                .as_deref()
                .map_or_else(String::new, |field| format!(", `{field}`"));
            Some(escape_for_terminal(&format!(
                "{place}{field}: {}",
                problem.detail
            )))
        })
        .collect();
    if lines.is_empty() {
        error
    } else {
        anyhow!(lines.join("\n"))
    }
}
