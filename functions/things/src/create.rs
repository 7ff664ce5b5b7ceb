//! Create one thing, or many things in one request.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use profiles::CombinationCheck;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit},
    models::{Secret, Thing},
    things,
};
use store::Stored;
use utoipa::{IntoParams, ToSchema};
use web::{Auth, DomainPath, JsonBody, List, Query, Result};

const MAX_THINGS: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CreateParams {
    /// Also issue a key for each thing, and return the key as the thing's `token`.
    #[serde(default)]
    keys: bool,
}

/// One created thing in the reply. `CreatedThing` describes this type in the API reference.
#[derive(Serialize)]
struct ThingWithKey<'a> {
    #[serde(flatten)]
    thing: &'a Stored<Thing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<&'a str>,
}

web::schema_with!(CreatedThing = Thing + "token": "With `keys=true`: the thing's key. It is shown only in this reply.");

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the request")]
enum NewThings {
    One(Box<Thing>),
    Many(Vec<Thing>),
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the reply")]
enum CreatedThings {
    One(CreatedThing),
    Many {
        items: Vec<CreatedThing>,
        next: Option<String>,
    },
}

/// Create a thing, or up to 1,000 things from an array. For editors.
///
/// Every thing is checked before any is created. If the body is an array, the reply is a list.
#[utoipa::path(post, path = "/v1/domains/{domain}/things", params(DomainPath, CreateParams), request_body = NewThings,
    responses((status = 201, description = "The new thing, or a list of the new things", body = CreatedThings)))]
pub async fn create_things(
    Auth(access): Auth<Access<Edit>>,
    Query(params): Query<CreateParams>,
    body: JsonBody,
) -> Result<Response> {
    let is_array = body.is_array();
    let new_things = body.parse_one_or_many(MAX_THINGS, |mut item| {
        item.set_path_property("domain", access.domain_name())?;
        item.parse()
    })?;
    let combinations = CombinationCheck::load(&access).await?;
    for thing in &new_things {
        combinations.check(None, thing)?;
    }
    let created = things::create(&access, new_things, params.keys).await?;
    let items: Vec<_> = created
        .iter()
        .map(|(thing, key)| ThingWithKey {
            thing,
            token: key.as_ref().map(Secret::reveal),
        })
        .collect();

    if !is_array && let [item] = items.as_slice() {
        let headers = [(header::ETAG, item.thing.etag())];
        return Ok((StatusCode::CREATED, headers, Json(item)).into_response());
    }
    let list = List {
        items,
        next: None,
        warnings: Vec::new(),
    };
    Ok((StatusCode::CREATED, Json(list)).into_response())
}
