//! Keeps a thing's [`KeyLayout`] up to date with the keys that turn up.

use std::collections::BTreeMap;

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
    position::{position, resume_at},
};
use crate::digest::Digests;

const WEEK: i64 = 7 * 86_400;

pub struct KeyDiscovery {
    store: Store,
    domain: Stored<Domain>,
    thing: Stored<Thing>,
    /// The layout as it was read, and its attribute.
    stored: Option<(KeyLayout, AttributeValue)>,
    layout: Option<KeyLayout>,
}

impl KeyDiscovery {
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

    pub fn zone(&self) -> Option<&Zone> {
        self.layout.as_ref()?.zone.as_ref()
    }

    /// Reads the sort keys that name no zone in this one from here on.
    pub fn set_zone(&mut self, zone: Zone) {
        self.layout.get_or_insert_default().zone = Some(zone);
    }

    /// The zone that `init` was given for the domain. Failing that, only in a UTC domain is it clear:
    /// elsewhere a script may as well write UTC as local time.
    async fn default_zone(&self) -> Result<Option<Zone>> {
        let given = InitAnswers::read(&self.store, ReadConsistency::Cached)
            .await?
            .key_zones
            .remove(&self.domain.value.domain);
        Ok(given.or_else(|| Some(Zone::UTC).filter(|utc| self.domain.value.timezone == *utc)))
    }

    /// Takes note of sort keys of the thing's own partition, or of its unescaped one.
    pub async fn add<'a>(
        &mut self,
        sorts: impl Iterator<Item = &'a str>,
        is_unescaped: bool,
    ) -> Result<()> {
        let sorts: Vec<&str> = sorts
            .filter(|sort| is_unescaped || parse_sort_key(sort).is_none())
            .collect();
        if sorts.is_empty() {
            return Ok(());
        }
        let lacks_zone = self.zone().is_none()
            && sorts
                .iter()
                .any(|sort| KeyTime::of(sort, None) == KeyTime::NeedsZone);
        if lacks_zone && let Some(zone) = self.default_zone().await? {
            self.set_zone(zone);
        }
        let layout = self.layout.get_or_insert_default();
        layout.owns_unescaped |= is_unescaped;
        for sort in sorts {
            match KeyTime::of(sort, layout.zone.as_ref()) {
                KeyTime::At(_, spelling) if spelling != SortKeyFormat::standard() => {
                    layout.key_formats.insert(spelling);
                }
                KeyTime::NeedsZone => layout.needs_zone = true,
                KeyTime::At(..) | KeyTime::NoTime => {}
            }
        }
        Ok(())
    }

    /// Call this before all of the thing's keys are added anew, which shows whether any still needs a zone.
    pub fn reset_needs_zone(&mut self) {
        if let Some(layout) = &mut self.layout {
            layout.needs_zone = false;
        }
    }

    /// Gives up the unescaped partition.
    pub fn release_unescaped(&mut self) {
        if let Some(layout) = &mut self.layout {
            layout.owns_unescaped = false;
        }
    }

    /// Whether the layout differs from the stored one.
    pub fn is_changed(&self) -> bool {
        self.layout.as_ref() != self.stored.as_ref().map(|(stored, _)| stored)
    }

    /// Stores what is new, and drops the digests that were made without those rows.
    pub async fn finish(self) -> Result<()> {
        let Some(layout) = &self.layout else {
            return Ok(());
        };
        let mut writes = Vec::new();
        if self.is_changed() {
            let mut item = layout::key(&self.thing.value.domain, &self.thing.value.thing).to_item();
            let json = text(serde_json::to_string(layout).map_err(Error::storage)?);
            item.insert(LAYOUT.into(), json.clone());
            let unchanged =
                Condition::unchanged(LAYOUT, self.stored.as_ref().map(|(_, json)| json.clone()));
            let or_same = Condition::Any(vec![unchanged, Condition::Equals(LAYOUT, json)]);
            writes.push(Write::put(Table::Records, item).when(or_same));
        }
        // A script's item is left alone: reads look for its layout anyway.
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
        if writes.is_empty() {
            return Ok(());
        }
        let thing_readings = ThingReadings::new(&self.store, &self.domain, self.thing.clone());
        // Also before the commit, since a retry after it would find nothing new and stop above.
        drop_digests(&thing_readings).await?;
        if !self.store.commit(writes).await? {
            return Err(Error::Unavailable(
                "the thing changed while its keys were being noted; try again".into(),
            ));
        }
        // This puts the marked thing into the cache, where a lagging read could put the unmarked one.
        self.store
            .get_many(vec![self.thing.key()], ReadConsistency::Consistent)
            .await?;
        drop_digests(&thing_readings).await
    }
}

async fn drop_digests(thing_readings: &ThingReadings) -> Result<()> {
    Digests::unchecked(thing_readings)
        .invalidate_range(Range::ALL)
        .await?;
    Digests::unchecked(thing_readings).delete_status().await
}

/// A few of a partition's sort keys, which show a [`KeyDiscovery`] as much as all of them would.
#[derive(Debug, Default, Clone)]
pub struct KeySamples {
    /// The lowest and highest key of each kind. Keys with no zone are sampled by week, since their offset
    /// depends on the date.
    samples: BTreeMap<(Option<SortKeyFormat>, Option<i64>), [String; 2]>,
    /// Rows whose key is a time that does not sort with ours, or that names no zone.
    pub other_format: u64,
    pub without_zone: u64,
    pub without_time: u64,
}

impl KeySamples {
    pub fn add(&mut self, sort: &str) {
        let names_no_zone = KeyTime::of(sort, None) == KeyTime::NeedsZone;
        let kind = match KeyTime::of(sort, Some(&Zone::UTC)) {
            KeyTime::At(at, spelling) => (
                Some(spelling),
                names_no_zone.then(|| at.as_second().div_euclid(WEEK)),
            ),
            KeyTime::NeedsZone | KeyTime::NoTime => (None, None),
        };
        self.other_format += u64::from(kind.0.is_some() && parse_sort_key(sort).is_none());
        self.without_zone += u64::from(names_no_zone);
        self.without_time += u64::from(kind.0.is_none());
        let [lowest, highest] = self
            .samples
            .entry(kind)
            .or_insert_with(|| [sort.to_owned(), sort.to_owned()]);
        if sort < lowest.as_str() {
            *lowest = sort.to_owned();
        } else if sort > highest.as_str() {
            *highest = sort.to_owned();
        }
    }

    pub fn key_without_time(&self) -> Option<&str> {
        self.samples
            .get(&(None, None))
            .map(|[lowest, _]| lowest.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.samples.values().flatten().map(String::as_str)
    }
}

impl KeyDiscovery {
    /// Reads through the thing's rows `after` a position, and stores what it finds. `zone` is that of the
    /// keys which name none. Returns the position that it had reached at `until`, or `None` at the end.
    async fn scan(
        mut self,
        zone: Option<Zone>,
        after: Option<&str>,
        until: Timestamp,
    ) -> Result<Option<String>> {
        let store = self.store.clone();
        let Thing {
            domain,
            thing: name,
            ..
        } = self.thing.value.clone();
        let mut partitions = vec![PartitionKey::new(&domain, &name).as_str().to_owned()];
        let unescaped = unescaped_partition(&domain, &name);
        if name.contains('.')
            && owner_of(&store, &unescaped)
                .await?
                .is_some_and(|(owner, _)| owner == domain)
        {
            partitions.push(unescaped);
        }
        if after.is_none() {
            self.reset_needs_zone();
        }
        let (first, mut start) = resume_at(after);
        for (index, partition) in partitions.iter().enumerate().skip(first) {
            let after = start
                .take()
                .map(|sort| Key::new(Table::Metrics, partition, sort).to_item());
            let mut query = Query {
                after,
                limit: 2_000,
                ..Query::new(Table::Metrics, partition)
            };
            loop {
                let page = store.query(&query).await?;
                let sorts: Vec<String> = page
                    .items
                    .iter()
                    .map(|item| Key::from_item(Table::Metrics, item).sort)
                    .collect();
                if let Some(zone) = &zone
                    && sorts
                        .iter()
                        .any(|sort| KeyTime::of(sort, None) == KeyTime::NeedsZone)
                {
                    self.set_zone(zone.clone());
                }
                self.add(sorts.iter().map(String::as_str), index > 0)
                    .await?;
                let Some(last) = page.next else { break };
                if store.now() >= until {
                    self.finish().await?;
                    return Ok(Some(position(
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

/// Reads through a thing's rows for keys unlike ours, for as long as there is time. `zone` is that of
/// the keys which name none. Returns the position to go on `after`, or `None` at the end.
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

/// As [`discover_keys`], for the unescaped partition alone.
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
    let after = after.map_or_else(|| position(1, ""), str::to_owned);
    KeyDiscovery::begin(system.store(), domain, thing)
        .await?
        .scan(None, Some(&after), until)
        .await
}
