//! A thing: one device or other source of readings. The things table is keyed by `domain` and `thing`.
//!
//! To add a field, declare it in [`Thing`] and give it a value in [`Thing::new`]. Make it an `Option` or give it
//! `#[serde(default)]`, because stored items lack it. Any rule for its values goes into `check` below. Storage, the
//! API's requests and replies, and the audit log all follow from the struct. CONTRIBUTING.md has the remaining steps,
//! for backups and the docs.
//!
//! Bookkeeping attributes of the item, besides those listed in [`crate::models`]:
//! - `$enabled`, `$labelled`, `$name_source`, `$restored_through` and `$has_key_layout`, defined in `models/marks.rs`.
//! - `$floor`, `$follows_after` and `$undo_until`, defined in `retention/effective.rs`.
//! - `$restored`, defined in the `restore` crate.

use std::collections::BTreeMap;

use fields::{Correction, FieldModel, FieldSettings, Profile, ThingSettings};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use series::{InputError, quote};
use store::{
    Attributes, Entity, Extra, Key, Name, Result, entity::check_length,
    hardware_address::HardwareAddress, schema::Table,
};
use utoipa::ToSchema;

use super::Retention;

/// Replacing all of a thing's aliases takes three writes for each, in one transaction of at most 100.
const MAX_ALIASES: usize = 20;
const MAX_LABELS: usize = 64;

/// A thing lists at most this many policies. The fields of further policies are still stored separately.
const MAX_INFLUX_POLICIES: usize = 32;

/// A device or other source of readings.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Thing {
    #[schema(value_type = String, read_only)]
    pub domain: Name,
    /// The name that identifies the thing within its domain. Only a rename changes it.
    pub thing: Name,
    /// The display name.
    pub name: Option<String>,
    /// Key-value pairs by which things can be selected, as in `label=key:value`.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Free-form JSON for your own use.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub attributes: Attributes,
    /// The unit of each field, by the field's name.
    #[serde(default)]
    pub units: BTreeMap<String, String>,
    /// How each field is shown, computed and aggregated, by the field's name. These settings win over those of profiles.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, FieldSettings>,
    /// Calibrations and meter replacements. They apply when readings are read, and change no stored reading.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<Correction>,
    /// Further device ids that write to this thing. Each is unique in the domain, and is no thing's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Name>,
    #[serde(default, deserialize_with = "location_from_object")]
    pub location: Option<Location>,
    /// How long the thing's readings are kept, such as `90d` or `forever`. The default is the domain's `retention`.
    #[schema(value_type = Option<String>, example = "90d")]
    pub retention: Option<Retention>,
    /// Confirms a `retention` of under a day, which is otherwise refused. It is not stored.
    #[serde(default, skip_serializing)]
    #[schema(write_only)]
    pub confirm_retention: bool,
    /// A disabled thing keeps its stored readings, but accepts no new readings and raises no alerts.
    #[serde(default)]
    pub disabled: bool,
    /// The InfluxDB retention policies for which the thing has received points. The first uses the plain field names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub influx_policies: Vec<String>,
    /// Attributes that another tool put into the item.
    #[serde(skip_deserializing, skip_serializing_if = "Extra::is_empty")]
    #[schema(value_type = Object, read_only)]
    pub extra: Extra,
}

impl Thing {
    pub const MAX_NAME_CHARS: usize = 256;

    pub fn key(domain: &str, thing: &str) -> Key {
        Key::new(Table::Things, domain, thing)
    }

    /// Whether the thing has all of these labels.
    pub fn has_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        let mut wanted = labels.iter();
        wanted.all(|(key, value)| self.labels.get(key) == Some(value))
    }

    /// A thing with the default value in every other field.
    pub fn new(domain: Name, thing: Name) -> Self {
        Self {
            domain,
            thing,
            name: None,
            labels: BTreeMap::new(),
            attributes: Attributes::new(),
            units: BTreeMap::new(),
            fields: BTreeMap::new(),
            corrections: Vec::new(),
            aliases: Vec::new(),
            location: None,
            retention: None,
            confirm_retention: false,
            disabled: false,
            influx_policies: Vec::new(),
            extra: Extra::new(),
        }
    }

    /// The thing's effective settings. `profiles` are all the domain's profiles, in order of name.
    pub fn field_model(&self, profiles: &[Profile]) -> FieldModel {
        FieldModel::new(self.own_settings(), profiles)
    }

    pub(crate) fn own_settings(&self) -> ThingSettings<'_> {
        ThingSettings {
            labels: &self.labels,
            attributes: &self.attributes,
            units: &self.units,
            fields: &self.fields,
            corrections: &self.corrections,
        }
    }

    /// Whether `name` is one of the aliases, in any spelling of a hardware address.
    pub fn has_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| is_same_name(alias, name))
    }

    /// Whether a reading that is sent under `name` is for this thing. Such a name cannot be added as an alias.
    pub fn is_called(&self, name: &str) -> bool {
        is_same_name(&self.thing, name) || self.has_alias(name)
    }

    /// Adds as a label the tag by which a sender identifies this thing. Returns whether the thing has that label
    /// afterwards. The label is not added if another label has the same value: `host=a` and `device=a` are two series.
    ///
    /// One label stands for the name and all aliases, so that a new device continues the fields of the one before.
    pub fn add_label_if_absent(&mut self, key: &str, value: &str) -> bool {
        let is_alias = |name: &str| self.has_alias(&Name::sanitize(name));
        if let Some(own) = self.labels.get(key) {
            return own == value || is_alias(value) || is_alias(own);
        }
        let is_free =
            self.labels.len() < MAX_LABELS && !self.labels.values().any(|other| other == value);
        if is_free && check_label(key, value).is_ok() {
            self.labels.insert(key.to_owned(), value.to_owned());
        }
        self.labels.contains_key(key)
    }

    /// Records that the thing receives points for an InfluxDB retention policy. Returns whether the policy was added.
    pub fn add_influx_policy(&mut self, policy: &str) -> bool {
        let is_known = self.influx_policies.iter().any(|known| known == policy);
        if is_known || self.influx_policies.len() >= MAX_INFLUX_POLICIES {
            return false;
        }
        self.influx_policies.push(policy.to_owned());
        true
    }

    /// Uses the sender's name for the thing as its display name, unless it has one or that name is one of its ids.
    pub fn set_name_if_absent(&mut self, sender_name: &str) {
        let is_id = self.is_called(sender_name) || self.has_alias(&Name::sanitize(sender_name));
        if self.name.is_none() && !is_id {
            self.name = Some(sender_name.chars().take(Self::MAX_NAME_CHARS).collect());
        }
    }
}

impl Entity for Thing {
    const TABLE: Table = Table::Things;
    const KIND: &'static str = "thing";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["domain", "thing"];
    const GUARDED: &'static [&'static str] = &["disabled", "retention", "aliases"];
    const API_ONLY: &'static [&'static str] = &["aliases"];
    const LATER_PROPERTIES: &'static [&'static str] = &["fields", "corrections", "aliases"];

    fn extra_mut(&mut self) -> &mut Extra {
        &mut self.extra
    }

    fn check(&self) -> Result<(), InputError> {
        check_length("name", self.name.as_deref(), Self::MAX_NAME_CHARS)?;
        if self.labels.len() > MAX_LABELS {
            let detail = format!("a thing has at most {MAX_LABELS} labels");
            return Err(InputError::for_field("labels", detail));
        }
        for (key, value) in &self.labels {
            check_label(key, value)?;
        }
        if let Some(Location { lat, lon }) = self.location
            && (lat.abs() > 90.0 || lon.abs() > 180.0)
        {
            let detail = "`lat` is from -90 to 90, and `lon` from -180 to 180";
            return Err(InputError::for_field("location", detail));
        }
        check_aliases(&self.thing, &self.aliases)?;
        fields::check_settings(&self.fields)?;
        fields::check_corrections(&self.corrections)
    }
}

fn is_same_name(one: &str, other: &str) -> bool {
    one == other || HardwareAddress::is_same(one, other)
}

fn check_aliases(thing: &Name, aliases: &[Name]) -> Result<(), InputError> {
    let refuse = |detail: String| Err(InputError::for_field("aliases", detail));
    if aliases.len() > MAX_ALIASES {
        return refuse(format!("a thing has at most {MAX_ALIASES} aliases"));
    }
    for (index, alias) in aliases.iter().enumerate() {
        if is_same_name(alias, thing) {
            return refuse(format!("`{alias}` is the thing's own name"));
        }
        if aliases[..index]
            .iter()
            .any(|earlier| is_same_name(earlier, alias))
        {
            return refuse(format!("`{alias}` is listed twice"));
        }
    }
    Ok(())
}

fn check_label(key: &str, value: &str) -> Result<(), InputError> {
    let field = format!("labels.{key}");
    if key.contains(':') || key.chars().count() > 128 {
        let detail = "a label's key has at most 128 characters, and no `:`";
        return Err(InputError::for_field(&field, detail));
    }
    check_length(&field, Some(value), 256)
}

/// A position in decimal degrees.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    #[schema(minimum = -90, maximum = 90)]
    pub lat: f64,
    #[schema(minimum = -180, maximum = 180)]
    pub lon: f64,
}

/// Accepts only an object. Serde would also accept a pair, which is ambiguous: GeoJSON puts the longitude first.
fn location_from_object<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Location>, D::Error> {
    let object = Option::<Attributes>::deserialize(deserializer)?;
    object
        .map(|object| serde_json::from_value(object.into()).map_err(serde::de::Error::custom))
        .transpose()
}

/// A label filter, written `key:value`. It matches the things that have that label.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct Label {
    key: String,
    value: String,
}

impl Label {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn matches(&self, thing: &Thing) -> bool {
        thing.labels.get(&self.key) == Some(&self.value)
    }
}

impl std::str::FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text
            .split_once(':')
            .ok_or_else(|| format!("write {} as `key:value`", quote(text)))?;
        Ok(Self {
            key: key.to_owned(),
            value: value.to_owned(),
        })
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.key, self.value)
    }
}
