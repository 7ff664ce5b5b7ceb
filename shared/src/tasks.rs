//! The tasks that a change to a user, a domain or a thing queues. The worker runs them.

use serde::{Deserialize, Serialize};
use store::{Name, Username};

use crate::{
    jobs::{Lane, Task},
    models::Thing,
};

/// Removes what belongs to a deleted user.
#[derive(Debug, Serialize, Deserialize)]
pub struct PurgeUser {
    pub username: Username,
    pub id: String,
}

impl Task for PurgeUser {
    const KIND: &'static str = "purge_user";

    fn subject(&self) -> String {
        self.username.to_string()
    }
}

/// Removes what belongs to a deleted domain.
#[derive(Debug, Serialize, Deserialize)]
pub struct PurgeDomain {
    pub domain: Name,
    pub id: String,
}

impl Task for PurgeDomain {
    const KIND: &'static str = "purge_domain";

    fn subject(&self) -> String {
        self.domain.to_string()
    }
}

/// Removes what belongs to a deleted thing.
#[derive(Debug, Serialize, Deserialize)]
pub struct PurgeThing {
    pub domain: Name,
    pub thing: Name,
    pub id: String,
}

impl Task for PurgeThing {
    const KIND: &'static str = "purge_thing";

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.thing)
    }
}

/// Looks for rows that a script stored before the thing was created, under a key with the thing's dots unescaped.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindRows {
    pub domain: Name,
    pub thing: Name,
}

impl Task for FindRows {
    const KIND: &'static str = "find_rows";

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.thing)
    }
}

/// Queues a [`RestampThing`] for each thing that follows the domain's retention.
#[derive(Debug, Serialize, Deserialize)]
pub struct RestampDomain {
    pub domain: Name,
}

impl Task for RestampDomain {
    const KIND: &'static str = "restamp_domain";

    fn subject(&self) -> String {
        self.domain.to_string()
    }
}

/// Updates the TTL of a thing's rows and digests to match its retention.
#[derive(Debug, Serialize, Deserialize)]
pub struct RestampThing {
    pub domain: Name,
    pub thing: Name,
}

impl RestampThing {
    pub fn of(thing: &Thing) -> Self {
        Self {
            domain: thing.domain.clone(),
            thing: thing.thing.clone(),
        }
    }
}

impl Task for RestampThing {
    const KIND: &'static str = "restamp_thing";

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.thing)
    }
}

/// Indexes the rows that a domain had before its `time_index` was turned on.
#[derive(Debug, Serialize, Deserialize)]
pub struct FillTimeIndex {
    pub domain: Name,
}

impl Task for FillTimeIndex {
    const KIND: &'static str = "fill_time_index";

    fn subject(&self) -> String {
        self.domain.to_string()
    }
}

/// Evaluates every alert rule again, for one thing or, if `thing` is `None`, for all things.
#[derive(Debug, Serialize, Deserialize)]
pub struct ReviewRules {
    pub domain: Name,
    pub thing: Option<Name>,
}

impl Task for ReviewRules {
    const KIND: &'static str = "review";
    const LANE: Lane = Lane::Rules;

    fn subject(&self) -> String {
        let thing = self.thing.as_deref().unwrap_or_default();
        format!("{}#{thing}", self.domain)
    }
}
