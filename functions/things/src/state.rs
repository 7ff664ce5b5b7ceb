//! Read and change a thing's desired and reported state.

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

/// A thing's desired and reported state, and the difference between the two.
#[derive(Serialize, ToSchema)]
pub struct ThingState {
    #[serde(flatten)]
    state: State,
    /// The part of `desired` that `reported` does not match yet.
    #[schema(value_type = Object)]
    delta: Attributes,
}

/// Read a thing's desired and reported state. The thing's own key may read it too.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/state", params(ThingPath),
    responses((status = 200, description = "The state", body = ThingState)))]
pub async fn get_state(
    Auth(access): Auth<Access<ReadReadings>>,
    Path(path): Path<ThingPath>,
) -> Result<Response> {
    let state = state::get(&access, &path.thing).await?;
    Ok(reply(state))
}

/// Change `desired` or `reported` with a JSON merge patch. For editors.
///
/// The thing's own key may change `reported`. If the body has a `version`, the request is refused
/// unless the state still has that version.
#[utoipa::path(patch, path = "/v1/domains/{domain}/things/{thing}/state", params(ThingPath), request_body = Object,
    responses((status = 200, description = "The changed state", body = ThingState)))]
pub async fn update_state(
    Auth(access): Auth<Access<ChangeState>>,
    Path(path): Path<ThingPath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    let expected_version = body.take::<u64>("version")?;
    let patch = body.object()?;
    // Ignore `delta`, so that a client can edit a reply and send it back.
    patch.remove("delta");
    check_patch(patch)?;

    let change = |state: &mut State| {
        if_match.check_tag(&state.etag())?;
        if expected_version.is_some_and(|version| version != state.version) {
            return Err(Error::PreconditionFailed);
        }
        merge_into(&mut state.desired, patch.get("desired"));
        merge_into(&mut state.reported, patch.get("reported"));
        Ok(())
    };
    let state = state::update(&access, &path.thing, change).await?;
    Ok(reply(state))
}

fn check_patch(patch: &Attributes) -> Result<(), Error> {
    for (name, value) in patch {
        if !["desired", "reported"].contains(&name.as_str()) {
            let detail = "unknown property; a state has `desired` and `reported`";
            return Err(Error::invalid(name, detail));
        }
        if !value.is_object() && !value.is_null() {
            return Err(Error::invalid(
                name,
                "this is an object, or null to empty it",
            ));
        }
    }
    Ok(())
}

/// Applies a JSON merge patch to `desired` or `reported`. A null patch empties the object.
fn merge_into(object: &mut Attributes, patch: Option<&Value>) {
    let Some(patch) = patch else { return };
    let mut merged = Value::Object(std::mem::take(object));
    json_patch::merge(&mut merged, patch);
    if let Value::Object(merged) = merged {
        *object = merged;
    }
}

fn reply(state: State) -> Response {
    let headers = [(header::ETAG, state.etag())];
    let delta = state.delta();
    (headers, Json(ThingState { state, delta })).into_response()
}
