//! Executes one call of the DynamoDB protocol.

use dynoxide::{DynoxideError, actions::transact_write_items::TransactWriteItemsRequest};
use serde::{Serialize, de::DeserializeOwned};

use crate::{describe, engine::Engine, page};

/// Executes the call and returns the body of its reply. An internal error that shows damage or a
/// full disk is replaced by a message that says what to do.
pub fn dispatch(engine: &Engine, operation: &str, body: &[u8]) -> dynoxide::Result<Vec<u8>> {
    execute(engine, operation, body).map_err(|error| match error.status_code() {
        500 => engine.health.diagnose(&error.to_string()).unwrap_or(error),
        _ => error,
    })
}

fn execute(engine: &Engine, operation: &str, body: &[u8]) -> dynoxide::Result<Vec<u8>> {
    let database = &engine.database;
    let narrowed = page::narrow(engine, operation, body);
    let body = narrowed.as_deref().unwrap_or(body);
    match operation {
        "GetItem" => run(body, |request| database.get_item(request)),
        "PutItem" => run(body, |request| database.put_item(request)),
        "UpdateItem" => run(body, |request| database.update_item(request)),
        "DeleteItem" => run(body, |request| database.delete_item(request)),
        "Query" => run(body, |request| database.query(request)),
        "Scan" => run(body, |request| database.scan(request)),
        "BatchGetItem" => run(body, |request| database.batch_get_item(request)),
        "BatchWriteItem" => run(body, |request| database.batch_write_item(request)),
        "TransactWriteItems" => transact(engine, parse(body)?),
        "CreateTable" => run(body, |request| database.create_table(request)),
        "DescribeTable" => run(body, |request| {
            describe::describe_without_counts(&engine.storage(), request)
        }),
        "UpdateTable" => run(body, |request| database.update_table(request)),
        "DescribeTimeToLive" => run(body, |request| database.describe_time_to_live(request)),
        "UpdateTimeToLive" => run(body, |request| database.update_time_to_live(request)),
        "ListTagsOfResource" => run(body, |request| database.list_tags_of_resource(request)),
        _ => Err(DynoxideError::ValidationException(format!(
            "{operation} is not supported by the embedded store"
        ))),
    }
}

fn transact(engine: &Engine, mut request: TransactWriteItemsRequest) -> dynoxide::Result<Vec<u8>> {
    let token = request.client_request_token.take();
    let commit = || encode(&engine.database.transact_write_items(request)?);
    match token {
        Some(token) => engine.transactions.commit_once(token, commit),
        None => commit(),
    }
}

fn run<I: DeserializeOwned, O: Serialize>(
    body: &[u8],
    action: impl FnOnce(I) -> dynoxide::Result<O>,
) -> dynoxide::Result<Vec<u8>> {
    encode(&action(parse(body)?)?)
}

fn parse<I: DeserializeOwned>(body: &[u8]) -> dynoxide::Result<I> {
    serde_json::from_slice(body)
        .map_err(|error| DynoxideError::SerializationException(error.to_string()))
}

fn encode(output: &impl Serialize) -> dynoxide::Result<Vec<u8>> {
    serde_json::to_vec(output)
        .map_err(|error| DynoxideError::InternalServerError(error.to_string()))
}
