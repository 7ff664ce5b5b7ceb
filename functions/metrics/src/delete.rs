use axum::Json;
use serde::Serialize;
use series::Range;
use shared::{
    access::{Access, Edit},
    metrics,
};
use store::Error;
use utoipa::ToSchema;
use web::{Paging, Path, Proof, Query, Result, ThingPath, TimeParams};

#[derive(Serialize, ToSchema)]
pub struct Deleted {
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
    responses((status = 200, description = "How many readings are gone", body = Deleted)))]
pub async fn delete_thing_range(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<TimeParams>,
    paging: Paging,
) -> Result<Json<Deleted>> {
    if let Some((name, _)) = [("from", &params.from), ("to", &params.to)].iter().find(|(_, bound)| bound.is_none()) {
        return Err(Error::invalid(name, "a delete needs both `from` and `to`").into());
    }
    let range =
        paging.position::<Range>()?.map_or_else(|| params.range(&access), |rest| Ok(rest.within(Range::ALL)))?;
    let series = metrics::series(&access, &path.thing).await?;
    telemetry::log_deletion(&access, &path.thing, range).await?;
    let telemetry::Deleted { count, ending } = telemetry::delete(&series, range).await?;
    Ok(Json(Deleted { deleted: count, next: ending.next.map(|rest| paging.cursor(&rest)), warnings: ending.warnings }))
}
