//! Change many things in one request.

use axum::Json;
use profiles::CombinationCheck;
use serde::Deserialize;
use series::{InputError, quote};
use shared::{
    access::{Access, EditThing},
    models::Thing,
};
use store::{Error, Name, Stored};
use utoipa::IntoParams;
use web::{Auth, DomainPath, IfMatch, JsonBody, List, Query, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BulkEditParams {
    /// Check the patches and reply with the things as they would be, but change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Change up to 500 things with an array of JSON merge patches. For editors.
///
/// Each patch names its thing in `thing`. Every patch is checked before any is applied. They are
/// then applied in order, each as a change of its own. If the request stops part of the way, the
/// reply's `detail` says at which index, and sending the request again is safe.
#[utoipa::path(patch, path = "/v1/domains/{domain}/things", params(DomainPath, BulkEditParams), request_body = Vec<Object>,
    responses((status = 200, description = "The things, in the order of the patches", body = List<Thing>)))]
pub async fn update_things(
    Auth(access): Auth<Access<EditThing>>,
    Query(params): Query<BulkEditParams>,
    if_match: IfMatch,
    body: JsonBody,
) -> Result<Json<List<Stored<Thing>>>> {
    // The list of things has no `ETag`, so no `If-Match` can hold.
    if_match.check_optional_tag(None)?;
    if !body.is_array() {
        return Err(invalid("this must be an array of patches, each with `thing`").into());
    }
    let combinations = CombinationCheck::load(&access).await?;
    let changes = body.parse_one_or_many(bulk::MAX_THINGS, |mut patch| {
        let thing = take_name(&mut patch)?;
        let change = web::merge_patch(patch, IfMatch::default(), access.can_see_extra())?;
        Ok((thing, combinations.clone().guard(change)))
    })?;
    let checked = bulk::check(&access, changes).await?;
    let items = if params.dry_run {
        checked.into_iter().map(|checked| checked.new).collect()
    } else {
        bulk::apply(&access, checked).await?
    };
    Ok(Json(List {
        items,
        next: None,
        warnings: Vec::new(),
    }))
}

/// Removes and returns the patch's `thing`.
fn take_name(patch: &mut JsonBody) -> Result<Name, Error> {
    if let Some(name) = patch.take("thing")? {
        return Ok(name);
    }
    let properties = Vec::from_iter(patch.object()?.keys().map(|name| quote(name)));
    Err(invalid(&format!(
        "this patch needs `thing`, the name of the thing to change; it has only [{}]",
        properties.join(", ")
    )))
}

fn invalid(detail: &str) -> Error {
    Error::Invalid(vec![InputError::new(detail)])
}
