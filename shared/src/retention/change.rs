//! Changing a retention: the confirmation of a very short one, the floor that a change leaves, and the
//! undo period that a shortening starts.
//!
//! A change fixes the cut-off that stood before it as a floor, so that lengthening revives nothing.
//! During an undo period a change leaves no floor, which is all that undoing takes.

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

/// How long a shortening can be undone.
pub const UNDO_DAYS: i64 = 7;
const DAY: i64 = 86_400;
/// By then no request or worker that saw the old setting is still stamping rows with it.
const RESTAMP_DELAY: SignedDuration = SignedDuration::from_secs(70);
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

/// Whether `new` keeps readings for less time than `old`. `None` keeps them for ever.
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

fn last_change(domain: &Stored<Domain>) -> i64 {
    floors(domain).last().map_or(0, |(change, _)| *change)
}

/// A new thing, which has no past that the domain's floors could be about.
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

/// Amends the domain's next version if its retention differs, and returns what goes with that.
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
            // Only after as many lengthenings in a row. The second then takes on the first's floor.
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

/// As [`on_domain_change`], for a thing. It keeps an undo period that it had through its domain.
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
