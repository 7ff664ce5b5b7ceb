//! Restoring a domain from a backup.
//!
//! What an installation has stored can be past the limits on new input: merges grow a row, and other tools know no
//! limits. So a restore has operations of its own, which store what they are given. Only an operator may use them,
//! and only on a domain that a restore has created and has not finished.

mod entities;
mod json;
pub mod pause;
pub mod people;
mod readings;
mod things;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use series::{Flaw, Place};
use utoipa::ToSchema;

pub use self::{
    json::{Batch, parse},
    readings::{SavedReading, restore_readings},
    things::{SavedThing, restore_things},
};
pub use crate::entity::extra::MASK;
use crate::{
    Entity, Error, Name, Result, Stored, Username,
    access::{Access, Admin, Operator},
    domains::{self, Domain},
    entity::{VERSION, check_length},
    random_id,
    store::{Backoff, text, text_of},
};

/// On a domain, until its restore has finished: the [`Source`], as JSON.
const RESTORING: &str = "$restoring";

/// What a restore was started with. Only a restore with the same source may finish it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RestoreSource)]
pub struct Source {
    /// The SHA-256 of the backup's lines.
    pub backup: String,
    /// The options of `thingstead restore` that decide who becomes a member.
    #[serde(default)]
    pub options: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = RestoreStatus)]
pub struct Status {
    /// Null unless a restore has created the domain and has not finished.
    #[schema(required)]
    pub unfinished: Option<Source>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RestoreStart)]
pub struct Start {
    pub source: Source,
    /// The domain as the backup has it.
    #[schema(value_type = Object)]
    pub settings: Box<RawValue>,
    /// The first admin, by default the caller.
    pub admin: Option<Username>,
}

/// What became of the items of one request.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = RestoreOutcome)]
pub struct Outcome {
    /// One entry for every item that was refused, with its `index`, a `code` and a `detail`. All others are stored.
    #[schema(value_type = Vec<Object>)]
    pub errors: Vec<Flaw>,
}

impl Outcome {
    /// Records that an item was refused. An error that is no fault of the item is passed on.
    pub(crate) fn refuse(&mut self, index: usize, error: Error) -> Result<()> {
        let flaw = match error {
            Error::Invalid(mut flaws) if !flaws.is_empty() => flaws.swap_remove(0),
            Error::TooLarge(detail) => Flaw::new(detail).with_code(series::FlawCode::TooLarge),
            Error::Conflict { detail, .. } => Flaw::new(detail),
            other => return Err(other),
        };
        self.errors.push(flaw.at(Place::Index(index)));
        Ok(())
    }
}

/// Creates the domain, marked as being restored and with its notices paused. It starts unsuspended, so that it takes
/// its readings.
pub async fn start(operator: &Operator, name: &Name, start: Start) -> Result<Stored<Domain>> {
    let lengths = check_length("backup", Some(&start.source.backup), 64).and(check_length(
        "options",
        Some(&start.source.options),
        16_384,
    ));
    lengths.map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let fixed = [("domain", json!(name)), ("suspended", json!(false))];
    let domain = entities::rebuild(&start.settings, &fixed, Stored::<Domain>::new)?;
    let domain = pause::pause_domain(domain).with(RESTORING, text(json!(start.source)));
    let admin = start.admin.as_ref().unwrap_or(&operator.username);
    domains::insert_new(&operator.caller.store, domain, admin, &operator.username).await
}

pub async fn status(access: &Access<Admin>) -> Result<Status> {
    let domain = access.current().await?;
    let unfinished = text_of(&domain.item, RESTORING).map(serde_json::from_str).transpose();
    Ok(Status { unfinished: unfinished.map_err(Error::storage)? })
}

/// Ends the restore, after which the domain takes only ordinary requests.
pub async fn finish(access: &Access<Admin>) -> Result<()> {
    access.caller.need_operator("restore a backup")?;
    let mut backoff = Backoff::default();
    let mut domain = expect_running(access).await?;
    while is_running(&domain) {
        let entry = access.log().note("domain.restored", access.name(), &Value::Null, &Value::Null)?;
        if access.store().commit(vec![without(&domain, RESTORING).put_over(Some(&domain)), entry]).await? {
            break;
        }
        backoff.wait().await?;
        domain = access.current().await?;
    }
    Ok(())
}

pub(crate) fn is_running(domain: &Stored<Domain>) -> bool {
    domain.item.contains_key(RESTORING)
}

/// The domain as it is now, if the caller may restore into it.
pub(crate) async fn expect_running<N>(access: &Access<N>) -> Result<Stored<Domain>> {
    access.caller.need_operator("restore a backup")?;
    let domain = access.current().await?;
    if !is_running(&domain) {
        let detail = format!("no restore of the domain `{}` is under way", access.name());
        return Err(Error::Conflict { code: "not_restoring", detail });
    }
    Ok(domain)
}

/// The entity's next version, without one bookkeeping attribute.
fn without<T: Entity>(entity: &Stored<T>, attribute: &str) -> Stored<T> {
    let mut next = entity.clone().with(VERSION, text(random_id()));
    Arc::make_mut(&mut next.item).remove(attribute);
    next
}
