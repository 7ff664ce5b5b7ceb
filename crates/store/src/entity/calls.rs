//! Reads, creates and updates one entity.

use super::{Change, Entity, Stored};
use crate::{Backoff, Error, Key, ReadConsistency, Result, Store, Write};

/// A consistent read that also finds what is marked as deleted.
pub async fn find<T: Entity>(store: &Store, key: &Key) -> Result<Option<Stored<T>>> {
    Ok(store.get(key).await?.and_then(Stored::decode))
}

pub async fn load<T: Entity>(store: &Store, key: &Key) -> Result<Stored<T>> {
    find(store, key)
        .await?
        .filter(Stored::is_live)
        .ok_or(Error::NotFound(T::KIND))
}

pub async fn create<T: Entity>(store: &Store, new: Stored<T>) -> Result<Stored<T>> {
    let mut backoff = Backoff::default();
    while !store.write(new.conditional_put(None)).await? {
        let key = new.key();
        if let Some(old) = find::<T>(store, &key).await? {
            return Err(old.conflict_error(&key.partition));
        }
        backoff.wait().await?;
    }
    Ok(new)
}

/// `complete` can amend the next version, and returns what must be written along with it.
pub async fn update<T: Entity>(
    store: &Store,
    key: &Key,
    change: impl Change<T>,
    complete: impl Fn(&Stored<T>, &mut Stored<T>) -> Result<Vec<Write>>,
) -> Result<Stored<T>> {
    let mut backoff = Backoff::default();
    loop {
        let old = load(store, key).await?;
        // With `extra`, so that the audit log tells of a removal from it.
        let mut new = old.next_version(change(&old)?)?.with_extra_shown(true);
        let mut writes = complete(&old.clone().with_extra_shown(true), &mut new)?;
        writes.push(new.conditional_put(Some(&old)));
        if store.commit(writes).await? {
            return Ok(new.with_extra_shown(false));
        }
        backoff.wait().await?;
    }
}

/// A consistent batch read of one entity, which also refreshes the cache. `None` unless the entity is live.
pub async fn current<T: Entity>(store: &Store, key: Key) -> Result<Option<Stored<T>>> {
    let found = store
        .get_many(vec![key], ReadConsistency::Consistent)
        .await?;
    Ok(found
        .into_values()
        .find_map(Stored::decode)
        .filter(Stored::is_live))
}
