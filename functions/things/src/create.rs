use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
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
    /// Issue a key for each thing, and return it as `token`.
    #[serde(default)]
    keys: bool,
}

#[derive(Serialize)]
struct Created<'a> {
    #[serde(flatten)]
    thing: &'a Stored<Thing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<&'a str>,
}

web::schema_with!(CreatedThing = Thing + "token": "With `keys=true`: the thing's key, shown this once.");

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

/// Create a thing, or up to 1,000 from an array. For editors.
///
/// All are checked before any is created. An array is answered with a list.
#[utoipa::path(post, path = "/v1/domains/{domain}/things", params(DomainPath, CreateParams), request_body = NewThings,
    responses((status = 201, description = "What was created", body = CreatedThings)))]
pub async fn create_things(
    Auth(access): Auth<Access<Edit>>,
    Query(params): Query<CreateParams>,
    body: JsonBody,
) -> Result<Response> {
    let is_array = body.is_array();
    let new = body.parse_one_or_many(MAX_THINGS, |mut one| {
        one.set_path_property("domain", access.domain_name())
            .and_then(|()| one.parse())
    })?;
    let created = things::create(&access, new, params.keys).await?;
    let items: Vec<_> = created
        .iter()
        .map(|(thing, key)| Created {
            thing,
            token: key.as_ref().map(Secret::reveal),
        })
        .collect();
    Ok(match items.as_slice() {
        [one] if !is_array => (
            StatusCode::CREATED,
            [(header::ETAG, one.thing.etag())],
            Json(one),
        )
            .into_response(),
        _ => (
            StatusCode::CREATED,
            Json(List {
                items,
                next: None,
                warnings: Vec::new(),
            }),
        )
            .into_response(),
    })
}
