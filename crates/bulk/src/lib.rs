//! Changes many things in one request.
//!
//! One transaction cannot hold all the changes. So [`check`] first works out every change without
//! writing, and [`apply`] then makes them one by one, each exactly as a single update does.

use std::collections::BTreeSet;

use series::{InputError, InputErrorCode, InputLocation};
use shared::{
    access::{Access, EditThing},
    aliases::{self, ThingChange},
    models::Thing,
    things,
};
use store::{Change, Error, Name, ReadConsistency, Result, Stored};

/// The most things that one request changes. Their writes are made one at a time, and must fit
/// into the request's time.
pub const MAX_THINGS: usize = 500;
/// The reply holds all the things, and escaping can double its size. Lambda returns at most 6 MB.
const MAX_REPLY_BYTES: usize = 2 << 20;

/// A change that [`check`] has accepted.
pub struct CheckedChange<C> {
    change: C,
    old: Stored<Thing>,
    /// The thing as it would be after the change.
    pub new: Stored<Thing>,
}

/// Works out each change to the named thing, and writes nothing. Reports the invalid input of all
/// changes at once, each with its index.
pub async fn check<C: Change<Thing>>(
    access: &Access<EditThing>,
    changes: Vec<(Name, C)>,
) -> Result<Vec<CheckedChange<C>>> {
    let store = access.store();
    let domain = access.current_domain().await?;
    let key_of = |name: &Name| Thing::key(access.domain_name(), name);
    let keys = changes.iter().map(|(name, _)| key_of(name)).collect();
    let mut items = store.get_many(keys, ReadConsistency::Consistent).await?;

    let mut checked = Vec::new();
    let mut errors = Vec::new();
    let mut names = BTreeSet::new();
    for (index, (name, change)) in changes.into_iter().enumerate() {
        let at_index = |error: InputError| error.at(InputLocation::Index(index));
        if !names.insert(name.clone()) {
            let detail = format!("`{name}` is listed twice");
            errors.push(at_index(InputError::for_field("thing", detail)));
            continue;
        }
        let found = items.remove(&key_of(&name)).and_then(Stored::decode);
        let is_visible = |thing: &Stored<Thing>| thing.is_live() && access.can_see(&thing.value);
        let Some(old) = found.filter(is_visible) else {
            let error = InputError::for_field("thing", format!("there is no thing `{name}`"));
            errors.push(at_index(error.with_code(InputErrorCode::UnknownThing)));
            continue;
        };
        match things::prepare_update(access, &domain, &old, &change).await {
            Ok((new, _)) => checked.push(CheckedChange { change, old, new }),
            Err(Error::Invalid(found)) => errors.extend(found.into_iter().map(at_index)),
            Err(Error::TooLarge(detail)) => {
                let error = InputError::new(detail).with_code(InputErrorCode::TooLarge);
                errors.push(at_index(error));
            }
            Err(Error::Conflict { code, detail }) => {
                let detail = format!("`{name}` cannot be changed: {detail}");
                return Err(Error::Conflict { code, detail });
            }
            Err(error) => return Err(error),
        }
    }
    if !errors.is_empty() {
        return Err(Error::Invalid(errors));
    }
    check_reply_size(&checked)?;
    // Each change is valid alone, but two of them may claim the same alias.
    let together = Vec::from_iter(checked.iter().map(|checked| ThingChange {
        old: Some(&checked.old.value),
        new: Some(&checked.new.value),
    }));
    Box::pin(aliases::index_writes(store, &domain, &together)).await?;
    Ok(checked)
}

fn check_reply_size<C>(changes: &[CheckedChange<C>]) -> Result<()> {
    let things = Vec::from_iter(changes.iter().map(|checked| &checked.new));
    if serde_json::to_vec(&things).map_err(Error::storage)?.len() > MAX_REPLY_BYTES {
        let detail = "the things of one request take at most 2 MiB as JSON; send fewer at a time";
        return Err(Error::TooLarge(detail.into()));
    }
    Ok(())
}

/// Makes the changes in order, and returns the things. If it fails after the first change, the error
/// says how far it got.
pub async fn apply<C: Change<Thing>>(
    access: &Access<EditThing>,
    changes: Vec<CheckedChange<C>>,
) -> Result<Vec<Stored<Thing>>> {
    let mut updated = Vec::new();
    let mut has_written = false;
    for CheckedChange { change, old, new } in changes {
        // Skipping these lets a repeated request spend its time on the changes that are left.
        if old.etag() == new.etag() {
            updated.push(access.shown_thing(old));
            continue;
        }
        let name = &old.value.thing;
        let outcome = if has_written && access.is_budget_spent() {
            let detail = "the request ran out of time or of capacity units";
            Err(Error::Unavailable(detail.into()))
        } else {
            things::update(access, name, change).await
        };
        match outcome {
            Ok(thing) => updated.push(thing),
            Err(error) if has_written => return Err(stopped_at(updated.len(), name, &error)),
            Err(error) => return Err(error),
        }
        has_written = true;
    }
    Ok(updated)
}

/// The error of a request that has made the changes before `index`, and then failed with `cause`.
fn stopped_at(index: usize, thing: &Name, cause: &Error) -> Error {
    let progress = format!(
        "the patches before index {index} were applied, and the request stopped at `{thing}`"
    );
    let retry = |reason: &str| {
        Error::Unavailable(format!(
            "{progress}: {reason}. Sending the same request again is safe"
        ))
    };
    match cause {
        Error::Storage(cause) => {
            // SDK errors can name tables and accounts, so the cause goes only to the log.
            tracing::error!(cause, "storage failed");
            retry("the storage failed")
        }
        Error::Unavailable(detail) | Error::RateLimited { detail, .. } => retry(detail),
        // The check had passed, so another request has changed or deleted something since.
        _ => Error::Conflict {
            code: "partly_applied",
            detail: format!("{progress}: {cause}"),
        },
    }
}
