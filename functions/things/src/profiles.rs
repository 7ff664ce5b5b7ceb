//! The routes for a domain's profiles.

use axum::{http::StatusCode, response::Response};
use profiles::Profile;
use serde::Serialize;
use shared::access::{Access, Edit, View};
use store::records::etag;
use utoipa::ToSchema;
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, NamePath, PageParams, Pagination, Path, Result,
    put_status, reply_with_etag,
};

/// The profile as it was stored, with any warnings about it.
#[derive(Serialize, ToSchema)]
struct SetProfile {
    #[serde(flatten)]
    profile: Profile,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// List a domain's profiles, by name.
#[utoipa::path(get, path = "/v1/domains/{domain}/profiles", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of profiles", body = List<Profile>)))]
pub async fn list_profiles(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(profiles::list(&access, &pagination.page_request()?).await?))
}

/// Create or replace a profile. For editors.
///
/// The profile applies to all the history of every thing that has its labels. It is refused if its
/// expressions would form a cycle with a thing's other expressions, or exceed a thing's limits.
#[utoipa::path(put, path = "/v1/domains/{domain}/profiles/{name}", params(DomainPath, NamePath), request_body = Profile,
    responses((status = 200, description = "The replaced profile", body = SetProfile), (status = 201, description = "The new profile", body = SetProfile)))]
pub async fn put_profile(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    body.set_path_property("name", &path.name)?;
    // Ignore this read-only property, so that a client can edit a reply and send it back.
    body.object()?.remove("warnings");
    let profile: Profile = body.parse()?;
    let saved = profiles::put(&access, &profile, |tag| if_match.check_optional_tag(tag)).await?;
    let warnings = saved.warnings;
    Ok(reply_with_etag(
        put_status(saved.outcome),
        etag(&profile),
        SetProfile { profile, warnings },
    ))
}

/// Read a profile.
#[utoipa::path(get, path = "/v1/domains/{domain}/profiles/{name}", params(DomainPath, NamePath),
    responses((status = 200, description = "The profile", body = Profile)))]
pub async fn get_profile(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<NamePath>,
) -> Result<Response> {
    let profile = profiles::get(&access, &path.name).await?;
    Ok(reply_with_etag(StatusCode::OK, etag(&profile), profile))
}

/// Delete a profile. Its things keep their own settings and their readings. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/profiles/{name}", params(DomainPath, NamePath),
    responses((status = 204, description = "The profile is deleted")))]
pub async fn delete_profile(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    profiles::delete(&access, &path.name, |tag| if_match.check_optional_tag(tag)).await?;
    Ok(StatusCode::NO_CONTENT)
}
