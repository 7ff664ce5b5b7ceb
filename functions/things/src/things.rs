//! List, read, change and delete things. Creating things is in [`crate::create`].

use axum::{http::StatusCode, response::Response};
use profiles::CombinationCheck;
use serde::Deserialize;
use shared::{
    access::{Access, Edit, EditThing, View},
    models::{Label, Thing},
    things,
};
use store::Name;
use telemetry::ThingSearch;
use utoipa::IntoParams;
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, PageParams, Pagination, Path, Query, Result,
    ThingPath, WithEtag,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListFilter {
    /// Only things whose name starts with this text.
    prefix: Option<Name>,
    /// Only things with this label, written as `key:value`. Repeat it to require several labels.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    label: Vec<Label>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SearchParams {
    /// Only things that have this text in their name, their display name, an alias, or a label's
    /// key or value. Upper and lower case are the same.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    pub search: ThingSearch,
}

/// List a domain's things, ordered by name.
#[utoipa::path(get, path = "/v1/domains/{domain}/things", params(DomainPath, ListFilter, SearchParams, PageParams),
    responses((status = 200, description = "A page of things", body = List<Thing>)))]
pub async fn list_things(
    Auth(access): Auth<Access<View>>,
    Query(filter): Query<ListFilter>,
    Query(SearchParams { search }): Query<SearchParams>,
    pagination: Pagination,
) -> Result<Response> {
    let request = pagination.page_request()?;
    let is_match = |thing: &Thing| {
        filter.label.iter().all(|label| label.matches(thing)) && search.matches(thing)
    };
    let page = things::list(&access, filter.prefix.as_ref(), is_match, &request).await?;
    Ok(pagination.reply(page.with_extra_shown(access.can_see_extra())))
}

/// Read a thing.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath),
    responses((status = 200, description = "The thing", body = Thing)))]
pub async fn get_thing(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<ThingPath>,
) -> Result<WithEtag<Thing>> {
    let thing = things::get(&access, &path.thing).await?;
    Ok(WithEtag::ok(thing.with_extra_shown(access.can_see_extra())))
}

/// Change a thing with a JSON merge patch. For editors.
///
/// An admin can remove an entry of `extra` by setting the entry to null. An editor with a scope
/// cannot change `labels`, `aliases` or `retention`, nor corrections outside the scope's times.
#[utoipa::path(patch, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath), request_body = Object,
    responses((status = 200, description = "The changed thing", body = Thing)))]
pub async fn update_thing(
    Auth(access): Auth<Access<EditThing>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
    body: JsonBody,
) -> Result<WithEtag<Thing>> {
    let change = web::merge_patch(body, if_match, access.can_see_extra())?;
    let change = CombinationCheck::load(&access).await?.guard(change);
    let thing = things::update(&access, &path.thing, change).await?;
    Ok(WithEtag::ok(thing.with_extra_shown(access.can_see_extra())))
}

/// Delete a thing with its readings and keys. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}", params(ThingPath),
    responses((status = 202, description = "Deleted. The name can be used again once the worker has removed the data")))]
pub async fn delete_thing(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    things::delete(&access, &path.thing, |thing| if_match.check(Some(thing))).await?;
    Ok(StatusCode::ACCEPTED)
}
