use axum::{
    Json,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::Value;
use shared::access::{Access, ChangeState, ReadReadings};
use store::{Attributes, Error};
use telemetry::state::{self, State};
use utoipa::ToSchema;
use web::{Auth, IfMatch, JsonBody, Path, Result, ThingPath};

#[derive(Serialize, ToSchema)]
pub struct ThingState {
    #[serde(flatten)]
    state: State,
    /// The part of `desired` that `reported` does not match yet.
    #[schema(value_type = Object)]
    delta: Attributes,
}

fn reply(state: State) -> Response {
    (
        [(header::ETAG, state.etag())],
        Json(ThingState {
            delta: state.delta(),
            state,
        }),
    )
        .into_response()
}

/// Read what is wanted of a thing, and what it has reported. The thing's own key may too.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/state", params(ThingPath),
    responses((status = 200, description = "The state", body = ThingState)))]
pub async fn get_state(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
) -> Result<Response> {
    Ok(reply(state::get(&access, &path.thing).await?))
}

/// Change `desired` or `reported` by a JSON merge patch. For editors; the thing's own key changes `reported`.
#[utoipa::path(patch, path = "/v1/domains/{domain}/things/{thing}/state", params(ThingPath), request_body = Object,
    responses((status = 200, description = "The changed state", body = ThingState)))]
pub async fn update_state(
    Auth(access): Auth<Access<ChangeState>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    let version = body.take::<u64>("version")?;
    let changes = body.object()?;
    // So that a reply can be edited and sent back.
    changes.remove("delta");
    for (name, change) in changes.iter() {
        if !["desired", "reported"].contains(&name.as_str()) {
            return Err(Error::invalid(
                name,
                "unknown property; a state has `desired` and `reported`",
            )
            .into());
        }
        if !change.is_object() && !change.is_null() {
            return Err(Error::invalid(name, "this is an object, or null to empty it").into());
        }
    }
    let change = |state: &mut State| {
        if_match.check_tag(&state.etag())?;
        if version.is_some_and(|version| version != state.version) {
            return Err(Error::PreconditionFailed);
        }
        for (name, part) in [
            ("desired", &mut state.desired),
            ("reported", &mut state.reported),
        ] {
            let mut merged = Value::Object(std::mem::take(part));
            changes
                .get(name)
                .into_iter()
                .for_each(|change| json_patch::merge(&mut merged, change));
            if let Value::Object(merged) = merged {
                *part = merged;
            }
        }
        Ok(())
    };
    Ok(reply(state::update(&access, &path.thing, change).await?))
}
