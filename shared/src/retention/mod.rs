//! How long readings are kept. Every read filters by it; DynamoDB's TTL only frees the space, a week later.

mod restamp;

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Timestamp};
use series::{
    Period,
    time::{FIRST, floor_second, from_second},
};

pub use self::restamp::restamp_domain;
use crate::{
    Error, Result, Stored,
    domains::Domain,
    jobs::{self, Task},
    store::{Write, number, number_of},
    things::Thing,
};

const WEEK: i64 = 7 * 86_400;
/// By then no request or worker that saw the old setting is still stamping rows with it.
const RESTAMP_DELAY: SignedDuration = SignedDuration::from_secs(70);

/// On a domain: pairs of a change's number and the cut-off that stood before it, in epoch seconds.
const FLOORS: &str = "$floors";
const MOST_FLOORS: usize = 32;
/// On a thing: the cut-off that stood when its own retention last changed.
const FLOOR: &str = "$floor";
/// On a thing: the domain's last change before the thing began to follow it. Earlier floors are not its own.
const FOLLOWS_AFTER: &str = "$follows_after";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    Forever,
    /// Months and years count at their mean length, so that the cut-off never steps back.
    For(Period),
}

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "forever" {
            return Ok(Self::Forever);
        }
        match text.parse::<Period>().map_err(|why| format!("{why}, or `forever`"))? {
            period if period.count() == 0 => Err("this would keep nothing; for no limit write `forever`".into()),
            period => Ok(Self::For(period)),
        }
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::For(period) = self { period.fmt(f) } else { f.write_str("forever") }
    }
}

series::serde_as_text!(Retention);

/// The retention that holds for one thing.
#[derive(Debug, Clone, Copy)]
pub struct Keep {
    period: Option<Period>,
    /// What was past retention once stays so, whether or not TTL has removed it yet. In epoch seconds.
    floor: i64,
}

fn floors(domain: &Stored<Domain>) -> Vec<(u64, i64)> {
    domain
        .item
        .get(FLOORS)
        .and_then(|floors| serde_dynamo::from_attribute_value(floors.clone()).ok())
        .unwrap_or_default()
}

fn last_change(domain: &Stored<Domain>) -> u64 {
    floors(domain).last().map_or(0, |(change, _)| *change)
}

impl Keep {
    fn new(retention: Option<Retention>, floor: Option<i64>) -> Self {
        let period = if let Some(Retention::For(period)) = retention { Some(period) } else { None };
        Self { period, floor: floor.unwrap_or(FIRST.as_second()) }
    }

    /// As if the retention had never changed.
    pub fn without_floor(retention: Option<Retention>) -> Self {
        Self::new(retention, None)
    }

    pub fn of_new_thing(domain: &Domain) -> Self {
        Self::without_floor(domain.retention)
    }

    pub(crate) fn of(domain: &Stored<Domain>, thing: &Stored<Thing>) -> Self {
        let (own, after) = (thing.value.retention, number_of(&thing.item, FOLLOWS_AFTER).unwrap_or(0));
        let inherited = floors(domain).into_iter().filter(|(change, _)| own.is_none() && *change > after);
        let floor = inherited.map(|(_, floor)| floor).chain(number_of(&thing.item, FLOOR)).max();
        Self::new(own.or(domain.value.retention), floor)
    }

    /// Readings before this are past retention.
    pub fn cutoff(&self, now: Timestamp) -> Timestamp {
        from_second(self.period.map_or(self.floor, |period| self.floor.max(floor_second(now) - period.seconds())))
    }

    /// Why a reading at that time would not be kept.
    pub fn refusal(&self, at: Timestamp, now: Timestamp) -> Option<String> {
        let cutoff = self.cutoff(now);
        (at < cutoff).then(|| match self.period.filter(|_| cutoff.as_second() > self.floor) {
            Some(period) => format!("{at} is already past the `retention` of {period}"),
            None => {
                format!("{at} is before {cutoff}, up to which an earlier `retention` has ended this thing's history")
            }
        })
    }

    /// The TTL, in epoch seconds, of an item that holds readings up to `at`.
    pub(crate) fn expires(&self, at: Timestamp, now: Timestamp) -> Option<i64> {
        let by_period = self.period.map(|period| floor_second(at) + period.seconds() + WEEK);
        let by_floor = (floor_second(at) < self.floor).then(|| floor_second(now) + WEEK);
        // DynamoDB ignores a TTL that is over five years past.
        by_period.into_iter().chain(by_floor).min().map(|expires| expires.max(floor_second(now)))
    }
}

/// A new thing, which has no past that the domain's floors could be about.
pub(crate) fn new_thing(domain: &Stored<Domain>, thing: Thing) -> Result<Stored<Thing>> {
    let (thing, change) = (Stored::new(thing)?, last_change(domain));
    Ok(if change > 0 { thing.with(FOLLOWS_AFTER, number(change)) } else { thing })
}

/// Amends the domain's next version if its retention differs, and returns what goes with that.
pub(crate) fn change_domain(old: &Stored<Domain>, new: &mut Stored<Domain>, now: Timestamp) -> Result<Vec<Write>> {
    if old.value.retention == new.value.retention {
        return Ok(Vec::new());
    }
    let (mut floors, floor) = (floors(old), Keep::of_new_thing(&old.value).cutoff(now).as_second());
    floors.retain(|(_, earlier)| *earlier > floor);
    floors.push((last_change(old) + 1, floor));
    if floors.len() > MOST_FLOORS {
        // Only after as many lengthenings in a row. The second then takes on the first's floor.
        floors[0].1 = floors.remove(0).1;
    }
    *new = new.clone().with(FLOORS, serde_dynamo::to_attribute_value(floors).map_err(Error::storage)?);
    Ok(vec![jobs::queue(&Task::RestampDomain { domain: old.value.domain.clone() }, now + RESTAMP_DELAY)?])
}

/// As [`change_domain`], for a thing.
pub(crate) fn change_thing(
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
    now: Timestamp,
) -> Result<Vec<Write>> {
    if old.value.retention == new.value.retention {
        return Ok(Vec::new());
    }
    let floor = Keep::of(domain, old).cutoff(now).as_second();
    *new = new.clone().with(FLOOR, number(floor)).with(FOLLOWS_AFTER, number(last_change(domain)));
    Ok(vec![jobs::queue(&restamp::task(&old.value), now + RESTAMP_DELAY)?])
}
