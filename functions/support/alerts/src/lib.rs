//! The alerts function: rules, channels and the alerts that the worker raises.

mod alerts;
mod channels;
mod rules;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

/// A [`notify::Notifier`] among a request's extensions takes the place of the default one.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(rules::list_rules))
        .routes(routes!(
            rules::put_rule,
            rules::get_rule,
            rules::delete_rule
        ))
        .routes(routes!(channels::list_channels))
        .routes(routes!(
            channels::put_channel,
            channels::get_channel,
            channels::delete_channel
        ))
        .routes(routes!(channels::test_channel))
        .routes(routes!(alerts::list_alerts))
        .routes(routes!(alerts::restore_alert))
        .routes(routes!(alerts::acknowledge_alert))
        .routes(routes!(alerts::list_firing))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct NamePath {
    name: Name,
}

fn status(is_new: bool) -> StatusCode {
    if is_new {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    }
}

fn tagged(is_new: bool, etag: String, body: impl Serialize) -> Response {
    (status(is_new), [(header::ETAG, etag)], Json(body)).into_response()
}
