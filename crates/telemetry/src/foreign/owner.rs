//! Decides which thing a partition key with several dots belongs to.
//!
//! `example.com.pump.1` is the standard key of `1` in `example.com.pump`, and the unescaped key of
//! `pump.1` in `example.com`. If only the second thing exists, it claims the key, and the first
//! thing can then not be created. So one key never serves two domains.

use shared::{
    metrics::{layout::KeyLayout, possible_owners, split_partition_key},
    models::Thing,
};
use store::{Name, ReadConsistency, Result, Store};

/// The domain and thing that own the partition's rows. That is the standard split of the key, if
/// that thing exists or no candidate does. Otherwise it is the only existing candidate, or the
/// candidate that has claimed the key. `None` if no single owner is found.
pub(super) async fn owner_of(store: &Store, partition: &str) -> Result<Option<(Name, Name)>> {
    let standard = split_partition_key(partition);
    let mut registered = possible_owners(partition);
    let key_of = |(domain, thing): &(Name, Name)| Thing::key(domain, thing);
    let found = store
        .get_many(
            registered.iter().map(key_of).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    registered.retain(|candidate| found.contains_key(&key_of(candidate)));
    if registered.is_empty()
        || standard
            .as_ref()
            .is_some_and(|standard| registered.contains(standard))
    {
        return Ok(standard);
    }
    if registered.len() == 1 {
        return Ok(registered.pop());
    }
    let layouts = KeyLayout::read_many(store, &registered).await?;
    let claimant = layouts
        .iter()
        .position(|layout| layout.as_ref().is_some_and(|layout| layout.owns_unescaped));
    Ok(claimant.map(|index| registered.swap_remove(index)))
}
