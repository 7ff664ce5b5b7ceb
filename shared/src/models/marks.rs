//! Bookkeeping attributes on the item of a domain or a thing, for alerts, restores and rows that other tools wrote.
//!
//! Requests read these items anyway, so a feature that is not in use costs no extra read.

use store::{Error, Result, Stored, entity::VERSION, get_text};

use super::{Domain, Thing};

/// On a thing: when it was created or `disabled` last changed. On a domain: when `suspended` last changed.
pub const ENABLED: &str = "$enabled";
/// On a thing whose `disabled` has changed: when it was created.
pub const CREATED: &str = "$created";
/// On a thing: when its labels last changed.
pub const LABELLED: &str = "$labelled";
/// On a domain that has rules: a value that changes with each change to them. Without it, a write looks up no rules.
pub const RULES_VERSION: &str = "$rules";
/// On a domain that has profiles: a value that changes with each change to them. Without it, a query looks up none.
pub const PROFILES_VERSION: &str = "$profiles";
/// On a domain in which a thing has or had an alias. Without it, a write looks up no alias.
pub const HAS_ALIASES: &str = "$aliases";
/// On a thing: where its display name came from. It is `user`, or a device's id and the name, with a space between.
pub const NAME_SOURCE: &str = "$name_source";
/// On a domain, until its restore has finished: the source that the restore was started with, as JSON.
pub const RESTORING: &str = "$restoring";
/// On a restored domain, until an admin resumes its notifications.
pub const PAUSED: &str = "$paused";
/// On a restored thing, until it sends a new reading. No restored reading is later than this time.
pub const RESTORED_THROUGH: &str = "$restored_through";
/// On a thing that has a [`crate::metrics::layout::KeyLayout`], so that reads of other things need not look for one.
pub const HAS_LAYOUT: &str = "$has_key_layout";
/// On the source and the target of a transfer, until its readings are copied: the transfer's id.
pub const TRANSFER: &str = "$transfer";
/// On a thing: when it last became the target of a transfer. Earlier readings raise no alerts.
pub const TRANSFERRED: &str = "$transferred";

/// When the thing was created, or 1970 if another tool wrote its item.
pub fn created_at(thing: &Stored<Thing>) -> jiff::Timestamp {
    let time = |mark| thing.time_attribute(mark);
    time(CREATED).or(time(ENABLED)).unwrap_or_default()
}

/// Whether the domain may have alert rules. If not, they need not be read.
pub fn may_have_rules(domain: &Stored<Domain>) -> bool {
    rules_version(domain).is_some()
}

/// A value that changes whenever the domain's rules do. `None` if it has no rules.
pub fn rules_version(domain: &Stored<Domain>) -> Option<&str> {
    records_version(domain, RULES_VERSION)
}

/// A value that changes whenever the domain's profiles do. `None` if it has no profiles.
pub fn profiles_version(domain: &Stored<Domain>) -> Option<&str> {
    records_version(domain, PROFILES_VERSION)
}

/// Whether any thing of the domain may have an alias.
pub fn may_have_aliases(domain: &Stored<Domain>) -> bool {
    records_version(domain, HAS_ALIASES).is_some()
}

/// The value of a mark that a domain has while it has some kind of record. A domain without an id is written by a script,
/// whose `put_item` drops the mark. Such a domain therefore always counts as having the records.
pub fn records_version<'a>(domain: &'a Stored<Domain>, mark: &str) -> Option<&'a str> {
    let version = || get_text(&domain.item, VERSION).unwrap_or_default();
    get_text(&domain.item, mark).or_else(|| domain.id().is_empty().then(version))
}

/// Whether a restore has created the domain and has not finished.
pub fn is_being_restored(domain: &Stored<Domain>) -> bool {
    domain.item.contains_key(RESTORING)
}

/// Whether the alerts of a restored thing are still paused.
pub fn is_paused(domain: &Stored<Domain>, thing: &Stored<Thing>) -> bool {
    domain.item.contains_key(PAUSED) && thing.item.contains_key(RESTORED_THROUGH)
}

/// Refuses an operation that needs all the thing's readings, while a transfer is still copying them.
pub fn require_no_transfer(thing: &Stored<Thing>) -> Result<()> {
    if !thing.item.contains_key(TRANSFER) {
        return Ok(());
    }
    let name = &thing.value.thing;
    Err(Error::Conflict {
        code: "transferring",
        detail: format!(
            "readings are still being copied to `{name}`; try again when its transfer is done"
        ),
    })
}
