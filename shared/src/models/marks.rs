//! Bookkeeping attributes that alerts, restores and other tools' rows need on the item of a domain or a thing.
//!
//! They are on those items because every request reads them anyway, so a feature that is not in use costs no read.

use store::{Stored, entity::VERSION, get_text};

use super::{Domain, Thing};

/// On a thing or a domain: since when it has been able to take readings.
pub const ENABLED: &str = "$enabled";
/// On a thing: when its labels last changed.
pub const LABELLED: &str = "$labelled";
/// On a domain that has rules, and new with each change to them. Readings of other domains cost no look for rules.
pub const RULES_VERSION: &str = "$rules";
/// On a domain, until its restore has finished: what the restore was started with, as JSON.
pub const RESTORING: &str = "$restoring";

/// On a restored domain, until an admin resumes its notices.
pub const PAUSED: &str = "$paused";
/// On a restored thing, until it reports. No restored reading is later than this instant.
pub const RESTORED_THROUGH: &str = "$restored_through";
/// On a thing that has a layout, so that reads of other things need not look for one.
pub const HAS_LAYOUT: &str = "$has_key_layout";

/// Whether the domain may have rules.
pub fn may_have_rules(domain: &Stored<Domain>) -> bool {
    rules_version(domain).is_some()
}

/// A domain with no id is one that a script writes, and each `put_item` drops the stamp. Its rules are always read.
pub fn rules_version(domain: &Stored<Domain>) -> Option<&str> {
    let version = || get_text(&domain.item, VERSION).unwrap_or_default();
    get_text(&domain.item, RULES_VERSION).or_else(|| domain.id().is_empty().then(version))
}

/// Whether a restore has created the domain and has not finished.
pub fn is_being_restored(domain: &Stored<Domain>) -> bool {
    domain.item.contains_key(RESTORING)
}

/// Whether a restored thing still raises no alerts.
pub fn is_paused(domain: &Stored<Domain>, thing: &Stored<Thing>) -> bool {
    domain.item.contains_key(PAUSED) && thing.item.contains_key(RESTORED_THROUGH)
}
