//! Stores a transfer's progress as `transfer#THING`, under the names of its source and its target.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit},
    models::Thing,
};
use store::{Error, Name, Result, Write, entity, records::DomainRecords};

use crate::{
    model::{Kind, Place, State, Transfer},
    task::{CopyThing, ThingRef},
};

/// How long a record is kept after its last change.
const TTL: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Serialize, Deserialize)]
struct Record {
    /// The id of the [`CopyThing`].
    id: String,
    /// The id of the thing whose name the record is stored under.
    thing_id: String,
    transfer: Transfer,
}

fn sort_key(thing: &Name) -> String {
    format!("transfer#{thing}")
}

/// The latest transfer from or to the thing, which may be gone by now.
pub async fn get(access: &Access<Edit>, thing: &Name) -> Result<Transfer> {
    let record = access.records().get::<Record>(sort_key(thing)).await?;
    let key = Thing::key(access.domain_name(), thing);
    let current = entity::current::<Thing>(access.store(), key).await?;
    let current_id = current.as_ref().map_or("", |thing| thing.id());
    record
        .value
        .filter(|record| current_id.is_empty() || current_id == record.thing_id)
        .map(|record| record.transfer)
        .ok_or(Error::NotFound("transfer"))
}

/// The transfer that an earlier attempt at the same request has started, if it is still running.
pub(crate) async fn find_running<N>(
    access: &Access<N>,
    kind: Kind,
    source: &Name,
    target: &Place,
) -> Result<Option<Transfer>> {
    let record = access.records().get::<Record>(sort_key(source)).await?;
    let source = Place::new(access.domain_name(), source);
    let transfer = record.value.map(|record| record.transfer);
    Ok(transfer.filter(|transfer| {
        transfer.state == State::Running
            && transfer.kind == kind
            && transfer.source == source
            && transfer.target == *target
    }))
}

/// The write that stores the new transfer for one of its things, in place of any earlier transfer.
pub(crate) async fn create(
    records: &DomainRecords,
    task: &CopyThing,
    thing: &ThingRef,
    transfer: &Transfer,
) -> Result<Write> {
    let record = Record {
        id: task.id.clone(),
        thing_id: thing.id.clone(),
        transfer: transfer.clone(),
    };
    let earlier = records.get::<Record>(sort_key(&thing.thing)).await?;
    earlier.put(&record, Some(TTL))
}

/// The write that changes the record of one of the transfer's things. `None` if the record is gone,
/// or belongs to a later transfer.
pub(crate) async fn update(
    records: &DomainRecords,
    task: &CopyThing,
    thing: &ThingRef,
    change: impl Fn(&mut Transfer),
) -> Result<Option<Write>> {
    let mut stored = records.get::<Record>(sort_key(&thing.thing)).await?;
    let Some(mut record) = stored.value.take().filter(|record| record.id == task.id) else {
        return Ok(None);
    };
    change(&mut record.transfer);
    stored.put(&record, Some(TTL)).map(Some)
}
