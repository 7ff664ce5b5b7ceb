use axum::Json;
use serde::{Deserialize, Serialize};
use series::{Day, Range, Zone};
use shared::{
    access::{Access, Edit},
    metrics,
};
use store::Error;
use telemetry::digest::Digests;
use utoipa::{IntoParams, ToSchema};
use web::{Auth, Pagination, Path, Query, Result, ThingPath};

#[derive(Serialize, ToSchema)]
#[schema(as = Rebuilt)]
pub struct RebuildReply {
    /// The days that got a block.
    blocks: usize,
    /// Not null if time ran out: repeat the request with this as `cursor`.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RebuildParams {
    /// The zone of other tools' sort keys that name none.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    key_zone: Option<Zone>,
}

/// A rebuild first reads through the rows' keys, and then packs the days.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stage {
    Days(Day),
    Keys { after: Option<String> },
}

/// Derive a thing's day blocks and latest values anew from its rows. For editors.
///
/// This is for rows that the worker has not seen: those older than the stream, or from a gap in it. It also
/// finds the rows that other tools keep under keys of their own.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics/rebuild",
    params(ThingPath, RebuildParams, ("cursor" = Option<String>, Query, description = "The `next` of the reply before.")),
    responses((status = 200, description = "How far it got", body = RebuildReply)))]
pub async fn rebuild_thing(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<RebuildParams>,
    pagination: Pagination,
) -> Result<Json<RebuildReply>> {
    if params.key_zone.as_ref().is_some_and(Zone::is_unknown) {
        return Err(Error::invalid("key_zone", "this must be a known time zone").into());
    }
    let left = match pagination
        .decode_cursor()?
        .unwrap_or(Stage::Keys { after: None })
    {
        Stage::Days(day) => Range::ALL.since(day.start()),
        Stage::Keys { after } => {
            match telemetry::foreign::discover_keys(
                &access,
                &path.thing,
                params.key_zone,
                after.as_deref(),
            )
            .await?
            {
                None => Range::ALL,
                after => {
                    return Ok(Json(RebuildReply {
                        blocks: 0,
                        next: Some(pagination.encode_cursor(&Stage::Keys { after })),
                    }));
                }
            }
        }
    };
    let thing_access = metrics::thing_access(&access, &path.thing).await?;
    let packed = telemetry::digest::rebuild(Digests::of(&thing_access), left).await?;
    Ok(Json(RebuildReply {
        blocks: packed.blocks,
        next: packed
            .remaining
            .map(|rest| pagination.encode_cursor(&Stage::Days(Day::of(rest.from)))),
    }))
}
