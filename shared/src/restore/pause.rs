//! Restored things raise no alerts and send no notices until they report, or an admin resumes the notices.
//!
//! A restored copy has the original's channels, and none of its devices. Without the pause it would tell those
//! channels that every thing is silent. A thing is paused while both it and its domain carry a mark, so that one
//! write resumes the whole domain.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::without;
use crate::{
    Listed, Name, Page, PageRequest, Result, Stored,
    access::{Access, Admin, View},
    domains::Domain,
    jobs::{self, Task},
    list::{Lister, Source},
    metrics::History,
    schema::Table,
    store::{Backoff, Freshness, Query, text},
    things::Thing,
};

/// On a restored domain, until an admin resumes its notices.
const PAUSED: &str = "$paused";
/// On a restored thing, until it reports. No restored reading is later than this instant.
const RESTORED_THROUGH: &str = "$restored_through";
/// The pause ends before the reading that ends it is stored. A request is over by this time.
const REVIEW_DELAY: SignedDuration = SignedDuration::from_secs(30);

#[derive(Serialize, ToSchema)]
pub struct PausedThing {
    pub thing: Name,
}

pub(super) fn pause_domain(domain: Stored<Domain>) -> Stored<Domain> {
    domain.with(PAUSED, AttributeValue::Bool(true))
}

pub(super) fn pause_thing(thing: Stored<Thing>, restored_through: Timestamp) -> Stored<Thing> {
    thing.with(RESTORED_THROUGH, text(restored_through))
}

pub(crate) fn is_paused(domain: &Stored<Domain>, thing: &Stored<Thing>) -> bool {
    domain.item.contains_key(PAUSED) && thing.item.contains_key(RESTORED_THROUGH)
}

impl History {
    /// Call this before a thing's own readings are stored. It makes no call unless the thing is paused.
    pub async fn end_pause(&self) -> Result<()> {
        if !self.thing.item.contains_key(RESTORED_THROUGH) {
            return Ok(());
        }
        let mut backoff = Backoff::default();
        loop {
            let found = self.store.get_many(vec![self.thing.key()], Freshness::Consistent).await?;
            let current = found.into_values().find_map(Stored::<Thing>::decode);
            let Some(thing) = current.filter(|thing| thing.is_live() && thing.item.contains_key(RESTORED_THROUGH))
            else {
                return Ok(());
            };
            let review = Task::Review { domain: thing.value.domain.clone(), thing: Some(thing.value.thing.clone()) };
            let writes = vec![
                without(&thing, RESTORED_THROUGH).put_over(Some(&thing)),
                jobs::queue(&review, self.now() + REVIEW_DELAY)?,
            ];
            if self.store.commit(writes).await? {
                return Ok(());
            }
            backoff.wait().await?;
        }
    }

    /// For rows that the stream tells of. Another tool's rows do not come through the API, and differ from restored
    /// ones only in being later.
    pub async fn end_pause_if_new(&self, row_times: &[Timestamp]) -> Result<()> {
        let restored_through = self.thing.time(RESTORED_THROUGH).unwrap_or(Timestamp::MAX);
        if row_times.iter().any(|at| *at > restored_through) { self.end_pause().await } else { Ok(()) }
    }
}

/// By name, without those that are disabled, which raise no alerts anyway.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<PausedThing>> {
    let domain = access.current().await?;
    if !domain.item.contains_key(PAUSED) {
        return Ok(Page { items: Vec::new(), next: None, unreadable: 0 });
    }
    let mut lister = Lister::new(access.store(), Source::Query(Query::new(Table::Things, access.name())), request);
    while let Some(found) = lister.read_entities::<Thing>().await? {
        let paused = found.into_iter().filter(|listed| is_paused(&domain, &listed.item) && !listed.item.value.disabled);
        lister.keep(
            paused.map(|Listed { position, item }| Listed { position, item: PausedThing { thing: item.value.thing } }),
        );
    }
    Ok(lister.finish())
}

/// Ends the pause of all the domain's things, and has its rules look at them.
pub async fn resume(access: &Access<Admin>) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let domain = access.current().await?;
        let review = Task::Review { domain: access.name().clone(), thing: None };
        let writes = vec![
            without(&domain, PAUSED).put_over(Some(&domain)),
            jobs::queue(&review, access.now())?,
            access.log().note("notices.resumed", access.name(), &Value::Null, &Value::Null)?,
        ];
        if access.store().commit(writes).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
