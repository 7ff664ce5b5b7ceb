//! Tells the alert rules about changes to a thing or a domain, through timestamps on its item and a queued job.

use jiff::Timestamp;
use store::{Result, Stored, Write, text};

use crate::{
    jobs,
    models::{
        Domain, Thing,
        marks::{CREATED, ENABLED, LABELLED, created_at, may_have_rules},
    },
    tasks::ReviewRules,
};

/// Records that the thing can accept readings from `now` on.
pub fn mark_enabled(thing: Stored<Thing>, now: Timestamp) -> Stored<Thing> {
    thing.with_attribute(ENABLED, text(now))
}

/// If `disabled` or the labels have changed, stores the time in `new` and returns the job that evaluates the rules
/// again.
pub(crate) fn on_thing_change(
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
    now: Timestamp,
) -> Result<Option<Write>> {
    let disabled_changed = old.value.disabled != new.value.disabled;
    let labels_changed = old.value.labels != new.value.labels;
    if disabled_changed {
        *new = mark_enabled(new.clone(), now).with_attribute(CREATED, text(created_at(old)));
    }
    if labels_changed {
        *new = new.clone().with_attribute(LABELLED, text(now));
    }
    let review = ReviewRules {
        domain: old.value.domain.clone(),
        thing: Some(old.value.thing.clone()),
    };
    ((disabled_changed || labels_changed) && may_have_rules(domain))
        .then(|| jobs::queue(&review, now))
        .transpose()
}

/// Like [`on_thing_change`], for a change to a domain's `suspended`.
pub(crate) fn on_domain_change(
    old: &Stored<Domain>,
    new: &mut Stored<Domain>,
    now: Timestamp,
) -> Result<Option<Write>> {
    if old.value.suspended == new.value.suspended {
        return Ok(None);
    }
    *new = new.clone().with_attribute(ENABLED, text(now));
    let review = ReviewRules {
        domain: old.value.domain.clone(),
        thing: None,
    };
    may_have_rules(old)
        .then(|| jobs::queue(&review, now))
        .transpose()
}
