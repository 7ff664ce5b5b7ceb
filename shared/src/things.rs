//! The things table.

mod address;
mod senders;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use series::{Flaw, Place, quote};
use utoipa::ToSchema;

pub use self::{address::HardwareAddress, senders::Sender};
use crate::{
    Attributes, Change, Entity, Error, Extra, Name, Page, PageRequest, Result, Store, Stored,
    access::{Access, Edit, View},
    alerts,
    domains::Domain,
    entity::{self, check_length},
    id_records,
    jobs::Task,
    list::{self, Source},
    metrics::foreign,
    retention::{self, Retention},
    schema::Table,
    store::{Backoff, Freshness, Key, Query, SortKeys, Write},
    tokens::{self, Secret},
};

const MOST_LABELS: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Thing {
    #[schema(value_type = String, read_only)]
    pub domain: Name,
    pub thing: Name,
    /// The display name.
    pub name: Option<String>,
    /// Texts to select things by, as `label=key:value`.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub attributes: Attributes,
    /// The unit of each field, by its name.
    #[serde(default)]
    pub units: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "by_name")]
    pub location: Option<Location>,
    /// How long its readings are kept, such as `90d` or `forever`. By default as long as the domain says.
    #[schema(value_type = Option<String>, example = "90d")]
    pub retention: Option<Retention>,
    /// Confirms a `retention` of under a day, which is otherwise refused. It is not stored.
    #[serde(default, skip_serializing)]
    #[schema(write_only)]
    pub confirm_retention: bool,
    /// A disabled thing keeps its history, takes no readings and raises no alerts.
    #[serde(default)]
    pub disabled: bool,
    /// The InfluxDB retention policies that it has got points of. The first keeps the plain field names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub influx_policies: Vec<String>,
    /// Attributes that another tool put into the item.
    #[serde(skip_deserializing, skip_serializing_if = "Extra::is_empty")]
    #[schema(value_type = Object, read_only)]
    pub extra: Extra,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    #[schema(minimum = -90, maximum = 90)]
    pub lat: f64,
    #[schema(minimum = -180, maximum = 180)]
    pub lon: f64,
}

/// Serde would also take a pair, and GeoJSON's has the longitude first.
fn by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Location>, D::Error> {
    let object = Option::<Attributes>::deserialize(deserializer)?;
    object.map(|object| serde_json::from_value(object.into()).map_err(serde::de::Error::custom)).transpose()
}

impl Thing {
    pub fn named(domain: Name, thing: Name) -> Self {
        let (name, labels, attributes, units, location, retention, disabled, extra) = Default::default();
        Self {
            domain,
            thing,
            name,
            labels,
            attributes,
            units,
            location,
            retention,
            confirm_retention: false,
            disabled,
            influx_policies: Vec::new(),
            extra,
        }
    }

    /// Takes as a label the tag by which a sender names this thing. Returns whether the label then says
    /// all that the tag did. It does not if another label has that value: `host=a` and `device=a` are two series.
    pub fn adopt_label(&mut self, key: &str, value: &str) -> bool {
        let is_free = self.labels.len() < MOST_LABELS && !self.labels.values().any(|other| other == value);
        if is_free && check_label(key, value).is_ok() {
            self.labels.entry(key.to_owned()).or_insert_with(|| value.to_owned());
        }
        self.labels.get(key).is_some_and(|own| own == value)
    }

    /// Takes what a sender calls this thing as its display name, unless it has one or that is its name.
    pub fn adopt_name(&mut self, written: &str) {
        if self.name.is_none() && written != &*self.thing {
            self.name = Some(written.chars().take(256).collect());
        }
    }
}

impl Entity for Thing {
    const TABLE: Table = Table::Things;
    const KIND: &'static str = "thing";
    const FIXED: &'static [&'static str] = &["domain", "thing"];

    fn extra(&mut self) -> &mut Extra {
        &mut self.extra
    }

    fn check(&self) -> Result<(), Flaw> {
        check_length("name", self.name.as_deref(), 256)?;
        if self.labels.len() > MOST_LABELS {
            return Err(Flaw::of("labels", format!("a thing has at most {MOST_LABELS} labels")));
        }
        self.labels.iter().try_for_each(|(key, value)| check_label(key, value))?;
        match self.location {
            Some(Location { lat, lon }) if lat.abs() > 90.0 || lon.abs() > 180.0 => {
                Err(Flaw::of("location", "`lat` is from -90 to 90, and `lon` from -180 to 180"))
            }
            _ => Ok(()),
        }
    }
}

fn check_label(key: &str, value: &str) -> Result<(), Flaw> {
    let field = format!("labels.{key}");
    if key.contains(':') || key.chars().count() > 128 {
        return Err(Flaw::of(&field, "a label's key has at most 128 characters, and no `:`"));
    }
    check_length(&field, Some(value), 256)
}

/// `key:value`, which selects the things that have that label.
#[derive(Debug, Clone)]
pub struct Label {
    key: String,
    value: String,
}

impl Label {
    pub fn is_on(&self, thing: &Thing) -> bool {
        thing.labels.get(&self.key) == Some(&self.value)
    }
}

impl std::str::FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once(':').ok_or_else(|| format!("write {} as `key:value`", quote(text)))?;
        Ok(Self { key: key.to_owned(), value: value.to_owned() })
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.key, self.value)
    }
}

series::serde_as_text!(Label);

pub(crate) fn key(domain: &str, thing: &str) -> Key {
    Key::new(Table::Things, domain, thing)
}

/// The first version of a thing.
pub(crate) fn fresh<N>(access: &Access<N>, thing: Thing) -> Result<Stored<Thing>> {
    Ok(alerts::new_thing(retention::new_thing(&access.domain, thing)?, access.now()))
}

/// Creates the things, with a key for each if asked. All are checked before any is written.
pub async fn create(
    access: &Access<Edit>,
    things: Vec<Thing>,
    with_keys: bool,
) -> Result<Vec<(Stored<Thing>, Option<Secret>)>> {
    let (store, several) = (access.store(), things.len() > 1);
    let (mut new, mut flaws, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (index, thing) in things.into_iter().enumerate() {
        if !names.insert(thing.thing.clone()) {
            flaws.push(Flaw::of("thing", format!("`{}` is listed twice", thing.thing)).at(Place::Index(index)));
        }
        match fresh(access, Thing { domain: access.name().clone(), ..thing }) {
            Ok(thing) => new.push((thing, with_keys.then(Secret::for_thing))),
            Err(Error::Invalid(own)) if several => {
                flaws.extend(own.into_iter().map(|flaw| flaw.at(Place::Index(index))))
            }
            Err(Error::TooLarge(detail)) if several => return Err(Error::TooLarge(format!("index {index}: {detail}"))),
            Err(error) => return Err(error),
        }
    }
    if !flaws.is_empty() {
        return Err(Error::Invalid(flaws));
    }
    refuse_taken(store, &new).await?;
    foreign::refuse_claimed(store, access.name(), Vec::from_iter(names.clone())).await?;
    // A transaction holds 100 items. A thing comes with its entry in the log, and may come with a key and
    // an id record.
    let size = if with_keys { 25 } else { 33 };
    for (done, batch) in new.chunks(size).enumerate().map(|(index, batch)| (index * size, batch)) {
        insert(access, batch).await.map_err(|error| match error {
            _ if done == 0 => error,
            Error::Conflict { code, detail } => Error::Conflict { code, detail: partly(&detail, done) },
            Error::Unavailable(detail) => Error::Unavailable(partly(&detail, done)),
            _ => error,
        })?;
    }
    foreign::queue_search(store, access.name(), Vec::from_iter(names)).await;
    Ok(new)
}

fn partly(cause: &str, done: usize) -> String {
    format!("{cause}. The first {done} things were created; any keys for them are lost, so issue new ones")
}

async fn insert(access: &Access<Edit>, batch: &[(Stored<Thing>, Option<Secret>)]) -> Result<()> {
    let store = access.store();
    let without_key = Vec::from_iter(batch.iter().filter(|(_, secret)| secret.is_none()).map(|(thing, _)| thing));
    let mut writes = id_records::supersede(store, &without_key).await?;
    for (thing, secret) in batch {
        let mut created = json!(thing);
        created["key"] = json!(secret.as_ref().map(Secret::id));
        writes.push(access.log().note("thing.created", &thing.value.thing, &Value::Null, &created)?);
        writes.push(thing.put_over(None));
        if let Some(secret) = secret {
            writes.extend(tokens::first_thing_key(access, thing, secret)?);
        }
    }
    let mut backoff = Backoff::default();
    while !store.commit(writes.clone()).await? {
        refuse_taken(store, batch).await?;
        backoff.wait().await?;
    }
    Ok(())
}

async fn refuse_taken(store: &Store, new: &[(Stored<Thing>, Option<Secret>)]) -> Result<()> {
    let mut found = store.get_many(new.iter().map(|(thing, _)| thing.key()).collect(), Freshness::Consistent).await?;
    let taken = new.iter().find_map(|(thing, _)| found.remove(&thing.key()).and_then(Stored::<Thing>::decode));
    match taken.map(|old| old.in_the_way(&old.value.thing)) {
        None => Ok(()),
        Some(Error::Conflict { code, detail }) if !found.is_empty() => {
            Err(Error::Conflict { code, detail: format!("{detail} (and {} more are taken)", found.len()) })
        }
        Some(error) => Err(error),
    }
}

/// By name: those that start with `prefix` and have all of `labels`.
pub async fn list(
    access: &Access<View>,
    prefix: Option<&Name>,
    labels: &[Label],
    request: &PageRequest,
) -> Result<Page<Stored<Thing>>> {
    let sort = prefix.map_or(SortKeys::All, |prefix| SortKeys::Prefix(prefix.to_string()));
    if request.after.as_ref().zip(prefix).is_some_and(|(after, prefix)| !after.starts_with(&**prefix)) {
        return Err(Error::malformed("cursor", "this cursor is of another list"));
    }
    let source = Source::Query(Query { sort, ..Query::new(Table::Things, access.name()) });
    list::entities(access.store(), source, request, |thing| labels.iter().all(|label| label.is_on(thing))).await
}

pub async fn get(access: &Access<View>, thing: &Name) -> Result<Stored<Thing>> {
    entity::load(access.store(), &key(access.name(), thing)).await
}

pub async fn update(access: &Access<Edit>, thing: &Name, change: impl Change<Thing>) -> Result<Stored<Thing>> {
    // Not the cached domain: the floor that a change of retention leaves is there for good.
    let domain = access.current().await?;
    let checked = |old: &Stored<Thing>| {
        let new = change(old)?;
        retention::check_confirmed(old.value.retention, new.retention, new.confirm_retention)?;
        Ok(new)
    };
    let complete = |old: &_, new: &mut _| {
        let mut writes = retention::change_thing(&domain, old, new, access.now())?;
        writes.extend(along_with_change(access, &domain, old, new)?);
        Ok(writes)
    };
    entity::update(access.store(), &key(access.name(), thing), checked, complete).await
}

/// Amends a thing's next version, and returns what goes with any change to it.
pub(crate) fn along_with_change<N>(
    access: &Access<N>,
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
) -> Result<Vec<Write>> {
    let review = alerts::change_thing(domain, old, new, access.now())?;
    Ok(review.into_iter().chain(access.log().change("thing", &old.value.thing, Some(old), Some(new))?).collect())
}

pub async fn delete(access: &Access<Edit>, thing: &Name, allow: impl Fn(&Stored<Thing>) -> Result<()>) -> Result<()> {
    let doom = |old: &Stored<Thing>| {
        allow(old)?;
        Ok((purge_task(old), Some(access.log().note("thing.deleted", thing, &Value::Null, &Value::Null)?)))
    };
    id_records::delete(access.store(), &key(access.name(), thing), doom).await
}

pub(crate) fn purge_task(thing: &Stored<Thing>) -> Task {
    let Thing { domain, thing: name, .. } = &thing.value;
    Task::PurgeThing { domain: domain.clone(), thing: name.clone(), id: thing.id().to_owned() }
}
