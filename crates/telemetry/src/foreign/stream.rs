//! Handles the non-standard keys among the records of the metrics table's stream.

use series::Zone;
use shared::{
    access::System,
    metrics::{self, PartitionKey, ThingReadings, possible_owners, split_partition_key},
    models::Thing,
    rule_reviews,
};
use store::{
    Key, Name, Query, ReadConsistency, Result, Stored,
    schema::Table,
    time_key::{KeyTime, parse_sort_key, sort_key},
};

use super::{KeyDiscovery, owner::owner_of, register::register_thing};
use crate::digest_table::Digests;

/// The sort keys in one partition's stream records.
pub struct ChangedRows<'a> {
    pub written: Vec<&'a str>,
    /// The written rows that have no TTL.
    pub without_ttl: Vec<&'a str>,
    pub removed: Vec<&'a str>,
}

/// Translates the keys of one partition's stream records to standard keys.
pub struct StreamKeys {
    /// The standard partition key of the thing that owns the rows.
    pub partition: String,
    zone: Option<Zone>,
}

impl StreamKeys {
    /// The standard sort key for the same time. `None` if `sort` is already valid, or holds no
    /// time.
    pub fn standard_sort_key(&self, sort: &str) -> Option<String> {
        KeyTime::parse(sort, self.zone.as_ref())
            .instant()
            .filter(|_| parse_sort_key(sort).is_none())
            .map(sort_key)
    }
}

/// Records the non-standard keys among one partition's stream records, so that reads find those
/// rows, and gives the rows a TTL. Creates their thing if it is unknown. Returns `None` if the rows
/// belong to no thing.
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
    let owner = find_owner(system, partition).await?;
    let Some((domain, name)) = owner.clone() else {
        return Ok(None);
    };
    let mut keys = StreamKeys {
        partition: PartitionKey::new(&domain, &name).as_str().to_owned(),
        zone: None,
    };
    let is_unescaped = owner != split_partition_key(partition);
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
    if let (Some(stored_domain), None) = &found
        && let Some(sort) = written.last()
        && row_exists(system, partition, sort).await?
    {
        let new = Stored::new(Thing::new(domain.clone(), name.clone()))?;
        register_thing(
            system,
            stored_domain,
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
    let mut rows_needing_ttl = Vec::new();
    for &sort in without_ttl {
        if is_unescaped || parse_sort_key(sort).is_none() {
            rows_needing_ttl.extend(
                KeyTime::parse(sort, keys.zone.as_ref())
                    .instant()
                    .map(|at| (at, sort)),
            );
        }
    }
    Digests::unchecked(&thing_readings)
        .set_missing_ttls_in(partition, rows_needing_ttl)
        .await?;
    Ok(Some(keys))
}

/// Like [`owner_of`], but without its consistent read where the standard split of the key is
/// certain.
async fn find_owner(system: &System, partition: &str) -> Result<Option<(Name, Name)>> {
    if let Some((domain, name)) = split_partition_key(partition) {
        if possible_owners(partition).len() == 1 {
            return Ok(Some((domain, name)));
        }
        // The worker reads these two items next anyway, and then finds them in the cache.
        let (_, thing) =
            metrics::find_domain_and_thing(system, &domain, &name, ReadConsistency::Cached).await?;
        if thing.is_some() {
            return Ok(Some((domain, name)));
        }
    }
    owner_of(system.store(), partition).await
}

/// The stream also reports rows that a purge has since removed, which must not bring their thing
/// back.
async fn row_exists(system: &System, partition: &str, sort: &str) -> Result<bool> {
    let query = Query::single_item(Key::new(Table::Metrics, partition, sort));
    Ok(!system.store().query_all(query).await?.is_empty())
}
