//! The domain and the things that an import writes to. The import applies their limits itself, so
//! that it finds a row that the server would refuse before it has sent any row.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail};
use formats::{lines::SeriesName, row::Row};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;
use series::{InputError, Zone, quote};
use shared::{
    models::{Domain, Thing},
    retention::EffectiveRetention,
};
use store::{
    Name,
    hardware_address::{HardwareAddress, normalized},
};

use crate::client::{Client, paths, status_of};

/// The properties of a domain that an import uses.
const DOMAIN_PROPERTIES: &[&str] = &[
    "domain",
    "timezone",
    "retention",
    "auto_create_things",
    "earliest",
    "max_future",
    "suspended",
];
/// The properties of a thing that an import uses.
const THING_PROPERTIES: &[&str] = &[
    "domain",
    "thing",
    "name",
    "labels",
    "aliases",
    "retention",
    "disabled",
    "influx_policies",
];

/// A domain on a server.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub client: &'a Client,
    pub domain: &'a Name,
}

/// The outcome of checking a row. Unlike an `anyhow` error, which ends the import, this error
/// concerns only the row.
pub type RowResult<T> = Result<T, InputError>;

/// The thing that a name in the file refers to.
pub struct FoundThing {
    pub name: Name,
    /// `None` if the thing does not exist, or if the import cannot read things.
    pub stored: Option<Thing>,
}

/// A thing that accepts readings.
struct WritableThing {
    name: Name,
    retention: EffectiveRetention,
}

/// Where an import writes to, with a cache of what the server has said about it.
pub struct Target<'a> {
    /// `None` in a dry run that has no server to ask.
    pub server: Option<Server<'a>>,
    /// The domain's settings. `None` without a server, or if the key may not read them, which
    /// leaves the server to apply the domain's limits to each batch.
    pub domain: Option<Domain>,
    /// How the file first spells each thing's name.
    pub names_in_file: HashMap<Name, String>,
    /// The thing that `--thing` names.
    only_thing: Option<&'a Name>,
    now: Timestamp,
    /// The latest time that the domain's `max_future` allows.
    latest_allowed: Timestamp,
    /// The things that were looked up. Index 0 is for rows that name no thing, and any other index
    /// is the id of the name in the file plus one.
    things: Vec<Option<RowResult<WritableThing>>>,
    /// The domain's things by their aliases and addresses. They are listed when first needed.
    by_other_name: Option<BTreeMap<String, Name>>,
}

impl<'a> Target<'a> {
    /// Reads the domain's settings.
    pub fn new(server: Option<Server<'a>>, only_thing: Option<&'a Name>) -> Result<Self> {
        let domain: Option<Domain> = match server {
            Some(Server { client, domain }) => {
                fetch(client, &paths::domain(domain), DOMAIN_PROPERTIES, &[403])?
            }
            None => None,
        };
        let now = Timestamp::now();
        let latest_allowed = match &domain {
            Some(domain) => domain.max_future.after(now, &domain.timezone),
            None => Timestamp::MAX,
        };
        Ok(Self {
            server,
            domain,
            names_in_file: HashMap::new(),
            only_thing,
            now,
            latest_allowed,
            things: Vec::new(),
            by_other_name: None,
        })
    }

    pub fn require_not_suspended(&self) -> Result<()> {
        match &self.domain {
            Some(domain) if domain.suspended => bail!(
                "the domain `{}` is `suspended` and takes no readings",
                domain.domain
            ),
            _ => Ok(()),
        }
    }

    /// The domain's time zone, or UTC if the domain's settings are unknown.
    pub fn zone(&self) -> Zone {
        self.domain
            .as_ref()
            .map_or(Zone::UTC, |domain| domain.timezone.clone())
    }

    /// The server, if there is one and the key may read the domain and its things.
    fn readable_server(&self) -> Option<Server<'a>> {
        self.server.filter(|_| self.domain.is_some())
    }

    /// Returns `None` if the thing does not exist, or if the import cannot read things.
    pub fn fetch_thing(&self, name: &Name) -> Result<Option<Thing>> {
        match self.readable_server() {
            Some(Server { client, domain }) => fetch(
                client,
                &paths::thing(domain, name),
                THING_PROPERTIES,
                &[404],
            ),
            None => Ok(None),
        }
    }

    /// The name under which the server stores readings for `name`.
    pub fn resolve(&mut self, name: Name) -> Result<Name> {
        Ok(self.find_thing(name)?.name)
    }

    /// Finds the thing that readings for `name` go to. That is the thing of this name, unless the
    /// name is an alias, or a hardware address that a thing already has in another spelling.
    pub fn find_thing(&mut self, name: Name) -> Result<FoundThing> {
        let stored = self.fetch_thing(&name)?;
        let Some(server) = self.readable_server().filter(|_| stored.is_none()) else {
            return Ok(FoundThing { name, stored });
        };
        let by_other_name = match &mut self.by_other_name {
            Some(by_other_name) => by_other_name,
            unlisted => unlisted.insert(list_things_by_other_name(server)?),
        };
        let own_name = by_other_name.entry(normalized(&name));
        let own_name = own_name.or_insert_with(|| name.clone()).clone();
        let stored = if own_name == name {
            None
        } else {
            self.fetch_thing(&own_name)?
        };
        Ok(FoundThing {
            name: own_name,
            stored,
        })
    }

    /// Whether any of `things`, or the thing of `--thing`, already has a field that a write of line
    /// protocol named after `measurement`.
    pub fn has_measurement(&self, things: &BTreeSet<String>, measurement: &str) -> Result<bool> {
        let Some(Server { client, domain }) = self.server else {
            return Ok(false);
        };
        let is_from_measurement = |field: &String| {
            field.contains('.') && SeriesName::of(field).measurement == measurement
        };
        let things = things.iter().map(|name| Name::sanitize(name));
        for thing in things.chain(self.only_thing.cloned()) {
            let path = paths::latest(domain, Some(&thing));
            let latest: Value = fetch(client, &path, &["fields"], &[403, 404])?.unwrap_or_default();
            if let Some(fields) = latest["fields"].as_object()
                && fields.keys().any(is_from_measurement)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the row's thing, or the reason why the server would refuse the row.
    pub fn check_row(&mut self, row: &Row) -> Result<RowResult<&Name>> {
        let index = row.thing.map_or(0, |name_id| name_id + 1);
        if self.things.len() <= index {
            self.things.resize_with(index + 1, || None);
        }
        if self.things[index].is_none() {
            let name_in_file = row.thing.map(|name_id| row.names[name_id].trim());
            self.things[index] = Some(self.look_up(name_in_file)?);
        }
        let thing = match &self.things[index] {
            Some(Ok(thing)) => thing,
            Some(Err(error)) => return Ok(Err(error.clone().at(row.place))),
            None => unreachable!("the thing was looked up above"),
        };
        Ok(match self.time_rejection_reason(thing, row.at) {
            Some(reason) => Err(InputError::new(reason).at(row.place)),
            None => Ok(&thing.name),
        })
    }

    fn time_rejection_reason(&self, thing: &WritableThing, at: Timestamp) -> Option<String> {
        let domain = self.domain.as_ref()?;
        match domain.rejection_reason(at, self.latest_allowed) {
            Some(reason) => Some(format!(
                "{reason}; check `tz`, `date_order` and `precision`, or change the setting"
            )),
            None => thing.retention.rejection_reason(at, self.now),
        }
    }

    /// Finds the thing for a name in the file, or for the rows that name no thing.
    fn look_up(&mut self, name_in_file: Option<&str>) -> Result<RowResult<WritableThing>> {
        let sent_name = match self.choose_name(name_in_file) {
            Ok(name) => name,
            Err(error) => return Ok(Err(error)),
        };
        let FoundThing { name, stored } = self.find_thing(sent_name.clone())?;
        let is_own_name = |text: &str| {
            is_same_thing(text, &sent_name)
                || stored.as_ref().is_some_and(|thing| thing.is_called(text))
        };
        if let Some(other) =
            name_in_file.filter(|text| self.only_thing.is_some() && !is_own_name(text))
        {
            return Ok(Err(InputError::new(format!(
                "the row names the thing {}; leave out --thing, or give --ignore thing",
                quote(other)
            ))));
        }
        let spelling = name_in_file.unwrap_or(&name);
        if stored
            .as_ref()
            .is_some_and(|thing| !thing.aliases.is_empty())
        {
            // Several names are meant to lead to a thing that has aliases.
            let first_spelling = self.names_in_file.entry(name.clone());
            first_spelling.or_insert_with(|| spelling.to_owned());
        } else if let Err(error) = self.record_spelling(&name, spelling) {
            return Ok(Err(error));
        }
        Ok(self.check_writable(name, stored))
    }

    fn choose_name(&self, name_in_file: Option<&str>) -> RowResult<Name> {
        match (name_in_file, self.only_thing) {
            (_, Some(only_thing)) => Ok(only_thing.clone()),
            // A dry run without a server needs no real thing.
            (None, None) if self.server.is_none() => Ok(Name::sanitize("thing")),
            (None, None) => Err(InputError::new(
                "no thing is named; give --thing, or its column as `thing_field`",
            )),
            (Some(""), None) => Err(InputError::new("the thing's name is empty")),
            (Some(name), None) => Ok(Name::sanitize(name)),
        }
    }

    /// Fails if another name in the file has already been turned into the same thing's name.
    fn record_spelling(&mut self, name: &Name, spelling: &str) -> RowResult<()> {
        let first_spelling = self
            .names_in_file
            .entry(name.clone())
            .or_insert_with(|| spelling.to_owned());
        if is_same_thing(first_spelling, spelling) {
            return Ok(());
        }
        Err(InputError::new(format!(
            "{} and {} would both be the thing `{name}`; rename one",
            quote(first_spelling),
            quote(spelling)
        )))
    }

    fn check_writable(&self, name: Name, stored: Option<Thing>) -> RowResult<WritableThing> {
        let retention = match (&self.domain, stored) {
            (None, _) => None,
            (Some(_), Some(thing)) if thing.disabled => {
                return Err(InputError::new(format!(
                    "the thing `{name}` is `disabled` and takes no readings"
                )));
            }
            (Some(domain), Some(thing)) => thing.retention.or(domain.retention),
            (Some(domain), None) if domain.auto_create_things => domain.retention,
            (Some(_), None) => {
                return Err(InputError::new(format!(
                    "there is no thing `{name}`; create it, or turn on the domain's \
                     `auto_create_things`"
                )));
            }
        };
        Ok(WritableThing {
            name,
            retention: EffectiveRetention::without_floor(retention),
        })
    }
}

fn is_same_thing(name: &str, other: &str) -> bool {
    name == other || HardwareAddress::is_same(name, other)
}

/// The names of the domain's things, by the normalized spelling of each name and alias.
fn list_things_by_other_name(server: Server) -> Result<BTreeMap<String, Name>> {
    let mut by_other_name = BTreeMap::new();
    for thing in server.client.list(&paths::things(server.domain))? {
        let Ok(name) = serde_json::from_value::<Name>(thing["thing"].clone()) else {
            continue;
        };
        let aliases = thing["aliases"].as_array().into_iter().flatten();
        for other_name in aliases.filter_map(Value::as_str).chain([&*name]) {
            by_other_name.insert(normalized(other_name), name.clone());
        }
    }
    Ok(by_other_name)
}

/// Gets these `properties` of an entity. Returns `None` if the server answers with one of
/// `absent_statuses`.
///
/// The other properties are dropped, because the models refuse those that only a newer server knows.
fn fetch<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    properties: &[&str],
    absent_statuses: &[u16],
) -> Result<Option<T>> {
    match client.get(path) {
        Ok(mut entity) => {
            if let Some(members) = entity.as_object_mut() {
                members.retain(|name, _| properties.contains(&name.as_str()));
            }
            let parsed = serde_json::from_value(entity).with_context(|| {
                format!(
                    "the reply for {path} cannot be read; is this program older than the server?"
                )
            });
            parsed.map(Some)
        }
        Err(error) => match status_of(&error) {
            Some(status) if absent_statuses.contains(&status) => Ok(None),
            _ => Err(error),
        },
    }
}
