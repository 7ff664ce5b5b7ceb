//! Reads and writes a thing's rows exactly as they are stored, for backups of things with
//! non-standard keys.

use std::collections::BTreeSet;

use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Day, Range, Zone};
use shared::{
    access::{Access, Admin, View},
    metrics::{self, ThingReadings, time_index::shard_key},
    models::{Thing, marks::require_no_transfer},
};
use store::{
    Error, Item, Key, Name, Page, PageItem, PageRequest, Query, Result, entity,
    row_merge::merge,
    schema::{TIME_INDEX_SHARD, Table},
    text,
    time_key::{KeyTime, parse_sort_key},
};
use utoipa::ToSchema;

use super::{
    KeyDiscovery,
    position::{MAX_SORT_KEY_BYTES, decode_position, encode_position},
};
use crate::digest_table::Digests;

const ROWS_IN_FLIGHT: usize = 16;

/// One item of the metrics table.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RawRow {
    /// The row's sort key, exactly as it is stored. It need not be a valid time.
    pub timestamp: String,
    /// The time zone of the sort key, if the key itself names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    zone: Option<Zone>,
    /// The other attributes in DynamoDB's JSON, such as `{"temp": {"N": "21.5"}}`.
    #[schema(value_type = Object)]
    attributes: serde_dynamo::Item,
}

impl RawRow {
    /// The row's time, if its sort key holds one.
    pub fn instant(&self) -> Option<Timestamp> {
        KeyTime::parse(&self.timestamp, self.zone.as_ref()).instant()
    }
}

/// Whether the attribute holds data, and is neither a key nor an internal attribute.
fn is_content(name: &str) -> bool {
    !name.starts_with('$') && Table::Metrics.spec().keys.names().all(|key| key != name)
}

/// A page of the thing's rows that are within retention, in the order of their keys. With
/// `only_foreign`, the page is empty unless the thing is known to have non-standard keys.
pub async fn raw_rows(
    access: &Access<View>,
    thing: &Name,
    only_foreign: bool,
    request: &PageRequest,
) -> Result<Page<RawRow>> {
    let thing_readings = metrics::thing_access(access, thing).await?.into_readings();
    // These keys need not sort by time, or be times at all, so they cannot be paged within a tenancy.
    if thing_readings.tenancy() != Range::ALL {
        return Err(Error::Forbidden {
            code: "scoped",
            detail: "your access is limited in time, so you cannot list rows by their keys; read \
                     the thing's metrics with `raw=true`"
                .into(),
        });
    }
    // A backup must not silently lack the rows that a transfer has yet to copy.
    require_no_transfer(thing_readings.stored_thing())?;
    let sources = thing_readings.sources().await?;
    if let Some(error) = sources.ambiguity_error() {
        return Err(error);
    }
    let mut page = Page {
        items: Vec::new(),
        next: None,
        unreadable: 0,
    };
    let (index, start) = decode_position(request.after.as_deref());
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
        if KeyTime::parse(&sort, sources.zone())
            .instant()
            .is_some_and(|at| at < thing_readings.retained_range().from)
        {
            continue;
        }
        item.retain(|name, _| is_content(name));
        let zone = sources
            .zone()
            .filter(|_| KeyTime::parse(&sort, None) == KeyTime::NeedsZone)
            .cloned();
        let position = encode_position(index, &sort);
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
        Some(last) => Some(encode_position(
            index,
            &Key::from_item(Table::Metrics, &last).sort,
        )),
        None => (index + 1 < sources.partitions.len()).then(|| encode_position(index + 1, "")),
    };
    Ok(page)
}

/// Merges the rows into the thing's standard partition, and keeps their sort keys. It is safe to
/// repeat.
///
/// This checks neither that the caller is an operator nor that a restore is running, so a handler
/// must call `restore::restore_raw_rows` instead.
pub async fn put_raw_rows(access: &Access<Admin>, name: &Name, rows: Vec<RawRow>) -> Result<()> {
    validate(&rows)?;
    let store = access.store();
    let thing = entity::load::<Thing>(store, &Thing::key(access.domain_name(), name)).await?;
    let thing_readings = ThingReadings::new(store, access.stored_domain(), thing.clone());
    let shard = access.domain().time_index.then(|| shard_key(&thing.value));

    // Store the layout first, so that no read meets keys of a format that it does not know.
    let mut discovery = KeyDiscovery::begin(store, access.stored_domain().clone(), thing).await?;
    if let Some(zone) = rows.iter().find_map(|row| row.zone.clone()) {
        discovery.set_zone(zone);
    }
    discovery
        .add(rows.iter().map(|row| row.timestamp.as_str()), false)
        .await?;
    let times = rows
        .iter()
        .filter_map(|row| KeyTime::parse(&row.timestamp, discovery.zone()).instant());
    let days: BTreeSet<Day> = times.map(Day::of).collect();
    discovery.finish().await?;

    let mut writes = Vec::new();
    for row in rows {
        let key = thing_readings.key().row_key(&row.timestamp);
        let mut attributes: Item = row.attributes.into();
        let shard = shard
            .as_ref()
            .filter(|_| parse_sort_key(&row.timestamp).is_some());
        attributes.extend(shard.map(|shard| (TIME_INDEX_SHARD.to_owned(), text(shard))));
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

fn validate(rows: &[RawRow]) -> Result<()> {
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
            "an attribute's name must not be empty, name a key, or start with `$`",
        ));
    }
    if rows
        .iter()
        .any(|row| row.zone.as_ref().is_some_and(Zone::is_unknown))
    {
        return Err(Error::invalid("zone", "this must be a known time zone"));
    }
    Ok(())
}
