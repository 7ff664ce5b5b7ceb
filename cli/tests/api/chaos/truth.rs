//! The plain model of an installation, and the replies that follow from it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::support::*;

pub const ROLES: [&str; 4] = ["viewer", "responder", "editor", "admin"];
pub const LIMIT: u64 = 50;

#[derive(Clone, Default)]
pub struct Thing {
    /// Never the same for two things.
    pub id: u64,
    pub rows: BTreeMap<i64, BTreeMap<&'static str, u64>>,
    pub disabled: bool,
    pub desired: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Domain {
    pub id: u64,
    /// Each with the position of their role in [`ROLES`]. The operator `admin` is one too, and is not here.
    pub members: BTreeMap<&'static str, usize>,
    pub things: BTreeMap<&'static str, Thing>,
    pub has_rule: bool,
    pub has_channel: bool,
}

pub type Truth = BTreeMap<&'static str, Domain>;

#[derive(Clone, Copy, Debug)]
pub enum Who {
    Operator,
    User(&'static str),
    /// With the ids of what it was issued for. A domain's key is an editor's.
    Key {
        domain: u64,
        thing: Option<u64>,
    },
    Revoked,
}

/// What an operation asks: a role, and whether a thing's own key will do.
#[derive(Clone, Copy)]
pub struct Need(pub usize, pub bool);

impl Who {
    /// The status that keeps the caller out, if any.
    pub fn refusal(
        self,
        truth: &Truth,
        (name, thing): (&str, &str),
        Need(role, is_for_own): Need,
    ) -> Option<u16> {
        let (held, domain) = match (self, truth.get(name)) {
            (Self::Revoked, _) => return Some(401),
            (Self::Key { domain: id, thing }, domain) => {
                let own = truth.values().find(|domain| domain.id == id);
                if !own.is_some_and(|own| {
                    thing.is_none_or(|id| own.things.values().any(|thing| thing.id == id))
                }) {
                    return Some(401);
                }
                (
                    thing.is_none().then_some(2),
                    domain.filter(|domain| domain.id == id),
                )
            }
            (Self::Operator, domain) => (Some(3), domain),
            (Self::User(user), domain) => (
                domain.and_then(|domain| domain.members.get(user).copied()),
                domain.filter(|domain| domain.members.contains_key(user)),
            ),
        };
        let Some(domain) = domain else {
            return Some(404);
        };
        let is_own = matches!(self, Self::Key { thing: Some(id), .. } if domain.things.get(thing).is_some_and(|thing| thing.id == id));
        (held < Some(role) && !(is_own && is_for_own)).then_some(403)
    }
}

fn instant(second: i64) -> Value {
    json!(Timestamp::from_second(second).unwrap())
}

impl Domain {
    pub fn range(&self) -> Value {
        let mut items = BTreeMap::new();
        for (name, thing) in &self.things {
            for (second, mut item) in thing
                .rows
                .keys()
                .zip(thing.range().as_array().unwrap().clone())
            {
                item["thing"] = json!(name);
                items.insert((second, name), item);
            }
        }
        items.into_values().collect()
    }
}

impl Thing {
    pub fn range(&self) -> Value {
        let item = |(second, fields): (&i64, _)| {
            let mut item = json!(fields);
            item["timestamp"] = instant(*second);
            item
        };
        self.rows.iter().map(item).collect()
    }

    /// `every=1d&fields=v&fn=count,sum`.
    pub fn days(&self) -> Value {
        let mut days = BTreeMap::<i64, (u64, u64)>::new();
        for (second, value) in self
            .rows
            .iter()
            .filter_map(|(second, fields)| Some((second, fields.get("v")?)))
        {
            let day = days.entry(second - second % 86_400).or_default();
            *day = (day.0 + 1, day.1 + value);
        }
        days.into_iter()
            .map(|(day, (count, sum))| json!({"timestamp": instant(day), "v.count": count, "v.sum": sum}))
            .collect()
    }

    pub fn latest(&self) -> Value {
        let values = self
            .rows
            .iter()
            .flat_map(|(second, fields)| fields.iter().map(move |field| (second, field)));
        values
            .map(|(second, (name, value))| {
                (
                    name.to_string(),
                    json!({"value": value, "timestamp": instant(*second)}),
                )
            })
            .collect()
    }

    pub fn is_alarming(&self) -> bool {
        !self.disabled
            && self
                .rows
                .values()
                .rev()
                .find_map(|fields| fields.get("t"))
                .is_some_and(|last| *last > LIMIT)
    }
}
