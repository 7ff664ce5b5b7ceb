//! Rebuild a thing's day blocks and latest values from its rows.

use axum::Json;
use serde::{Deserialize, Serialize};
use series::{Day, Range, Zone};
use shared::{
    access::{Access, Edit},
    metrics,
};
use store::Error;
use telemetry::{digest::Digests, foreign::discover_keys};
use utoipa::{IntoParams, ToSchema};
use web::{Auth, Pagination, Path, Query, Result, ThingPath};

/// The progress of a rebuild.
#[derive(Serialize, ToSchema)]
#[schema(as = Rebuilt)]
pub struct RebuildReply {
    /// The number of days for which this request built a block.
    blocks: usize,
    /// Null when the work is done. If time ran out, repeat the request with this value as `cursor`.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RebuildParams {
    /// The time zone of sort keys that another tool wrote without a zone.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    key_zone: Option<Zone>,
}

/// The cursor of a rebuild. A rebuild first scans the keys of the rows, and then builds the blocks.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stage {
    /// Build the blocks from this day on.
    Days(Day),
    /// Scan the keys that follow `after`.
    Keys { after: Option<String> },
}

/// Rebuild a thing's day blocks and latest values from its rows. For editors.
///
/// Use this for rows that the worker has not seen, because they were written before the table's
/// stream was enabled or during a gap in the stream. A rebuild also finds rows that other tools
/// wrote with a different key format.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics/rebuild",
    params(ThingPath, RebuildParams, ("cursor" = Option<String>, Query, description = "The `next` of the previous reply.")),
    responses((status = 200, description = "The progress of the rebuild", body = RebuildReply)))]
pub async fn rebuild_thing(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<RebuildParams>,
    pagination: Pagination,
) -> Result<Json<RebuildReply>> {
    if params.key_zone.as_ref().is_some_and(Zone::is_unknown) {
        return Err(Error::invalid("key_zone", "this must be a known time zone").into());
    }
    let stage = pagination
        .decode_cursor()?
        .unwrap_or(Stage::Keys { after: None });
    let range = match stage {
        Stage::Days(day) => Range::ALL.since(day.start()),
        Stage::Keys { after } => {
            let stopped_at =
                discover_keys(&access, &path.thing, params.key_zone, after.as_deref()).await?;
            if stopped_at.is_some() {
                let next = pagination.encode_cursor(&Stage::Keys { after: stopped_at });
                return Ok(Json(RebuildReply {
                    blocks: 0,
                    next: Some(next),
                }));
            }
            Range::ALL
        }
    };
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let progress = telemetry::digest::rebuild(Digests::of(&thing_access), range).await?;
    let next_stage = progress
        .remaining
        .map(|range| Stage::Days(Day::of(range.from)));
    Ok(Json(RebuildReply {
        blocks: progress.blocks,
        next: next_stage.map(|stage| pagination.encode_cursor(&stage)),
    }))
}
