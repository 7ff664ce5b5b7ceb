//! The path parameter and the replies that the routes of rules, channels and profiles share.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use store::{Name, named_record::PutOutcome};
use utoipa::IntoParams;

/// The path parameter of an operation on one named record.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct NamePath {
    pub name: Name,
}

pub fn put_status(outcome: PutOutcome) -> StatusCode {
    match outcome {
        PutOutcome::Created => StatusCode::CREATED,
        PutOutcome::Replaced => StatusCode::OK,
    }
}

pub fn reply_with_etag(status: StatusCode, etag: String, body: impl Serialize) -> Response {
    (status, [(header::ETAG, etag)], Json(body)).into_response()
}
