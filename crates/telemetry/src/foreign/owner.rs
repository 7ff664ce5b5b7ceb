//! Which thing a partition key with several dots belongs to.
//!
//! `example.com.pump.1` is our key for `1` in `example.com.pump`, and a script's key for `pump.1` in
//! `example.com`. If only the second is registered, it claims the key, and the first can then not be
//! created. So one key never serves two domains.

use series::Zone;
use shared::{
    access::System,
    metrics::{
        self, PartitionKey, ThingReadings, layout::KeyLayout, possible_owners, split_partition_key,
    },
    models::Thing,
    rule_reviews,
};
use store::{
    Key, Name, Query, ReadConsistency, Result, Store, Stored,
    schema::Table,
    time_key::{KeyTime, parse_sort_key, sort_key},
};

use super::{KeyDiscovery, register::register_thing};
use crate::digest::Digests;

/// The thing that the key's rows belong to: ours if that is registered or no other is, or else the only
/// other one. `None` if the key fits no thing, or several.
pub(super) async fn owner_of(store: &Store, partition: &str) -> Result<Option<(Name, Name)>> {
    let ours = split_partition_key(partition);
    let mut registered = possible_owners(partition);
    let key_of = |(domain, thing): &(Name, Name)| Thing::key(domain, thing);
    let found = store
        .get_many(
            registered.iter().map(key_of).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    registered.retain(|candidate| found.contains_key(&key_of(candidate)));
    if registered.is_empty() || ours.as_ref().is_some_and(|ours| registered.contains(ours)) {
        return Ok(ours);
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

/// The sort keys in one partition's stream records.
pub struct ChangedRows<'a> {
    pub written: Vec<&'a str>,
    /// Those of the written rows that have no TTL.
    pub without_ttl: Vec<&'a str>,
    pub removed: Vec<&'a str>,
}

/// How the keys of one partition's stream records translate to ours.
pub struct StreamKeys {
    /// Our partition key for the thing that the rows belong to.
    pub partition: String,
    zone: Option<Zone>,
}

impl StreamKeys {
    /// Our sort key for the row's time, if the row has another and a time.
    pub fn standard_sort_key(&self, sort: &str) -> Option<String> {
        KeyTime::of(sort, self.zone.as_ref())
            .instant()
            .filter(|_| parse_sort_key(sort).is_none())
            .map(sort_key)
    }
}

/// Takes note of any keys unlike ours among one partition's stream records, so that reads find those
/// rows, and gives them a TTL. `None` if the rows belong to no thing.
pub async fn register_foreign_rows(
    system: &System,
    partition: &str,
    rows: &ChangedRows<'_>,
) -> Result<Option<StreamKeys>> {
    let ChangedRows {
        written,
        without_ttl,
        removed,
    } = rows;
    let ours = split_partition_key(partition);
    let is_certain = match &ours {
        None => false,
        Some(_) if possible_owners(partition).len() == 1 => true,
        // The worker reads these two items next anyway, and then finds them in the cache.
        Some((domain, thing)) => {
            metrics::find_domain_and_thing(system, domain, thing, ReadConsistency::Cached)
                .await?
                .1
                .is_some()
        }
    };
    let owner = if is_certain {
        ours.clone()
    } else {
        owner_of(system.store(), partition).await?
    };
    let Some((domain, name)) = owner.clone() else {
        return Ok(None);
    };
    let mut keys = StreamKeys {
        partition: PartitionKey::new(&domain, &name).as_str().to_owned(),
        zone: None,
    };
    let is_unescaped = owner != ours;
    if !is_unescaped
        && written
            .iter()
            .chain(removed)
            .all(|sort| parse_sort_key(sort).is_some())
    {
        return Ok(Some(keys));
    }

    let mut found =
        metrics::find_domain_and_thing(system, &domain, &name, ReadConsistency::Consistent).await?;
    if let (Some(live), None) = &found
        && let Some(sort) = written.last()
        // The stream also tells of rows that a purge has removed since.
        && !system.store().query_all(Query::single_item(Key::new(Table::Metrics, partition, sort))).await?.is_empty()
    {
        let new = Stored::new(Thing::new(domain.clone(), name.clone()))?;
        register_thing(
            system,
            live,
            &rule_reviews::mark_enabled(new, system.store().now()),
        )
        .await?;
        found = metrics::find_domain_and_thing(system, &domain, &name, ReadConsistency::Consistent)
            .await?;
    }
    let (Some(domain), Some(thing)) = found else {
        return Ok(None);
    };
    if !thing.is_live() {
        return Ok(Some(keys));
    }
    let thing_readings = ThingReadings::new(system.store(), &domain, thing.clone());
    let mut discovery = KeyDiscovery::begin(system.store(), domain, thing).await?;
    discovery.add(written.iter().copied(), is_unescaped).await?;
    keys.zone = discovery.zone().cloned();
    discovery.finish().await?;
    let mut bare = Vec::new();
    for &sort in without_ttl {
        if is_unescaped || parse_sort_key(sort).is_none() {
            bare.extend(
                KeyTime::of(sort, keys.zone.as_ref())
                    .instant()
                    .map(|at| (at, sort)),
            );
        }
    }
    Digests::unchecked(&thing_readings)
        .set_missing_ttls_in(partition, bare)
        .await?;
    Ok(Some(keys))
}
