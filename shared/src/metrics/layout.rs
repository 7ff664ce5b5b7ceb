//! Records the formats of the keys that other tools have used for a thing's rows, so that a read finds all rows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use series::Zone;
use store::{
    Error, Item, Key, Name, Query, ReadConsistency, Result, SortKeyCondition, Store, get_text,
    schema::Table, time_key::SortKeyFormat,
};

use super::{PartitionKey, key::other_possible_owners, split_partition_key};
use crate::models::Thing;

/// The attribute of the record that holds the layout as JSON.
pub const LAYOUT: &str = "layout";
/// What the sort key of a layout's record starts with.
const RECORD_PREFIX: &str = "keys#";

/// How a thing's row keys differ from the standard ones. A thing has a layout only if some key differs. The layout is a
/// separate record, because a script that overwrites the thing's item would erase an attribute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyLayout {
    /// The formats of sort keys besides the standard format.
    #[serde(rename = "spellings")]
    pub key_formats: BTreeSet<SortKeyFormat>,
    /// The time zone of sort keys that have no offset. It does not change with the domain's zone, because the keys do
    /// not.
    pub zone: Option<Zone>,
    /// Whether some sort keys have no offset, and their time zone is not known yet.
    pub needs_zone: bool,
    /// Whether the partition key with the thing's dots unescaped belongs to this thing.
    pub owns_unescaped: bool,
}

impl KeyLayout {
    pub fn decode(item: &Item) -> Result<Self> {
        serde_json::from_str(get_text(item, LAYOUT).unwrap_or_default()).map_err(Error::storage)
    }

    /// Reads the layout of each domain and thing, in the same order, by one consistent read.
    pub async fn read_many(store: &Store, things: &[(Name, Name)]) -> Result<Vec<Option<Self>>> {
        let keys: Vec<Key> = things
            .iter()
            .map(|(domain, thing)| key(domain, thing))
            .collect();
        let found = store
            .get_many(keys.clone(), ReadConsistency::Consistent)
            .await?;
        keys.iter()
            .map(|key| found.get(key).map(|item| Self::decode(item)).transpose())
            .collect()
    }
}

/// Where a read finds a thing's rows.
#[derive(Debug, Default)]
pub struct RowSources {
    /// `None` if all rows have standard keys.
    pub layout: Option<KeyLayout>,
    /// The partition keys to read.
    pub partitions: Vec<String>,
    /// A partition key that could belong to this thing or to another. It is not among `partitions`.
    pub(super) ambiguous_partition: Option<String>,
}

impl RowSources {
    /// Reads the sources of each thing. This takes one read, and a second if any thing has an unescaped partition.
    pub(super) async fn read_many(store: &Store, things: &[&Thing]) -> Result<Vec<Self>> {
        // Each thing, followed by the other things that its partition key could stand for.
        let mut groups = Vec::new();
        for Thing { domain, thing, .. } in things {
            let mut group = vec![(domain.clone(), thing.clone())];
            group.extend(other_possible_owners(domain, thing));
            groups.push(group);
        }
        let layouts = KeyLayout::read_many(store, &groups.concat()).await?;
        let mut layouts = layouts.into_iter();
        let mut all = Vec::new();
        // For each thing that owns an unescaped partition: its index, that partition, and the key of the other thing
        // whose standard partition that would be.
        let mut claims = Vec::new();
        for (thing, group) in things.iter().zip(&groups) {
            let layout = layouts.next().flatten();
            let rivals: Vec<_> = layouts.by_ref().take(group.len() - 1).flatten().collect();
            if layout.as_ref().is_some_and(|layout| layout.owns_unescaped) {
                let partition = unescaped_partition(&thing.domain, &thing.thing);
                let rival = split_partition_key(&partition)
                    .map(|(domain, thing)| Thing::key(&domain, &thing));
                claims.push((all.len(), partition, rival));
            }
            let mut sources = Self {
                layout,
                ..Self::default()
            };
            let own = PartitionKey::new(&thing.domain, &thing.thing);
            if rivals.iter().any(|rival| rival.owns_unescaped) {
                sources.ambiguous_partition = Some(own.as_str().to_owned());
            } else {
                sources.partitions.push(own.as_str().to_owned());
            }
            all.push(sources);
        }
        let rival_keys = claims
            .iter()
            .filter_map(|(_, _, rival)| rival.clone())
            .collect();
        let registered = store
            .get_many(rival_keys, ReadConsistency::Consistent)
            .await?;
        for (index, partition, rival) in claims {
            if rival.is_some_and(|rival| registered.contains_key(&rival)) {
                all[index].ambiguous_partition = Some(partition);
            } else {
                all[index].partitions.insert(0, partition);
            }
        }
        Ok(all)
    }

    /// The formats of the sort keys, with the standard format first.
    pub fn key_formats(&self) -> Vec<SortKeyFormat> {
        let mut formats = vec![SortKeyFormat::standard()];
        if let Some(layout) = &self.layout {
            formats.extend(layout.key_formats.iter().cloned());
        }
        formats
    }

    /// Whether a read includes the rows whose sort keys have that format.
    pub(super) fn has_format(&self, format: &SortKeyFormat) -> bool {
        let is_listed = |layout: &KeyLayout| layout.key_formats.contains(format);
        *format == SortKeyFormat::standard() || self.layout.as_ref().is_some_and(is_listed)
    }

    pub fn zone(&self) -> Option<&Zone> {
        self.layout.as_ref()?.zone.as_ref()
    }

    /// The error for a read of the thing, if any read would miss rows.
    pub(super) fn read_error(&self, thing: &Thing) -> Option<Error> {
        let needs_zone = self.layout.as_ref().is_some_and(|layout| layout.needs_zone);
        let Thing { domain, thing, .. } = thing;
        if let Some(error) = self.ambiguity_error() {
            return Some(error);
        }
        if !needs_zone {
            return None;
        }
        let detail = format!(
            "another tool's rows of `{thing}` have times with no zone, and the reply would lack them; give \
             their zone with `thingstead rebuild --domain {domain} --key-zone ZONE`, or to `thingstead init`"
        );
        Some(Error::Conflict {
            code: "unplaced_rows",
            detail,
        })
    }

    pub fn has_layout(&self) -> bool {
        self.layout.is_some()
    }

    /// The error for a thing whose rows cannot be told apart from another thing's rows.
    pub fn ambiguity_error(&self) -> Option<Error> {
        let key = self.ambiguous_partition.as_ref()?;
        let detail = format!(
            "the rows under the key `{key}` could be those of more than one thing; an operator settles that with \
             `thingstead init --assign {key}=DOMAIN`"
        );
        Some(Error::Conflict {
            code: "disputed_rows",
            detail,
        })
    }
}

/// The key of the record that holds a thing's layout.
pub fn key(domain: &str, thing: &str) -> Key {
    Key::new(Table::Records, domain, &format!("{RECORD_PREFIX}{thing}"))
}

pub async fn things_with_layout(store: &Store, domain: &Name) -> Result<BTreeSet<Name>> {
    let query = Query {
        sort: SortKeyCondition::Prefix(RECORD_PREFIX.into()),
        ..Query::new(Table::Records, domain)
    };
    let records = store.query_all(query).await?;
    Ok(records
        .iter()
        .filter_map(|record| {
            get_text(record, "record")?
                .strip_prefix(RECORD_PREFIX)?
                .parse()
                .ok()
        })
        .collect())
}

/// The partition key that a script gives a thing's rows if it does not escape the thing's dots.
pub fn unescaped_partition(domain: &Name, thing: &Name) -> String {
    format!("{domain}.{thing}")
}

/// The queries that find a deleted thing's rows, followed by one for its layout. An ambiguous partition is left out.
pub async fn purge_queries(store: &Store, thing: &Thing) -> Result<Vec<Query>> {
    let partitions = RowSources::read_many(store, &[thing])
        .await?
        .into_iter()
        .flat_map(|sources| sources.partitions);
    let rows = partitions.map(|partition| Query::new(Table::Metrics, &partition));
    Ok(rows
        .chain([Query::single_item(key(&thing.domain, &thing.thing))])
        .collect())
}

/// Refuses new things whose partition key another thing has claimed. This costs a read only if the domain's name has a
/// dot.
pub async fn require_unclaimed_partitions(
    store: &Store,
    domain: &Name,
    names: Vec<Name>,
) -> Result<()> {
    let mut candidates = Vec::new();
    let mut rivals = Vec::new();
    for name in &names {
        for rival in other_possible_owners(domain, name) {
            candidates.push(name);
            rivals.push(rival);
        }
    }
    let layouts = KeyLayout::read_many(store, &rivals).await?;
    for (name, layout) in candidates.into_iter().zip(layouts) {
        if layout.is_some_and(|layout| layout.owns_unescaped) {
            let detail = format!(
                "the key `{domain}.{name}` of the metrics table is taken; give the thing another name"
            );
            return Err(Error::Conflict {
                code: "exists",
                detail,
            });
        }
    }
    Ok(())
}
