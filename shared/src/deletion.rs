//! Deletes a user, a domain or a thing. A request marks the item as deleted, and a job then purges what belongs to it.

use jiff::SignedDuration;
use store::{
    Attempt, CACHE_TTL, CALL_TIMEOUT, Entity, Result, Store, Stored, TimeBudget, Write,
    entity::{DELETED, VERSION},
    random_id, text,
};

use crate::{
    id_records,
    jobs::{self, Task},
};

/// This long after a deletion, no request that saw the entity alive is still running.
pub const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(40);
const _: () = assert!(
    GRACE_PERIOD.as_secs()
        > CACHE_TTL.as_secs()
            + TimeBudget::REQUEST.hard_limit.as_secs()
            + CALL_TIMEOUT.as_secs() as i64
);

/// Marks the entity as deleted and queues its purge, in one transaction with `writes`.
pub(crate) async fn try_delete<T: Entity>(
    store: &Store,
    entity: &Stored<T>,
    purge: &impl Task,
    mut writes: Vec<Write>,
) -> Result<Attempt<()>> {
    let owners = id_records::token_owners(store, entity).await?;
    writes.push(id_records::record_deletion(&entity.key(), store.now()));
    writes.extend(mark_deleted(entity, store, purge)?);
    if !store.commit(writes).await? {
        return Ok(Attempt::Conflict);
    }
    // Tokens that carry no id would work again if a script wrote the item before the purge has run.
    if entity.id().is_empty() {
        for owner in owners {
            if let Err(error) = id_records::delete_owned(store, &owner, |_| true).await {
                tracing::warn!(%error, "could not revoke a deleted entity's tokens; the purge will");
            }
        }
    }
    Ok(Attempt::Done(()))
}

/// The writes that mark the entity as deleted and queue its purge.
pub fn mark_deleted<T: Entity>(
    entity: &Stored<T>,
    store: &Store,
    purge: &impl Task,
) -> Result<Vec<Write>> {
    let marked = entity
        .clone()
        .with_attribute(DELETED, text(store.now()))
        .with_attribute(VERSION, text(random_id()));
    Ok(vec![
        marked.conditional_put(Some(entity)),
        jobs::queue(purge, store.now())?,
    ])
}
