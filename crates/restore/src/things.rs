//! Restores things with their states.

use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use series::{InputError, InputErrorCode};
use shared::{
    access::{Access, ChangeState},
    aliases, jobs,
    metrics::layout,
    models::Thing,
    tasks::RestampThing,
    things,
};
use store::{
    Attempt, Attributes, Error, Name, Result, Stored, Write, alias_index,
    entity::{self, ID},
    retry_on_conflict, text,
};
use telemetry::{
    pause,
    state::{self, State},
};

use crate::{RestoreOutcome, domain::require_restoring, entities};

/// The attribute that marks a thing as written by a restore. A resumed restore skips such a thing.
const RESTORED: &str = "$restored";
const MAX_CONCURRENT_THINGS: usize = 16;

/// A thing from a backup, with its state.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedThing {
    thing: Box<RawValue>,
    state: Option<SavedState>,
    /// The time of the thing's newest reading in the backup.
    newest: Option<Timestamp>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedState {
    desired: Attributes,
    reported: Attributes,
}

/// Stores the things and their states. This is idempotent.
pub async fn restore_things(
    access: &Access<ChangeState>,
    things: &[SavedThing],
) -> Result<RestoreOutcome> {
    require_restoring(access).await?;
    let work: Vec<_> = things
        .iter()
        .map(|saved| Box::pin(restore_thing(access, saved)))
        .collect();
    let results: Vec<_> = stream::iter(work)
        .buffered(MAX_CONCURRENT_THINGS)
        .collect()
        .await;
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
    let overrides = [
        ("domain", json!(access.domain_name())),
        ("confirm_retention", json!(true)),
    ];
    let thing = entities::rebuild(&saved.thing, &overrides, |thing| {
        things::new_stored(access, thing)
    })?;
    let name = thing.value.thing.clone();
    layout::require_unclaimed_partitions(access.store(), access.domain_name(), vec![name.clone()])
        .await?;
    let restored_through = saved.newest.unwrap_or(Timestamp::MIN).max(access.now());
    let thing = thing.with_attribute(RESTORED, AttributeValue::Bool(true));
    put_thing(access, &thing, restored_through).await?;
    match &saved.state {
        Some(state) => put_state(access, &name, state).await,
        None => Ok(()),
    }
}

async fn put_thing(
    access: &Access<ChangeState>,
    thing: &Stored<Thing>,
    restored_through: Timestamp,
) -> Result<()> {
    // Usually the thing does not exist, so write without reading first.
    let create = create_write(thing, restored_through);
    if thing.value.aliases.is_empty() && access.store().write(create).await? {
        return Ok(());
    }
    retry_on_conflict(|| try_put_over_existing(access, thing, restored_through)).await
}

/// The write that creates the thing with its alerts paused, on condition that it does not exist.
fn create_write(thing: &Stored<Thing>, restored_through: Timestamp) -> Write {
    pause::pause_thing(thing.clone(), restored_through).conditional_put(None)
}

async fn try_put_over_existing(
    access: &Access<ChangeState>,
    thing: &Stored<Thing>,
    restored_through: Timestamp,
) -> Result<Attempt<()>> {
    let store = access.store();
    let mut writes = match entity::find::<Thing>(store, &thing.key()).await? {
        Some(old) if !old.is_live() => {
            let error = InputError::for_field("thing", old.conflict_error(&old.value.thing))
                .with_code(InputErrorCode::BeingDeleted);
            return Err(Error::Invalid(vec![error]));
        }
        Some(old) if old.item.contains_key(RESTORED) => return Ok(Attempt::Done(())),
        // A reading has created the thing since the restore began. The thing has therefore
        // reported, and is not paused. It keeps its id and gets the settings from the backup.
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
        None => vec![create_write(thing, restored_through)],
    };
    writes.extend(alias_writes(access, &thing.value).await?);
    Ok(Attempt::done_if(store.commit(writes).await?, ()))
}

/// The writes that index the thing's aliases. They are not checked against the other things, because
/// a conflict must not cost the restore a thing and its readings.
async fn alias_writes(access: &Access<ChangeState>, thing: &Thing) -> Result<Vec<Write>> {
    if thing.aliases.is_empty() {
        return Ok(Vec::new());
    }
    let mark = aliases::mark_domain(access.store(), access.stored_domain()).await?;
    let mut writes = Vec::from_iter(mark);
    for entry in alias_index::look_up::<Thing>(&access.records(), &thing.aliases).await? {
        writes.push(entry.assign_to(&thing.thing)?);
    }
    Ok(writes)
}

/// Stores the saved state, unless the thing already has a state, which is newer than the backup's.
async fn put_state(access: &Access<ChangeState>, thing: &Name, saved: &SavedState) -> Result<()> {
    let fill_if_unset = |state: &mut State| {
        if state.version == 0 {
            state.desired = saved.desired.clone();
            state.reported = saved.reported.clone();
        }
        Ok(())
    };
    state::update(access, thing, fill_if_unset).await.map(drop)
}
