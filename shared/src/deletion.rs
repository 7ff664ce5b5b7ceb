//! Deleting a user, a domain or a thing: a request marks its item as deleted, and queues the job that purges it.

use store::{
    Backoff, Entity, Key, Result, Store, Stored, Write,
    entity::{self, DELETED, VERSION},
    random_id, text,
};

use crate::{
    id_records,
    jobs::{self, Task},
};

/// The writes that mark it as deleted and queue its purge.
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

/// Marks the entity as deleted and queues its purge, in one transaction with `writes`. Returns whether every
/// condition held.
pub(crate) async fn commit_deletion<T: Entity>(
    store: &Store,
    entity: &Stored<T>,
    purge: &impl Task,
    mut writes: Vec<Write>,
) -> Result<bool> {
    let owners = id_records::token_owners(store, entity).await?;
    writes.push(id_records::record_deletion(&entity.key(), store.now()));
    writes.extend(mark_deleted(entity, store, purge)?);
    if !store.commit(writes).await? {
        return Ok(false);
    }
    // Tokens that carry no id would work again if a script wrote the item before the purge has run.
    if entity.id().is_empty() {
        for owner in owners {
            if let Err(error) = id_records::delete_owned(store, &owner, |_| true).await {
                tracing::warn!(%error, "could not revoke a deleted entity's tokens; the purge will");
            }
        }
    }
    Ok(true)
}

/// Deletes the entity if `allow` has nothing against that. `allow` returns the purge, and what must be written
/// along with it.
pub(crate) async fn delete<T: Entity, P: Task>(
    store: &Store,
    key: &Key,
    allow: impl Fn(&Stored<T>) -> Result<(P, Option<Write>)>,
) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let entity = entity::load(store, key).await?;
        let (purge, along) = allow(&entity)?;
        if commit_deletion(store, &entity, &purge, Vec::from_iter(along)).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
