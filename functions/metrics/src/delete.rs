//! Delete a thing's readings in a time range.

use axum::Json;
use serde::{Deserialize, Serialize};
use series::Range;
use shared::{
    access::{Access, Edit},
    metrics,
};
use store::Error;
use telemetry::FieldsToDelete;
use utoipa::{IntoParams, ToSchema};
use web::{Auth, Pagination, Path, Query, Result, ThingPath, TimeParams};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeleteParams {
    /// Delete only this field, and keep the other fields. Can be repeated.
    #[serde(default)]
    field: Vec<String>,
}

/// The result of deleting readings.
#[derive(Serialize, ToSchema)]
#[schema(as = Deleted)]
pub struct DeleteReply {
    /// The number of readings that this request deleted. With `field`, the number of readings from
    /// which it deleted a field.
    deleted: usize,
    /// Null when the work is done. If time ran out, repeat the request with this value as `cursor`.
    #[schema(required)]
    next: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Delete a thing's readings in a time range. For editors.
///
/// Both `from` and `to` are required. With `field`, only those fields are deleted, and a reading is
/// deleted only if it has no other field.
#[utoipa::path(delete, path = "/v1/domains/{domain}/things/{thing}/metrics",
    params(ThingPath, TimeParams, DeleteParams, ("cursor" = Option<String>, Query, description = "The `next` of the previous reply.")),
    responses((status = 200, description = "How many readings were deleted", body = DeleteReply)))]
pub async fn delete_thing_range(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<TimeParams>,
    Query(only): Query<DeleteParams>,
    pagination: Pagination,
) -> Result<Json<DeleteReply>> {
    for (name, bound) in [("from", &params.from), ("to", &params.to)] {
        if bound.is_none() {
            return Err(Error::invalid(name, "a delete needs both `from` and `to`").into());
        }
    }
    let range = match pagination.decode_cursor::<Range>()? {
        Some(remaining) => remaining.intersection(Range::ALL),
        None => params.range(&access)?,
    };
    let fields = FieldsToDelete::new(only.field)?;
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    telemetry::log_deletion(&access, &path.thing, range, fields.as_ref()).await?;
    let telemetry::Deleted { count, ending } =
        telemetry::delete(&thing_access, range, fields.as_ref()).await?;
    Ok(Json(DeleteReply {
        deleted: count,
        next: ending.next.map(|rest| pagination.encode_cursor(&rest)),
        warnings: ending.warnings,
    }))
}
