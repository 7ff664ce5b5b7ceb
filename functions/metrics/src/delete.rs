use axum::Json;
use serde::Serialize;
use series::Range;
use shared::{
    access::{Access, Edit},
    metrics,
};
use store::Error;
use utoipa::ToSchema;
use web::{Auth, Pagination, Path, Query, Result, ThingPath, TimeParams};

#[derive(Serialize, ToSchema)]
#[schema(as = Deleted)]
pub struct DeleteReply {
    deleted: usize,
    /// Not null if time ran out: repeat the request with this as `cursor`.
    #[schema(required)]
    next: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Delete a thing's readings in a range. For editors; `from` and `to` are required.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/metrics",
    params(ThingPath, TimeParams, ("cursor" = Option<String>, Query, description = "The `next` of the reply before.")),
    responses((status = 200, description = "How many readings are gone", body = DeleteReply)))]
pub async fn delete_thing_range(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<TimeParams>,
    pagination: Pagination,
) -> Result<Json<DeleteReply>> {
    if let Some((name, _)) = [("from", &params.from), ("to", &params.to)]
        .iter()
        .find(|(_, bound)| bound.is_none())
    {
        return Err(Error::invalid(name, "a delete needs both `from` and `to`").into());
    }
    let range = pagination.decode_cursor::<Range>()?.map_or_else(
        || params.range(&access),
        |rest| Ok(rest.intersection(Range::ALL)),
    )?;
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    telemetry::log_deletion(&access, &path.thing, range).await?;
    let telemetry::Deleted { count, ending } = telemetry::delete(&thing_access, range).await?;
    Ok(Json(DeleteReply {
        deleted: count,
        next: ending.next.map(|rest| pagination.encode_cursor(&rest)),
        warnings: ending.warnings,
    }))
}
