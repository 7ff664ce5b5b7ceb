//! Where an import goes, and what would be refused there. Known beforehand, so that a bad row stops it all.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use formats::{lines::SeriesName, row::Row};
use jiff::Timestamp;
use series::{InputError, Zone, quote};
use shared::{
    models::{Domain, HardwareAddress, Thing},
    retention::EffectiveRetention,
};
use store::Name;

use crate::client::{Client, status_of};

struct Known {
    name: Name,
    keep: EffectiveRetention,
}

pub struct Target<'a> {
    pub server: Option<(&'a Client, &'a Name)>,
    /// `None` for a key that may not read it. The server then checks each batch as it comes.
    pub domain: Option<Domain>,
    only: Option<&'a Name>,
    now: Timestamp,
    latest: Timestamp,
    /// By the number of the name in the file, plus one.
    things: Vec<Option<Result<Known, InputError>>>,
    /// The name in the file for each name that is used.
    pub names: HashMap<Name, String>,
    /// The domain's things that are named by a hardware address. They are listed when first needed.
    by_address: Option<BTreeMap<HardwareAddress, Name>>,
}

/// `None` where the token may not read it, or there is none.
fn entity<T: serde::de::DeserializeOwned>(
    client: &Client,
    path: &str,
    absent: &[u16],
) -> Result<Option<T>> {
    match client.get(path) {
        Ok(mut found) => {
            found.as_object_mut().map(|found| found.remove("extra"));
            Ok(serde_json::from_value(found).ok())
        }
        Err(error) if status_of(&error).is_some_and(|status| absent.contains(&status)) => Ok(None),
        Err(error) => Err(error),
    }
}

impl<'a> Target<'a> {
    pub fn new(server: Option<(&'a Client, &'a Name)>, only: Option<&'a Name>) -> Result<Self> {
        let found = server
            .map(|(client, name)| entity::<Domain>(client, &format!("/v1/domains/{name}"), &[403]));
        let domain = found.transpose()?.flatten();
        let now = Timestamp::now();
        if let Some(domain) = domain.as_ref().filter(|domain| domain.suspended) {
            bail!(
                "the domain `{}` is `suspended` and takes no readings",
                domain.domain
            );
        }
        let latest = domain.as_ref().map_or(Timestamp::MAX, |domain| {
            domain.max_future.after(now, &domain.timezone)
        });
        Ok(Self {
            server,
            domain,
            only,
            now,
            latest,
            things: Vec::new(),
            names: HashMap::new(),
            by_address: None,
        })
    }

    pub fn zone(&self) -> Zone {
        self.domain
            .as_ref()
            .map_or(Zone::UTC, |domain| domain.timezone.clone())
    }

    /// `None` if there is none, or no way to ask.
    pub fn thing(&self, name: &Name) -> Result<Option<Thing>> {
        let (Some((client, domain)), Some(_)) = (self.server, &self.domain) else {
            return Ok(None);
        };
        entity(
            client,
            &format!("/v1/domains/{domain}/things/{name}"),
            &[404],
        )
    }

    /// The thing that the server gives this name's readings to: an address finds its thing in any spelling.
    pub fn resolve(&mut self, name: Name) -> Result<Name> {
        let (Some(address), Some((client, domain))) = (HardwareAddress::parse(&name), self.server)
        else {
            return Ok(name);
        };
        if self.domain.is_none() || self.thing(&name)?.is_some() {
            return Ok(name);
        }
        if self.by_address.is_none() {
            let things = client.list(&format!("/v1/domains/{domain}/things"))?;
            let names = things
                .iter()
                .filter_map(|thing| thing["thing"].as_str()?.parse::<Name>().ok());
            self.by_address = Some(
                names
                    .filter_map(|name| Some((HardwareAddress::parse(&name)?, name)))
                    .collect(),
            );
        }
        Ok(self
            .by_address
            .get_or_insert_default()
            .entry(address)
            .or_insert(name)
            .clone())
    }

    /// Whether one of the things, or the only thing, already has a field that line protocol made from `measurement`.
    pub fn has_measurement(&self, things: &BTreeSet<String>, measurement: &str) -> Result<bool> {
        let Some((client, domain)) = self.server else {
            return Ok(false);
        };
        for thing in things
            .iter()
            .map(|name| Name::sanitize(name))
            .chain(self.only.cloned())
        {
            let path = format!("/v1/domains/{domain}/things/{thing}/metrics/latest");
            let latest =
                entity::<serde_json::Value>(client, &path, &[403, 404])?.unwrap_or_default();
            let mut names = latest["fields"]
                .as_object()
                .into_iter()
                .flat_map(|fields| fields.keys());
            if names
                .any(|name| name.contains('.') && SeriesName::of(name).measurement == measurement)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The thing of a row that can be stored. The outer error ends the import.
    pub fn check_row(&mut self, row: &Row) -> Result<Result<&Name, InputError>> {
        let slot = row.thing.map_or(0, |thing| thing + 1);
        if self.things.get(slot).is_none_or(Option::is_none) {
            self.things
                .resize_with(self.things.len().max(slot + 1), || None);
            self.things[slot] = Some(self.look_up(row.thing.map(|thing| &row.names[thing]))?);
        }
        let known = match &self.things[slot] {
            Some(Ok(known)) => known,
            Some(Err(flaw)) => return Ok(Err(flaw.clone().at(row.place))),
            None => unreachable!("it was looked up above"),
        };
        let Some(domain) = &self.domain else {
            return Ok(Ok(&known.name));
        };
        let with_hint = |detail| {
            format!("{detail}; check `tz`, `date_order` and `precision`, or change the setting")
        };
        let refusal = domain
            .rejection_reason(row.at, self.latest)
            .map(with_hint)
            .or_else(|| known.keep.rejection_reason(row.at, self.now));
        Ok(refusal.map_or(Ok(&known.name), |detail| {
            Err(InputError::new(detail).at(row.place))
        }))
    }

    fn look_up(&mut self, written: Option<&str>) -> Result<Result<Known, InputError>> {
        let refuse = |detail: String| Ok(Err(InputError::new(detail)));
        let is_same = |one: &str, other: &str| one == other || HardwareAddress::is_same(one, other);
        let written = written.map(str::trim);
        let name = match (written, self.only) {
            (Some(written), Some(only)) if !is_same(written, only) => {
                return refuse(format!(
                    "the row names the thing {}; leave out --thing, or give --ignore thing",
                    quote(written)
                ));
            }
            (_, Some(only)) => only.clone(),
            (None, None) if self.server.is_none() => Name::sanitize("thing"),
            (None, None) => {
                return refuse(
                    "no thing is named; give --thing, or its column as `thing_field`".into(),
                );
            }
            (Some(""), None) => return refuse("the thing's name is empty".into()),
            (Some(written), None) => Name::sanitize(written),
        };
        let name = self.resolve(name)?;
        let written = written.unwrap_or(&name);
        let first = self
            .names
            .entry(name.clone())
            .or_insert_with(|| written.to_owned());
        if !is_same(first, written) {
            return refuse(format!(
                "{} and {} would both be the thing `{name}`; rename one",
                quote(first),
                quote(written)
            ));
        }
        let mut retention = None;
        if let Some(domain) = &self.domain {
            let thing = self.thing(&name)?;
            match &thing {
                Some(thing) if thing.disabled => {
                    return refuse(format!(
                        "the thing `{name}` is `disabled` and takes no readings"
                    ));
                }
                None if !domain.auto_create_things => {
                    return refuse(format!(
                        "there is no thing `{name}`; create it, or turn on the domain's `auto_create_things`"
                    ));
                }
                _ => retention = thing.and_then(|thing| thing.retention).or(domain.retention),
            }
        }
        Ok(Ok(Known {
            name,
            keep: EffectiveRetention::without_floor(retention),
        }))
    }
}
