//! Read the units and field settings that apply to things, after their profiles are merged in.

use axum::{Json, response::Response};
use profiles::ThingFields;
use shared::{
    access::{Access, View},
    things,
};
use telemetry::ThingsParams;
use web::{
    Auth, DomainPath, Format, List, ListWriter, PageParams, Pagination, Path, Query, Result,
    ThingPath,
};

/// Read a thing's effective units and field settings.
///
/// The thing's own setting wins, and then those of its profiles in order of name.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/fields", params(ThingPath),
    responses((status = 200, description = "The effective settings", body = ThingFields)))]
pub async fn get_thing_fields(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<ThingPath>,
) -> Result<Json<ThingFields>> {
    let thing = things::get(&access, &path.thing).await?;
    let profiles = profiles::load_current(&access).await?;
    Ok(Json(ThingFields::new(&thing.value, &profiles)))
}

/// List the effective units and field settings of many things, ordered by thing name.
#[utoipa::path(get, path = "/v1/domains/{domain}/fields", params(DomainPath, ThingsParams, PageParams),
    responses((status = 200, description = "A page of things, including things that have no settings", body = List<ThingFields>)))]
pub async fn list_thing_fields(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    pagination: Pagination,
) -> Result<Response> {
    let request = pagination.page_request()?;
    let selected = telemetry::select_things(&access, &things.into_filter()?, &request).await?;
    let profiles = profiles::load_current(&access).await?;
    let mut writer = ListWriter::new(Format::Json);
    let last_written = selected
        .things
        .iter()
        .map(|readings| readings.thing())
        .take_while(|thing| writer.push(&ThingFields::new(thing, &profiles)))
        .last();
    let next = match last_written {
        Some(thing) if writer.is_full => Some(thing.thing.to_string()),
        _ => selected.next.clone(),
    };
    Ok(writer.finish(&pagination, next.as_ref(), &selected.warnings()))
}
