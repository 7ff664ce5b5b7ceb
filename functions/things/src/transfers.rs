//! Absorb, rename and move things, and follow the progress of these transfers.

use axum::{Json, http::StatusCode};
use serde::Deserialize;
use series::time::parse_bound;
use shared::access::{Access, Admin, Edit};
use store::{Error, Name};
use transfer::{Absorption, Transfer};
use utoipa::ToSchema;
use web::{Auth, JsonBody, OtherDomain, Path, Result, ThingPath};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AbsorbRequest {
    /// The thing whose readings are taken over. It is deleted.
    thing: Name,
    /// Take its readings from this time on, written like the `from` of a query. The default is all.
    from: Option<String>,
    /// Drop its readings before `from`. Without this, such readings refuse the request.
    #[serde(default)]
    discard: bool,
}

/// Take over another thing's readings, as after swapping a sensor. For editors.
///
/// The other thing's name and aliases become aliases of this thing, and its keys are revoked. The
/// request is refused if the two things have different values of a field at the same instant.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/absorb", params(ThingPath),
    request_body = AbsorbRequest,
    responses((status = 202, description = "The transfer, whose job copies the readings", body = Transfer)))]
pub async fn absorb_thing(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    body: JsonBody,
) -> Result<(StatusCode, Json<Transfer>)> {
    let request: AbsorbRequest = body.parse()?;
    let parse = |text: &str| {
        parse_bound(text, access.timezone()?, access.now())
            .map_err(|why| Error::invalid("from", why))
    };
    let absorption = Absorption {
        other: request.thing,
        from: request.from.as_deref().map(parse).transpose()?,
        discard: request.discard,
    };
    let started = transfer::absorb(&access, &path.thing, &absorption).await?;
    Ok((StatusCode::ACCEPTED, Json(started)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RenameRequest {
    /// The new name.
    thing: Name,
}

/// Rename a thing, with its readings, settings, state, keys and alerts. For editors.
///
/// The old name becomes an alias, so the device goes on writing without a change.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/rename", params(ThingPath),
    request_body = RenameRequest,
    responses((status = 202, description = "The transfer, whose job copies the readings", body = Transfer)))]
pub async fn rename_thing(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    body: JsonBody,
) -> Result<(StatusCode, Json<Transfer>)> {
    let RenameRequest { thing } = body.parse()?;
    let started = transfer::rename(&access, &path.thing, &thing).await?;
    Ok((StatusCode::ACCEPTED, Json(started)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MoveRequest {
    /// The domain to move the thing to.
    domain: Name,
    /// The thing's name in that domain. The default is its present name.
    thing: Option<Name>,
}

/// Move a thing to another domain, with its readings, settings and state. For admins of both domains.
///
/// The thing's keys are revoked, and its alerts are deleted.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/move", params(ThingPath),
    request_body = MoveRequest,
    responses((status = 202, description = "The transfer, whose job copies the readings", body = Transfer)))]
pub async fn move_thing(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<ThingPath>,
    other_domain: OtherDomain,
    body: JsonBody,
) -> Result<(StatusCode, Json<Transfer>)> {
    let request: MoveRequest = body.parse()?;
    let destination = other_domain.access(&request.domain).await?;
    let new_name = request.thing.as_ref().unwrap_or(&path.thing);
    let started = transfer::move_to(&access, &path.thing, &destination, new_name).await?;
    Ok((StatusCode::ACCEPTED, Json(started)))
}

/// Read the latest transfer from or to a thing. For editors.
///
/// It can be read under the source's name even after the source is gone. Of a move, the other
/// domain's side is shown only to that domain's editors.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/transfer", params(ThingPath),
    responses((status = 200, description = "The transfer", body = Transfer)))]
pub async fn get_transfer(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    other_domain: OtherDomain,
) -> Result<Json<Transfer>> {
    let mut found = transfer::get(&access, &path.thing).await?;
    if let Some(domain) = found.other_domain(access.domain_name())
        && !other_domain.allows::<Edit>(domain).await?
    {
        found.hide_other_domain(access.domain_name());
    }
    Ok(Json(found))
}
