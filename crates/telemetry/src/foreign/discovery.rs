//! Records in a thing's [`KeyLayout`] which kinds of non-standard keys its rows have.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::Timestamp;
use series::{Range, Zone};
use shared::{
    access::{Access, Edit, System},
    init_answers::InitAnswers,
    metrics::{
        self, PartitionKey, ThingReadings,
        layout::{self, KeyLayout, LAYOUT, unescaped_partition},
    },
    models::{Domain, Thing, marks::HAS_LAYOUT},
};
use store::{
    Condition, Error, Key, Name, Query, ReadConsistency, Result, Store, Stored, Write, entity,
    random_id,
    schema::Table,
    text,
    time_key::{KeyTime, SortKeyFormat, parse_sort_key},
};

use super::{
    owner::owner_of,
    position::{decode_position, encode_position},
};
use crate::{ROWS_PER_PAGE, digest_table::Digests};

/// An update of one thing's [`KeyLayout`]. Call [`Self::add`] with sort keys, and then
/// [`Self::finish`].
pub struct KeyDiscovery {
    store: Store,
    domain: Stored<Domain>,
    thing: Stored<Thing>,
    /// The layout as it was read, and the attribute that held it.
    stored: Option<(KeyLayout, AttributeValue)>,
    /// The layout with the changes so far. `None` while the thing has no non-standard key.
    layout: Option<KeyLayout>,
}

impl KeyDiscovery {
    /// Reads the thing's layout, with a consistent read.
    pub async fn begin(
        store: &Store,
        domain: Stored<Domain>,
        thing: Stored<Thing>,
    ) -> Result<Self> {
        let key = layout::key(&thing.value.domain, &thing.value.thing);
        let stored = match store
            .get_many(vec![key.clone()], ReadConsistency::Consistent)
            .await?
            .get(&key)
        {
            Some(item) => Some(KeyLayout::decode(item)?).zip(item.get(LAYOUT).cloned()),
            None => None,
        };
        let layout = stored.as_ref().map(|(layout, _)| layout.clone());
        Ok(Self {
            store: store.clone(),
            domain,
            thing,
            stored,
            layout,
        })
    }

    /// The zone of the sort keys that name none, if it is known.
    pub fn zone(&self) -> Option<&Zone> {
        self.layout.as_ref()?.zone.as_ref()
    }

    /// Sets the zone of the sort keys that name none.
    pub fn set_zone(&mut self, zone: Zone) {
        self.layout.get_or_insert_default().zone = Some(zone);
    }

    /// The zone that `init` was given for the domain, or else UTC if that is the domain's zone. In
    /// any other domain the zone is unknown, because a script could write either UTC or local time.
    async fn default_zone(&self) -> Result<Option<Zone>> {
        let configured = InitAnswers::read(&self.store, ReadConsistency::Cached)
            .await?
            .key_zones
            .remove(&self.domain.value.domain);
        Ok(configured.or_else(|| Some(Zone::UTC).filter(|utc| self.domain.value.timezone == *utc)))
    }

    /// Records the formats of sort keys, from the thing's standard partition or from its unescaped
    /// one.
    pub async fn add<'a>(
        &mut self,
        sort_keys: impl Iterator<Item = &'a str>,
        is_unescaped: bool,
    ) -> Result<()> {
        let sort_keys: Vec<&str> = sort_keys
            .filter(|sort| is_unescaped || parse_sort_key(sort).is_none())
            .collect();
        if sort_keys.is_empty() {
            return Ok(());
        }
        let lacks_zone = self.zone().is_none()
            && sort_keys
                .iter()
                .any(|sort| KeyTime::parse(sort, None) == KeyTime::NeedsZone);
        if lacks_zone && let Some(zone) = self.default_zone().await? {
            self.set_zone(zone);
        }
        let layout = self.layout.get_or_insert_default();
        layout.owns_unescaped |= is_unescaped;
        for sort in sort_keys {
            match KeyTime::parse(sort, layout.zone.as_ref()) {
                KeyTime::At(_, format) if format != SortKeyFormat::standard() => {
                    layout.key_formats.insert(format);
                }
                KeyTime::NeedsZone => layout.needs_zone = true,
                KeyTime::At(..) | KeyTime::NoTime => {}
            }
        }
        Ok(())
    }

    /// Call this before adding all of the thing's keys again, to find out whether any key still
    /// needs a zone.
    pub fn reset_needs_zone(&mut self) {
        if let Some(layout) = &mut self.layout {
            layout.needs_zone = false;
        }
    }

    /// Gives up the thing's claim on its unescaped partition.
    pub fn release_unescaped(&mut self) {
        if let Some(layout) = &mut self.layout {
            layout.owns_unescaped = false;
        }
    }

    /// Whether the layout differs from the stored one.
    pub fn is_changed(&self) -> bool {
        self.layout.as_ref() != self.stored.as_ref().map(|(stored, _)| stored)
    }

    /// The writes that store a changed layout, and mark the thing as having one.
    fn pending_writes(&self) -> Result<Vec<Write>> {
        let Some(layout) = &self.layout else {
            return Ok(Vec::new());
        };
        let mut writes = Vec::new();
        if self.is_changed() {
            let mut item = layout::key(&self.thing.value.domain, &self.thing.value.thing).to_item();
            let json = text(serde_json::to_string(layout).map_err(Error::storage)?);
            item.insert(LAYOUT.into(), json.clone());
            let unchanged =
                Condition::unchanged(LAYOUT, self.stored.as_ref().map(|(_, json)| json.clone()));
            let unchanged_or_same =
                Condition::Any(vec![unchanged, Condition::Equals(LAYOUT, json)]);
            writes.push(Write::put(Table::Records, item).when(unchanged_or_same));
        }
        // A thing without an id was written by a script. It needs no mark, because reads always
        // look for its layout.
        if !self.thing.id().is_empty() && !self.thing.item.contains_key(HAS_LAYOUT) {
            let marked = self
                .thing
                .clone()
                .with_attribute(HAS_LAYOUT, AttributeValue::Bool(true));
            writes.push(
                marked
                    .with_attribute(entity::VERSION, text(random_id()))
                    .conditional_put(Some(&self.thing)),
            );
        }
        Ok(writes)
    }

    /// Stores any change, and then deletes the digests, which were built without the newly found
    /// rows.
    pub async fn finish(self) -> Result<()> {
        let writes = self.pending_writes()?;
        if writes.is_empty() {
            return Ok(());
        }
        let thing_readings = ThingReadings::new(&self.store, &self.domain, self.thing.clone());
        // Delete the digests before the commit too. If this call fails after the commit, its retry
        // finds nothing to write and returns above.
        drop_digests(&thing_readings).await?;
        if !self.store.commit(writes).await? {
            return Err(Error::Unavailable(
                "the thing changed while the formats of its keys were being recorded; try again"
                    .into(),
            ));
        }
        // Load the marked thing into the cache. Otherwise an eventually consistent read could cache
        // the unmarked thing.
        self.store
            .get_many(vec![self.thing.key()], ReadConsistency::Consistent)
            .await?;
        drop_digests(&thing_readings).await
    }

    /// The thing's standard partition key, and then its unescaped one if that belongs to the
    /// thing's domain.
    async fn partitions(&self) -> Result<Vec<String>> {
        let domain = &self.thing.value.domain;
        let name = &self.thing.value.thing;
        let mut partitions = vec![PartitionKey::new(domain, name).as_str().to_owned()];
        if name.contains('.') {
            let unescaped = unescaped_partition(domain, name);
            let owner = owner_of(&self.store, &unescaped).await?;
            if owner.is_some_and(|(owning_domain, _)| owning_domain == *domain) {
                partitions.push(unescaped);
            }
        }
        Ok(partitions)
    }

    /// Reads the thing's rows from the position `after`, and stores the layout. `zone` applies to
    /// keys that name no zone. Returns the position reached at `until`, or `None` after the last
    /// row.
    async fn scan(
        mut self,
        zone: Option<Zone>,
        after: Option<&str>,
        until: Timestamp,
    ) -> Result<Option<String>> {
        let store = self.store.clone();
        let partitions = self.partitions().await?;
        if after.is_none() {
            self.reset_needs_zone();
        }
        let (first, mut start) = decode_position(after);
        for (index, partition) in partitions.iter().enumerate().skip(first) {
            let after = start
                .take()
                .map(|sort| Key::new(Table::Metrics, partition, sort).to_item());
            let mut query = Query {
                after,
                limit: ROWS_PER_PAGE,
                ..Query::new(Table::Metrics, partition)
            };
            loop {
                let page = store.query(&query).await?;
                let sort_keys: Vec<String> = page
                    .items
                    .iter()
                    .map(|item| Key::from_item(Table::Metrics, item).sort)
                    .collect();
                if let Some(zone) = &zone
                    && sort_keys
                        .iter()
                        .any(|sort| KeyTime::parse(sort, None) == KeyTime::NeedsZone)
                {
                    self.set_zone(zone.clone());
                }
                self.add(sort_keys.iter().map(String::as_str), index > 0)
                    .await?;
                let Some(last) = page.next else { break };
                if store.now() >= until {
                    self.finish().await?;
                    return Ok(Some(encode_position(
                        index,
                        &Key::from_item(Table::Metrics, &last).sort,
                    )));
                }
                query.after = Some(last);
            }
        }
        self.finish().await.map(|()| None)
    }
}

async fn drop_digests(thing_readings: &ThingReadings) -> Result<()> {
    let digests = Digests::unchecked(thing_readings);
    digests.invalidate_range(Range::ALL).await?;
    digests.delete_status().await
}

/// Searches a thing's rows for non-standard keys, until the request's time is up. `zone` applies to
/// keys that name no zone. Returns the `after` for the next call, or `None` after the last row.
pub async fn discover_keys(
    access: &Access<Edit>,
    name: &Name,
    zone: Option<Zone>,
    after: Option<&str>,
) -> Result<Option<String>> {
    let store = access.store();
    let thing = entity::load(store, &Thing::key(access.domain_name(), name)).await?;
    KeyDiscovery::begin(store, access.stored_domain().clone(), thing)
        .await?
        .scan(zone, after, store.deadline())
        .await
}

/// Like [`discover_keys`], but searches only the unescaped partition.
pub async fn find_unescaped_rows(
    system: &System,
    domain: &Name,
    name: &Name,
    after: Option<&str>,
    until: Timestamp,
) -> Result<Option<String>> {
    let (domain, thing) =
        metrics::find_domain_and_thing(system, domain, name, ReadConsistency::Consistent).await?;
    let Some((domain, thing)) = domain.zip(thing.filter(Stored::is_live)) else {
        return Ok(None);
    };
    let after = after.map_or_else(|| encode_position(1, ""), str::to_owned);
    KeyDiscovery::begin(system.store(), domain, thing)
        .await?
        .scan(None, Some(&after), until)
        .await
}
