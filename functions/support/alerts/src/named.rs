//! The path parameter and the replies that the routes of rules and channels share.

use alerting::PutOutcome;
use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::IntoParams;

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
