//! Computes the retention that applies to one thing, from its own setting, its domain's setting, and their past
//! changes.

use jiff::Timestamp;
use series::{
    Period,
    time::{FIRST, floor_second, from_second},
};
use store::{Item, Stored, get_number};

use crate::models::{Domain, Retention, Thing};

/// A week in seconds. TTL removes an item this long after its readings have expired permanently.
pub const WEEK: i64 = 7 * 86_400;

/// On a domain: pairs of a change's number and the cut-off before that change, in epoch seconds. The numbers increase,
/// and each is at least the change's time in epoch seconds. Items from release 0.1.0 count them from 1.
pub(super) const FLOORS: &str = "$floors";
/// On a thing: its [`EffectiveRetention::final_cutoff`] when its own retention last changed.
pub(super) const FLOOR: &str = "$floor";
/// On a thing: the number of the domain's last change before the thing began to follow the domain's retention. Only
/// later floors apply to the thing.
pub(super) const FOLLOWS_AFTER: &str = "$follows_after";
/// On a domain or a thing: the end of its undo period, in epoch seconds.
pub(super) const UNDO_UNTIL: &str = "$undo_until";

/// The retention that applies to one thing.
#[derive(Debug, Clone, Copy)]
pub struct EffectiveRetention {
    /// `None` keeps readings forever.
    pub(super) period: Option<Period>,
    /// Readings before this epoch second stay expired, whether or not TTL has removed them yet.
    pub(super) floor: i64,
    /// Until this epoch second, a longer retention brings back all readings from the floor on.
    pub(super) undo_until: i64,
}

pub(super) fn floors(domain: &Stored<Domain>) -> Vec<(i64, i64)> {
    domain
        .item
        .get(FLOORS)
        .and_then(|floors| serde_dynamo::from_attribute_value(floors.clone()).ok())
        .unwrap_or_default()
}

pub(super) fn undo_until(item: &Item) -> i64 {
    get_number(item, UNDO_UNTIL).unwrap_or(0)
}

impl EffectiveRetention {
    fn new(retention: Option<Retention>, floor: Option<i64>) -> Self {
        let period = match retention {
            Some(Retention::For(period)) => Some(period),
            _ => None,
        };
        Self {
            period,
            floor: floor.unwrap_or(FIRST.as_second()),
            undo_until: 0,
        }
    }

    /// The given retention, as if it had never changed.
    pub fn without_floor(retention: Option<Retention>) -> Self {
        Self::new(retention, None)
    }

    pub fn of_new_thing(domain: &Domain) -> Self {
        Self::without_floor(domain.retention)
    }

    pub fn of(domain: &Stored<Domain>, thing: &Stored<Thing>) -> Self {
        let own_floor = get_number(&thing.item, FLOOR);
        let own_undo = undo_until(&thing.item);
        if thing.value.retention.is_some() {
            return Self {
                undo_until: own_undo,
                ..Self::new(thing.value.retention, own_floor)
            };
        }
        let follows_after: i64 = get_number(&thing.item, FOLLOWS_AFTER).unwrap_or(0);
        // A change to the domain during the thing's own undo period gives the thing no floor.
        let inherited = floors(domain)
            .into_iter()
            .filter(|(change, _)| *change > follows_after && *change >= own_undo);
        let floor = inherited.map(|(_, floor)| floor).chain(own_floor).max();
        Self {
            undo_until: own_undo.max(undo_until(&domain.item)),
            ..Self::new(domain.value.retention, floor)
        }
    }

    /// Readings before this are past retention.
    pub fn cutoff(&self, now: Timestamp) -> Timestamp {
        let by_period = self
            .period
            .map(|period| floor_second(now) - period.seconds());
        from_second(by_period.map_or(self.floor, |cutoff| cutoff.max(self.floor)))
    }

    pub(super) fn can_undo(&self, now: Timestamp) -> bool {
        floor_second(now) < self.undo_until
    }

    /// Readings before this have expired permanently. It is earlier than the cut-off during an undo period.
    pub fn final_cutoff(&self, now: Timestamp) -> Timestamp {
        if self.can_undo(now) {
            from_second(self.floor)
        } else {
            self.cutoff(now)
        }
    }

    /// Why a reading at the time `at` would not be kept. `None` if it would.
    pub fn rejection_reason(&self, at: Timestamp, now: Timestamp) -> Option<String> {
        let cutoff = self.cutoff(now);
        if at >= cutoff {
            return None;
        }
        Some(match self.period {
            Some(period) if cutoff.as_second() > self.floor => {
                format!("{at} is already past the `retention` of {period}")
            }
            _ => format!(
                "{at} is before {cutoff}, and an earlier `retention` has expired this thing's readings up to then"
            ),
        })
    }

    /// The TTL, in epoch seconds, of an item that holds readings up to `at`. It is a week after they expire
    /// permanently, so that after a last-minute increase of the retention, the job that updates TTLs still reaches the
    /// item in time.
    pub fn ttl(&self, at: Timestamp, now: Timestamp) -> Option<i64> {
        let by_period = self
            .period
            .map(|period| (floor_second(at) + period.seconds()).max(self.undo_until) + WEEK);
        let by_floor = (floor_second(at) < self.floor).then(|| floor_second(now) + WEEK);
        // DynamoDB ignores a TTL that is more than five years in the past.
        by_period
            .into_iter()
            .chain(by_floor)
            .min()
            .map(|expires| expires.max(floor_second(now)))
    }
}
