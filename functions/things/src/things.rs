use axum::{http::StatusCode, response::Response};
use serde::Deserialize;
use shared::{
    access::{Access, Edit, View},
    models::{Label, Thing},
    things,
};
use store::Name;
use utoipa::IntoParams;
use web::{Document, DomainPath, IfMatch, List, PageParams, Paging, Path, Proof, Query, Result, Tagged, ThingPath};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only things whose name starts with this.
    prefix: Option<Name>,
    /// `key:value`. Repeated, a thing must have them all.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    label: Vec<Label>,
}

/// List a domain's things, by name.
#[utoipa::path(get, path = "/v1/domains/{domain}/things", params(DomainPath, Filter, PageParams),
    responses((status = 200, description = "A page of things", body = List<Thing>)))]
pub async fn list_things(
    Proof(access): Proof<Access<View>>,
    Query(filter): Query<Filter>,
    paging: Paging,
) -> Result<Response> {
    let page = things::list(&access, filter.prefix.as_ref(), &filter.label, &paging.request()?).await?;
    Ok(paging.reply(page.showing_extra(access.sees_extra())))
}

/// Read a thing.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath),
    responses((status = 200, description = "The thing", body = Thing)))]
pub async fn get_thing(Proof(access): Proof<Access<View>>, Path(path): Path<ThingPath>) -> Result<Tagged<Thing>> {
    Ok(Tagged::ok(things::get(&access, &path.thing).await?.showing_extra(access.sees_extra())))
}

/// Change a thing by a JSON merge patch. For editors.
///
/// An admin can remove an entry of `extra` by setting it to null.
#[utoipa::path(patch, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath), request_body = Object,
    responses((status = 200, description = "The changed thing", body = Thing)))]
pub async fn update_thing(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
    body: Document,
) -> Result<Tagged<Thing>> {
    let change = web::patch(body, if_match, access.sees_extra())?;
    Ok(Tagged::ok(things::update(&access, &path.thing, change).await?.showing_extra(access.sees_extra())))
}

/// Delete a thing with its readings and keys. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath),
    responses((status = 202, description = "Gone; the name is free once the worker has purged it")))]
pub async fn delete_thing(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    things::delete(&access, &path.thing, |thing| if_match.check(Some(thing))).await?;
    Ok(StatusCode::ACCEPTED)
}
