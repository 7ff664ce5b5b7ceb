//! Handles a change of retention.
//!
//! A retention of under a day must be confirmed. A change stores the previous cut-off as a floor. Shortening the
//! retention starts an undo period, during which a change stores no floor: setting the old value again then brings the
//! readings back.

use jiff::{SignedDuration, Timestamp};
use series::time::floor_second;
use store::{Error, Result, Stored, Write, number};

use super::{
    EffectiveRetention,
    effective::{self, FLOOR, FLOORS, FOLLOWS_AFTER, UNDO_UNTIL, floors},
};
use crate::{
    jobs,
    models::{Domain, Retention, Thing},
    tasks::{RestampDomain, RestampThing},
};

/// For how many days shortening the retention can be undone.
pub const UNDO_DAYS: i64 = 7;
const DAY: i64 = 86_400;
/// After this delay, no request or worker that saw the old setting is still writing rows with the old TTL.
const RESTAMP_DELAY: SignedDuration = SignedDuration::from_secs(70);
/// How many floors a domain's item keeps.
const MAX_FLOORS: usize = 32;

/// Refuses a change to a retention of under a day, unless it is confirmed. `old` is `None` on creation.
pub(crate) fn check_confirmed(
    old: Option<Retention>,
    new: Option<Retention>,
    is_confirmed: bool,
) -> Result<()> {
    match new.and_then(Retention::too_short_warning) {
        Some(warning) if new != old && !is_confirmed => Err(Error::invalid(
            "retention",
            format!("{warning}. If that is meant, add `\"confirm_retention\": true`"),
        )),
        _ => Ok(()),
    }
}

/// Whether `new` keeps readings for less time than `old`. `None` keeps them forever.
pub fn is_shortening(old: Option<Retention>, new: Option<Retention>) -> bool {
    let seconds = |retention| match retention {
        Some(Retention::For(period)) => period.seconds(),
        _ => i64::MAX,
    };
    seconds(new) < seconds(old)
}

fn end_of_undo(now: Timestamp) -> i64 {
    floor_second(now) + UNDO_DAYS * DAY
}

/// The number of the last change that gave the domain a floor, or 0.
fn last_change(domain: &Stored<Domain>) -> i64 {
    floors(domain).last().map_or(0, |(change, _)| *change)
}

/// Builds the item of a new thing. The domain's existing floors do not apply to it.
pub(crate) fn new_thing(domain: &Stored<Domain>, thing: Thing) -> Result<Stored<Thing>> {
    check_confirmed(None, thing.retention, thing.confirm_retention)?;
    let thing = Stored::new(thing)?;
    let change = last_change(domain);
    Ok(if change > 0 {
        thing.with_attribute(FOLLOWS_AFTER, number(change))
    } else {
        thing
    })
}

/// If the retention has changed, stores the floor and the undo period in `new`, and returns the job that updates TTLs.
pub(crate) fn on_domain_change(
    old: &Stored<Domain>,
    new: &mut Stored<Domain>,
    now: Timestamp,
) -> Result<Vec<Write>> {
    if old.value.retention == new.value.retention {
        return Ok(Vec::new());
    }
    let old_retention = EffectiveRetention {
        undo_until: effective::undo_until(&old.item),
        ..EffectiveRetention::of_new_thing(&old.value)
    };
    if !old_retention.can_undo(now) {
        let floor = old_retention.cutoff(now).as_second();
        let mut floors = floors(old);
        floors.retain(|(_, earlier)| *earlier > floor);
        floors.push((floor_second(now).max(last_change(old) + 1), floor));
        if floors.len() > MAX_FLOORS {
            // Reached only after 32 increases in a row. Merge the two oldest entries and keep the later cut-off.
            let (_, latest_cutoff) = floors.remove(0);
            floors[0].1 = latest_cutoff;
        }
        let floors = serde_dynamo::to_attribute_value(floors).map_err(Error::storage)?;
        *new = new.clone().with_attribute(FLOORS, floors);
    }
    if is_shortening(old.value.retention, new.value.retention) {
        *new = new
            .clone()
            .with_attribute(UNDO_UNTIL, number(end_of_undo(now)));
    }
    let domain = old.value.domain.clone();
    let restamp = jobs::queue(&RestampDomain { domain }, now + RESTAMP_DELAY)?;
    Ok(vec![restamp])
}

/// Like [`on_domain_change`], for a thing. The thing keeps any undo period that it had through its domain.
pub(crate) fn on_thing_change(
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
    now: Timestamp,
) -> Result<Vec<Write>> {
    if old.value.retention == new.value.retention {
        return Ok(Vec::new());
    }
    let old_retention = EffectiveRetention::of(domain, old);
    let effective_setting =
        |thing: &Stored<Thing>| thing.value.retention.or(domain.value.retention);
    let undo_until = if is_shortening(effective_setting(old), effective_setting(new)) {
        end_of_undo(now)
    } else {
        old_retention.undo_until
    };
    *new = (new.clone())
        .with_attribute(FLOOR, number(old_retention.final_cutoff(now).as_second()))
        .with_attribute(FOLLOWS_AFTER, number(last_change(domain)))
        .with_attribute(UNDO_UNTIL, number(undo_until));
    let restamp = jobs::queue(&RestampThing::of(&old.value), now + RESTAMP_DELAY)?;
    Ok(vec![restamp])
}
