//! Reads, creates and updates one entity.

use super::{Change, Entity, Stored};
use crate::{Attempt, Error, Key, ReadConsistency, Result, Store, Write, retry_on_conflict};

/// Reads an entity with strong consistency, even if it is marked as deleted.
pub async fn find<T: Entity>(store: &Store, key: &Key) -> Result<Option<Stored<T>>> {
    Ok(store.get(key).await?.and_then(Stored::decode))
}

/// Reads an entity with strong consistency. Fails with [`Error::NotFound`] if it is missing or
/// marked as deleted.
pub async fn load<T: Entity>(store: &Store, key: &Key) -> Result<Stored<T>> {
    find(store, key)
        .await?
        .filter(Stored::is_live)
        .ok_or(Error::NotFound(T::KIND))
}

/// Stores a new entity. Fails with [`Error::Conflict`] if its key is taken.
pub async fn create<T: Entity>(store: &Store, new: Stored<T>) -> Result<Stored<T>> {
    retry_on_conflict(|| async {
        if store.write(new.conditional_put(None)).await? {
            return Ok(Attempt::Done(()));
        }
        let key = new.key();
        match find::<T>(store, &key).await? {
            Some(existing) => Err(existing.conflict_error(&key.partition)),
            // The item that blocked the write has been removed since.
            None => Ok(Attempt::Conflict),
        }
    })
    .await?;
    Ok(new)
}

/// Applies `change` to an entity, and retries if another writer changes the entity first.
///
/// `prepare_commit` gets the old and the new version. It may amend the new version, and returns
/// further writes for the same transaction.
pub async fn update<T: Entity>(
    store: &Store,
    key: &Key,
    change: impl Change<T>,
    prepare_commit: impl Fn(&Stored<T>, &mut Stored<T>) -> Result<Vec<Write>>,
) -> Result<Stored<T>> {
    retry_on_conflict(|| async {
        let old = load(store, key).await?;
        // Both versions include `extra`, so that the audit log records removals from it.
        let mut new = old.next_version(change(&old)?)?.with_extra_shown(true);
        let mut writes = prepare_commit(&old.clone().with_extra_shown(true), &mut new)?;
        writes.push(new.conditional_put(Some(&old)));
        let is_committed = store.commit(writes).await?;
        Ok(Attempt::done_if(is_committed, new.with_extra_shown(false)))
    })
    .await
}

/// Reads an entity with strong consistency, and refreshes the cache. Returns `None` if the entity
/// is missing or marked as deleted.
///
/// Unlike [`find`], this calls `BatchGetItem`, which is a separate IAM permission.
pub async fn current<T: Entity>(store: &Store, key: Key) -> Result<Option<Stored<T>>> {
    let found = store
        .get_many(vec![key], ReadConsistency::Consistent)
        .await?;
    Ok(found
        .into_values()
        .find_map(Stored::decode)
        .filter(Stored::is_live))
}
