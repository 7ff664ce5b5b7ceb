//! The thing that a request is about to transfer, and the checks that all kinds of transfer share.

use jiff::Timestamp;
use series::Range;
use shared::{
    access::Access,
    metrics::{Order, ThingReadings},
    models::{Domain, Thing, Token, marks},
};
use store::{Error, Name, Result, Stored, entity};

use crate::{keys, model::RevokedKey};

/// The switch has to fit one transaction, whose 100 items also include two for each alias.
const MAX_KEYS: usize = 40;

/// A live thing that can be transferred. Everything in it comes from consistent reads.
pub struct Source {
    pub domain: Stored<Domain>,
    pub readings: ThingReadings,
    pub keys: Vec<Token>,
}

impl Source {
    pub async fn load<N>(access: &Access<N>, name: &Name) -> Result<Self> {
        let store = access.store();
        let domain = access.current_domain().await?;
        let thing = entity::load::<Thing>(store, &Thing::key(access.domain_name(), name)).await?;
        marks::require_no_transfer(&thing)?;
        let keys = keys::list(store, &thing).await?;
        if keys.len() > MAX_KEYS {
            let detail = format!(
                "`{name}` has {} keys, and a transfer allows {MAX_KEYS}; revoke those that are not in use",
                keys.len()
            );
            return Err(conflict("too_many_keys", detail));
        }
        let readings = ThingReadings::new(store, &domain, thing).strict();
        require_portable_rows(&readings).await?;
        Ok(Self {
            domain,
            readings,
            keys,
        })
    }

    pub fn thing(&self) -> &Stored<Thing> {
        self.readings.stored_thing()
    }

    pub fn revoked_keys(&self) -> Vec<RevokedKey> {
        let revoked = |key: &Token| RevokedKey {
            id: key.id.clone(),
            name: key.name.clone(),
        };
        self.keys.iter().map(revoked).collect()
    }

    /// The time of the oldest reading in `range`.
    pub async fn first_time(&self, range: Range) -> Result<Option<Timestamp>> {
        let first = self.readings.first_row(range, Order::Asc).await?;
        Ok(first.map(|reading| reading.at))
    }
}

/// Rows keep their sort keys when they are copied. That is enough unless reading them depends on
/// a setting of the source.
async fn require_portable_rows(readings: &ThingReadings) -> Result<()> {
    let sources = readings.sources().await?;
    if let Some(error) = sources.ambiguity_error() {
        return Err(error);
    }
    let needs_settings = sources
        .layout
        .as_ref()
        .is_some_and(|layout| layout.zone.is_some() || layout.needs_zone || layout.owns_unescaped);
    if needs_settings {
        let detail = format!(
            "another tool stores rows of `{}` under local times or unescaped dots, and such rows cannot be \
             transferred; export the readings and import them instead",
            readings.thing().thing
        );
        return Err(conflict("foreign_rows", detail));
    }
    Ok(())
}

/// Refuses a transfer whose oldest reading, at `first`, the target would not keep. `advice` says
/// what the caller can do about it.
pub fn require_retained(
    target: &ThingReadings,
    first: Option<Timestamp>,
    advice: &str,
) -> Result<()> {
    let reason = first.and_then(|first| target.retention().rejection_reason(first, target.now()));
    let Some(reason) = reason else {
        return Ok(());
    };
    let Thing { domain, thing, .. } = target.thing();
    let detail =
        format!("`{thing}` in `{domain}` would not keep the oldest readings: {reason}; {advice}");
    Err(conflict("shorter_retention", detail))
}

pub fn conflict(code: &'static str, detail: String) -> Error {
    Error::Conflict { code, detail }
}
