//! A snooze, which mutes one thing's notifications, and the record in which it is stored.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    metrics::skew::MAX_AGE,
    models::{Domain, Thing},
};
use store::{
    Key, Name, Result, Stored, Write,
    records::{DomainRecords, Versioned},
    schema::Table,
};
use utoipa::ToSchema;

pub(crate) const SNOOZE_PREFIX: &str = "snooze#";
/// The attribute that a domain's item has from its first snooze on. Other domains read no snoozes.
pub(crate) const HAS_SNOOZES: &str = "$snoozes";

/// A period in which a thing's alerts notify nobody.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Snooze {
    pub thing: Name,
    /// When notifications resume.
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    pub note: Option<String>,
    /// Who last set the snooze: a username, or `key:ID`. Keys below `admin`, and members who have a
    /// scope, see `(user)` in place of another's username.
    pub snoozed_by: String,
    /// When the snooze was last set.
    #[schema(value_type = String, format = DateTime)]
    pub snoozed_at: Timestamp,
}

/// The body of a `snooze#THING` record. The record outlasts the snooze, because readings from the
/// snoozed time can be evaluated later.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSnooze {
    pub snooze: Snooze,
    pub thing_id: String,
    /// When the muting began. Changing a running snooze does not move this time.
    pub began: Timestamp,
}

pub(crate) fn sort_key(thing: &str) -> String {
    format!("{SNOOZE_PREFIX}{thing}")
}

/// The key of the record that holds a thing's snooze.
pub fn snooze_key(thing: &Thing) -> Key {
    Key::new(Table::Records, &thing.domain, &sort_key(&thing.thing))
}

impl StoredSnooze {
    /// The thing's latest snooze, which may have ended.
    pub async fn read(
        records: &DomainRecords,
        domain: &Stored<Domain>,
        thing: &Stored<Thing>,
    ) -> Result<Option<Self>> {
        if !domain.item.contains_key(HAS_SNOOZES) {
            return Ok(None);
        }
        let record = records.get::<Self>(sort_key(&thing.value.thing)).await?;
        Ok(record.value.filter(|stored| stored.belongs_to(thing)))
    }

    /// Whether the snooze is of this thing, and not of an earlier thing of the same name.
    pub fn belongs_to(&self, thing: &Stored<Thing>) -> bool {
        thing.id().is_empty() || thing.id() == self.thing_id
    }

    pub fn is_running(&self, now: Timestamp) -> bool {
        now < self.snooze.until
    }

    pub fn covers(&self, time: Timestamp) -> bool {
        (self.began..self.snooze.until).contains(&time)
    }

    /// The write that stores the snooze until no reading from its time can raise an alert.
    pub fn save_write(&self, record: &Versioned<Self>, now: Timestamp) -> Result<Write> {
        let remaining = self.snooze.until.duration_since(now);
        record.put(self, Some(remaining.max(SignedDuration::ZERO) + MAX_AGE))
    }
}
