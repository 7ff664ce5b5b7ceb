//! A domain: one tenant, with its settings. The domains table is keyed by `domain`.
//!
//! Bookkeeping attributes of the item, besides those listed in [`crate::models`]:
//! - `$enabled`, `$rules`, `$profiles`, `$aliases`, `$restoring` and `$paused`, defined in `models/marks.rs`.
//! - `$dashboards`, defined in the `dashboards` crate.
//! - `$floors` and `$undo_until`, defined in `retention/effective.rs`.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use series::{InputError, Period, Unit, Zone, time::parse_instant};
use store::{
    Entity, Extra, Key, Name, Result, Store, Stored, entity::check_length, records::DomainRecords,
    schema::Table,
};
use utoipa::ToSchema;

use super::{Brand, Retention};

/// A tenant, with its own things, readings, members and settings.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Domain {
    pub domain: Name,
    /// The display name.
    pub name: Option<String>,
    /// The time zone of local times and of calendar buckets, unless a request gives `tz`.
    #[serde(default)]
    #[schema(value_type = String, default = "UTC", example = "Europe/Berlin")]
    pub timezone: Zone,
    /// How long readings are kept, such as `90d` or `6mo`. The default is forever. Shortening it can be undone for 7
    /// days.
    #[schema(value_type = Option<String>, example = "90d")]
    pub retention: Option<Retention>,
    /// Confirms a `retention` of under a day, which is otherwise refused. It is not stored.
    #[serde(default, skip_serializing)]
    #[schema(write_only)]
    pub confirm_retention: bool,
    /// Whether a reading for an unknown thing creates that thing.
    #[serde(default = "default_auto_create_things")]
    #[schema(default = true)]
    pub auto_create_things: bool,
    /// Readings before this date or instant are refused. The default catches clocks that were never set.
    #[serde(default = "default_earliest", deserialize_with = "date_or_instant")]
    #[schema(value_type = String, default = "2000-01-02T00:00:00Z")]
    pub earliest: Timestamp,
    /// Readings that are further in the future than this are refused.
    #[serde(default = "default_max_future")]
    #[schema(value_type = String, default = "1h")]
    pub max_future: Period,
    /// The approximate number of requests that a thing's key may make in a minute. Only an operator can change this.
    #[serde(default = "default_max_per_minute")]
    #[schema(default = 600, minimum = 1)]
    pub max_per_minute: u32,
    /// The approximate number of DynamoDB read units, and of write units, that a key or a user may use in a minute. A
    /// thing's key gets a tenth as many, and an operator ten times as many. Only an operator can change this.
    #[serde(default = "default_max_units_per_minute")]
    #[schema(default = 200_000, minimum = 1_000)]
    pub max_units_per_minute: u32,
    /// Indexes readings by time for `via=time_index`, which doubles the cost of writing them. If this is turned on
    /// later, a job indexes the earlier readings, and `via=time_index` is refused until that job has finished.
    #[serde(default)]
    pub time_index: bool,
    /// A suspended domain accepts no readings and raises no alerts. Only an operator can change this.
    #[serde(default)]
    pub suspended: bool,
    /// The domain's own brand. What it lacks comes from the installation's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brand: Option<Brand>,
    /// Attributes that another tool put into the item.
    #[serde(skip_deserializing, skip_serializing_if = "Extra::is_empty")]
    #[schema(value_type = Object, read_only)]
    pub extra: Extra,
}

impl Domain {
    pub fn key(domain: &str) -> Key {
        Key::new(Table::Domains, domain, "")
    }

    /// The domain's records, such as its rules and its audit log.
    pub fn records(store: &Store, domain: &Stored<Self>) -> DomainRecords {
        DomainRecords {
            store: store.clone(),
            domain: domain.value.domain.clone(),
            domain_id: domain.id().to_owned(),
        }
    }

    /// Why a reading at the time `at` is refused, if it is. `latest` is the current time plus `max_future`.
    pub fn rejection_reason(&self, at: Timestamp, latest: Timestamp) -> Option<String> {
        if at < self.earliest {
            return Some(format!(
                "{at} is before the domain's `earliest`, {}",
                self.earliest
            ));
        }
        (at > latest).then(|| {
            format!(
                "{at} is further ahead than the domain's `max_future`, {}",
                self.max_future
            )
        })
    }
}

impl Entity for Domain {
    const TABLE: Table = Table::Domains;
    const KIND: &'static str = "domain";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["domain"];
    const GUARDED: &'static [&'static str] = &[
        "suspended",
        "auto_create_things",
        "earliest",
        "max_future",
        "max_per_minute",
        "max_units_per_minute",
        "time_index",
        "retention",
        "brand",
    ];
    const API_ONLY: &'static [&'static str] = &["brand"];
    const LATER_PROPERTIES: &'static [&'static str] = &["brand"];

    fn extra_mut(&mut self) -> &mut Extra {
        &mut self.extra
    }

    fn check(&self) -> Result<(), InputError> {
        if self.max_per_minute == 0 {
            let detail = "this is at least 1; to stop all readings, set `suspended`";
            return Err(InputError::for_field("max_per_minute", detail));
        }
        if self.max_units_per_minute < 1_000 {
            let detail = "this is at least 1000; to stop all readings, set `suspended`";
            return Err(InputError::for_field("max_units_per_minute", detail));
        }
        check_length("name", self.name.as_deref(), 256)
    }
}

fn default_auto_create_things() -> bool {
    true
}

/// 2000-01-02T00:00:00Z.
fn default_earliest() -> Timestamp {
    Timestamp::constant(946_771_200, 0)
}

fn default_max_future() -> Period {
    Period::new(1, Unit::Hour)
}

fn default_max_per_minute() -> u32 {
    600
}

fn default_max_units_per_minute() -> u32 {
    200_000
}

fn date_or_instant<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    parse_instant(&String::deserialize(deserializer)?, &Zone::UTC, None).map_err(D::Error::custom)
}
