//! Restores things with their states.

use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use series::{InputError, InputErrorCode};
use shared::{
    access::{Access, ChangeState},
    jobs,
    metrics::layout,
    models::Thing,
    tasks::RestampThing,
    things,
};
use store::{
    Attributes, Backoff, Error, Name, Result, Stored,
    entity::{self, ID},
    text,
};
use telemetry::{
    pause,
    state::{self, State},
};

use crate::{RestoreOutcome, domain::require_restoring, entities};

/// On a thing that a restore has written, so that a resumed restore leaves it as it is.
const RESTORED: &str = "$restored";
const IN_FLIGHT: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedThing {
    thing: Box<RawValue>,
    state: Option<SavedState>,
    /// The time of its newest reading in the backup.
    newest: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedState {
    desired: Attributes,
    reported: Attributes,
}

/// Harmless to repeat.
pub async fn restore_things(
    access: &Access<ChangeState>,
    things: &[SavedThing],
) -> Result<RestoreOutcome> {
    require_restoring(access).await?;
    let work: Vec<_> = things
        .iter()
        .map(|saved| Box::pin(restore_thing(access, saved)))
        .collect();
    let results: Vec<_> = stream::iter(work).buffered(IN_FLIGHT).collect().await;
    let mut outcome = RestoreOutcome::default();
    for (index, result) in results.into_iter().enumerate() {
        result.or_else(|error| outcome.record_refusal(index, error))?;
    }
    Ok(outcome)
}

async fn restore_thing(access: &Access<ChangeState>, saved: &SavedThing) -> Result<()> {
    if access.is_budget_spent() {
        return Err(Error::Unavailable(
            "the request ran out of time; send fewer things at once".into(),
        ));
    }
    let fixed = [
        ("domain", json!(access.domain_name())),
        ("confirm_retention", json!(true)),
    ];
    let thing = entities::rebuild(&saved.thing, &fixed, |thing| {
        things::new_stored(access, thing)
    })?;
    let name = thing.value.thing.clone();
    layout::require_unclaimed_partitions(access.store(), access.domain_name(), vec![name.clone()])
        .await?;
    let restored_through = saved.newest.unwrap_or(Timestamp::MIN).max(access.now());
    put(
        access,
        thing.with_attribute(RESTORED, AttributeValue::Bool(true)),
        restored_through,
    )
    .await?;
    match &saved.state {
        Some(state) => put_state(access, &name, state).await,
        None => Ok(()),
    }
}

async fn put(
    access: &Access<ChangeState>,
    thing: Stored<Thing>,
    restored_through: Timestamp,
) -> Result<()> {
    let store = access.store();
    let mut backoff = Backoff::default();
    let mut writes =
        vec![pause::pause_thing(thing.clone(), restored_through).conditional_put(None)];
    while !store.commit(writes).await? {
        writes = match entity::find::<Thing>(store, &thing.key()).await? {
            Some(old) if !old.is_live() => {
                let flaw = InputError::for_field("thing", old.conflict_error(&old.value.thing));
                return Err(Error::Invalid(vec![
                    flaw.with_code(InputErrorCode::BeingDeleted),
                ]));
            }
            Some(old) if old.item.contains_key(RESTORED) => return Ok(()),
            // A reading has created the thing since the restore began. It has reported, so it is not paused.
            Some(old) => {
                let restamp = RestampThing {
                    domain: access.domain_name().clone(),
                    thing: old.value.thing.clone(),
                };
                let replacement = thing.clone().with_attribute(ID, text(old.id()));
                vec![
                    replacement.conditional_put(Some(&old)),
                    jobs::queue(&restamp, access.now())?,
                ]
            }
            None => vec![pause::pause_thing(thing.clone(), restored_through).conditional_put(None)],
        };
        backoff.wait().await?;
    }
    Ok(())
}

/// A state that the thing has here already is newer than the backup's, and stays.
async fn put_state(access: &Access<ChangeState>, thing: &Name, saved: &SavedState) -> Result<()> {
    let fill = |state: &mut State| {
        if state.version == 0 {
            state.desired = saved.desired.clone();
            state.reported = saved.reported.clone();
        }
        Ok(())
    };
    state::update(access, thing, fill).await.map(drop)
}
