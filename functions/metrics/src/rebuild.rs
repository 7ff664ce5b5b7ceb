use axum::Json;
use serde::Serialize;
use series::{Day, Range};
use shared::access::{Access, Edit};
use utoipa::ToSchema;
use web::{Paging, Path, Proof, Result, ThingPath};

#[derive(Serialize, ToSchema)]
pub struct Rebuilt {
    /// The days that got a block.
    blocks: usize,
    /// Not null if time ran out: repeat the request with this as `cursor`.
    #[schema(required)]
    next: Option<String>,
}

/// Derive a thing's day blocks and latest values anew from its rows. For editors.
///
/// This is for rows that the worker has not seen: those older than the stream, or from a gap in it.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics/rebuild",
    params(ThingPath, ("cursor" = Option<String>, Query, description = "The `next` of the reply before.")),
    responses((status = 200, description = "How far it got", body = Rebuilt)))]
pub async fn rebuild_thing(
    Proof(access): Proof<Access<Edit>>,
    Path(path): Path<ThingPath>,
    paging: Paging,
) -> Result<Json<Rebuilt>> {
    let (series, from) = (access.series(&path.thing).await?, paging.position()?);
    let left = from.map_or(Range::ALL, |day: Day| Range::ALL.since(day.start()));
    let packed = telemetry::digest::rebuild(series.digests(), left).await?;
    Ok(Json(Rebuilt { blocks: packed.blocks, next: packed.rest.map(|rest| paging.cursor(&Day::of(rest.from))) }))
}
