//! A thing's rows exactly as they are stored, for backups of things whose keys are unlike ours.

use std::collections::BTreeSet;

use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Day, Zone};
use shared::{
    access::{Access, Admin, View},
    metrics::{self, ThingReadings, merge::merge, time_index::shard_key},
    models::Thing,
};
use store::{
    Error, Item, Key, Name, Page, PageItem, PageRequest, Query, Result, entity,
    schema::{TIME_INDEX_SHARD, Table},
    text,
    time_key::{KeyTime, parse_sort_key},
};
use utoipa::ToSchema;

use super::{
    KeyDiscovery,
    position::{MAX_SORT_KEY_BYTES, position, resume_at},
};
use crate::digest::Digests;

const ROWS_IN_FLIGHT: usize = 16;

/// One item of the metrics table.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RawRow {
    /// The sort key, whatever it holds.
    pub timestamp: String,
    /// The zone in which a sort key that names none is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    zone: Option<Zone>,
    /// The other attributes in DynamoDB's JSON, such as `{"temp": {"N": "21.5"}}`.
    #[schema(value_type = Object)]
    attributes: serde_dynamo::Item,
}

impl RawRow {
    /// Its time, if its key has one.
    pub fn instant(&self) -> Option<Timestamp> {
        KeyTime::of(&self.timestamp, self.zone.as_ref()).instant()
    }
}

/// Whether the attribute is the row's own, and neither a key nor bookkeeping.
fn is_content(name: &str) -> bool {
    !name.starts_with('$') && Table::Metrics.spec().keys.names().all(|key| key != name)
}

/// A page of the thing's rows that are not past retention, in the order of their keys. With
/// `only_foreign` there are none, unless some row of the thing is known to have a key unlike ours.
pub async fn raw_rows(
    access: &Access<View>,
    thing: &Name,
    only_foreign: bool,
    request: &PageRequest,
) -> Result<Page<RawRow>> {
    let thing_readings = metrics::thing_access(access, thing).await?.into_readings();
    let sources = thing_readings.sources().await?;
    if let Some(dispute) = sources.ambiguity_error() {
        return Err(dispute);
    }
    let mut page = Page {
        items: Vec::new(),
        next: None,
        unreadable: 0,
    };
    let (index, start) = resume_at(request.after.as_deref());
    let partition = sources
        .partitions
        .get(index)
        .filter(|_| !only_foreign || sources.layout.is_some());
    let Some(partition) = partition else {
        return Ok(page);
    };

    let after = start.map(|sort| Key::new(Table::Metrics, partition, sort).to_item());
    let query = Query {
        after,
        limit: request.limit,
        ..Query::new(Table::Metrics, partition)
    };
    let found = access.store().query(&query).await?;
    for mut item in found.items {
        let sort = Key::from_item(Table::Metrics, &item).sort;
        if KeyTime::of(&sort, sources.zone())
            .instant()
            .is_some_and(|at| at < thing_readings.retained_range().from)
        {
            continue;
        }
        item.retain(|name, _| is_content(name));
        let zone = sources
            .zone()
            .filter(|_| KeyTime::of(&sort, None) == KeyTime::NeedsZone)
            .cloned();
        let position = position(index, &sort);
        page.items.push(PageItem {
            position,
            item: RawRow {
                timestamp: sort,
                zone,
                attributes: item.into(),
            },
        });
    }
    page.next = match found.next {
        Some(last) => Some(position(index, &Key::from_item(Table::Metrics, &last).sort)),
        None => (index + 1 < sources.partitions.len()).then(|| position(index + 1, "")),
    };
    Ok(page)
}

/// Merges the rows into the thing's own partition, under the sort keys that they have. Harmless to repeat.
pub async fn put_raw_rows(access: &Access<Admin>, name: &Name, rows: Vec<RawRow>) -> Result<()> {
    if rows
        .iter()
        .any(|row| !(1..=MAX_SORT_KEY_BYTES).contains(&row.timestamp.len()))
    {
        return Err(Error::invalid(
            "timestamp",
            format!("a sort key has 1 to {MAX_SORT_KEY_BYTES} bytes"),
        ));
    }
    if rows.iter().any(|row| {
        row.attributes
            .keys()
            .any(|name| name.is_empty() || !is_content(name))
    }) {
        return Err(Error::invalid(
            "attributes",
            "a name here is not empty, is no key, and has no `$` in front",
        ));
    }
    if rows
        .iter()
        .any(|row| row.zone.as_ref().is_some_and(Zone::is_unknown))
    {
        return Err(Error::invalid("zone", "this must be a known time zone"));
    }
    let store = access.store();
    let thing = entity::load::<Thing>(store, &Thing::key(access.domain_name(), name)).await?;
    let thing_readings = ThingReadings::new(store, access.stored_domain(), thing.clone());
    let slot = access.domain().time_index.then(|| shard_key(&thing.value));

    // The layout comes first, so that no read meets rows that it does not know of.
    let mut discovery = KeyDiscovery::begin(store, access.stored_domain().clone(), thing).await?;
    if let Some(zone) = rows.iter().find_map(|row| row.zone.clone()) {
        discovery.set_zone(zone);
    }
    discovery
        .add(rows.iter().map(|row| row.timestamp.as_str()), false)
        .await?;
    let times = rows
        .iter()
        .filter_map(|row| KeyTime::of(&row.timestamp, discovery.zone()).instant());
    let days: BTreeSet<Day> = times.map(Day::of).collect();
    discovery.finish().await?;

    let mut writes = Vec::new();
    for row in rows {
        let key = thing_readings.key().row_key(&row.timestamp);
        let mut attributes: Item = row.attributes.into();
        let slot = slot
            .as_ref()
            .filter(|_| parse_sort_key(&row.timestamp).is_some());
        attributes.extend(slot.map(|slot| (TIME_INDEX_SHARD.to_owned(), text(slot))));
        writes.push(merge(store, key, Vec::from_iter(attributes), None).boxed());
    }
    let results: Vec<_> = stream::iter(writes)
        .buffer_unordered(ROWS_IN_FLIGHT)
        .collect()
        .await;
    let written = results.into_iter().collect::<Result<()>>();
    Digests::unchecked(&thing_readings)
        .invalidate_days(&days)
        .await?;
    written
}
