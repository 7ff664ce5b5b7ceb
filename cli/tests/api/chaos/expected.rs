//! An in-memory model of an installation, and the replies that the model predicts.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::support::*;

/// The roles, from the fewest rights to the most.
pub const ROLES: [&str; 4] = ["viewer", "responder", "editor", "admin"];
/// A domain's rule fires for a thing whose field `t` is above this value.
pub const THRESHOLD: u64 = 50;

/// A thing with its readings and state.
#[derive(Clone, Default)]
pub struct Thing {
    /// Distinguishes this thing from an earlier or later thing with the same name.
    pub id: u64,
    /// Each reading's fields, by epoch second.
    pub rows: BTreeMap<i64, BTreeMap<&'static str, u64>>,
    pub disabled: bool,
    /// The value of `n` in the desired state.
    pub desired: Option<u64>,
}

/// A domain with everything in it.
#[derive(Clone, Default)]
pub struct Domain {
    pub id: u64,
    /// Each member's role, as an index into [`ROLES`]. The operator `admin` is a member of every
    /// domain, and is not listed here.
    pub members: BTreeMap<&'static str, usize>,
    pub things: BTreeMap<&'static str, Thing>,
    pub has_rule: bool,
    pub has_channel: bool,
}

/// The domains, by name.
pub type Model = BTreeMap<&'static str, Domain>;

/// Who sends a request.
#[derive(Clone, Copy, Debug)]
pub enum Caller {
    Operator,
    User(&'static str),
    /// A key, with the ids of its domain and its thing. A key with no thing has the editor role.
    Key {
        domain: u64,
        thing: Option<u64>,
    },
    Revoked,
}

/// What a caller needs for an operation.
#[derive(Clone, Copy)]
pub struct Permission {
    /// The lowest role that is allowed, as an index into [`ROLES`].
    pub role: usize,
    /// Whether the key of the thing that the request names is allowed too.
    allows_own_key: bool,
}

impl Permission {
    pub const VIEW: Self = Self::for_role(0);
    pub const EDIT: Self = Self::for_role(2);
    pub const ADMIN: Self = Self::for_role(3);

    const fn for_role(role: usize) -> Self {
        Self {
            role,
            allows_own_key: false,
        }
    }

    pub fn or_own_key(self) -> Self {
        Self {
            allows_own_key: true,
            ..self
        }
    }
}

impl Caller {
    /// The status with which a request is refused, or `None` if the caller has the permission.
    pub fn refusal(
        self,
        model: &Model,
        domain_name: &str,
        thing_name: &str,
        permission: Permission,
    ) -> Option<u16> {
        if !self.is_authenticated(model) {
            return Some(401);
        }
        let Some(domain) = model.get(domain_name).filter(|domain| self.can_see(domain)) else {
            return Some(404);
        };
        let has_role = self.role_in(domain) >= Some(permission.role);
        let is_own_key = match (self, domain.things.get(thing_name)) {
            (
                Self::Key {
                    thing: Some(id), ..
                },
                Some(thing),
            ) => id == thing.id,
            _ => false,
        };
        let is_allowed = has_role || (is_own_key && permission.allows_own_key);
        (!is_allowed).then_some(403)
    }

    /// A key stops working when its domain or its thing is deleted.
    fn is_authenticated(self, model: &Model) -> bool {
        match self {
            Self::Operator | Self::User(_) => true,
            Self::Revoked => false,
            Self::Key {
                domain: domain_id,
                thing: thing_id,
            } => {
                let Some(domain) = model.values().find(|domain| domain.id == domain_id) else {
                    return false;
                };
                thing_id.is_none_or(|id| domain.things.values().any(|thing| thing.id == id))
            }
        }
    }

    fn can_see(self, domain: &Domain) -> bool {
        match self {
            Self::Operator => true,
            Self::User(user) => domain.members.contains_key(user),
            Self::Key { domain: id, .. } => id == domain.id,
            Self::Revoked => false,
        }
    }

    /// The caller's role in a domain that the caller can see. A thing's key has no role.
    fn role_in(self, domain: &Domain) -> Option<usize> {
        match self {
            Self::Operator => Some(Permission::ADMIN.role),
            Self::User(user) => domain.members.get(user).copied(),
            Self::Key { thing: None, .. } => Some(Permission::EDIT.role),
            Self::Key { .. } | Self::Revoked => None,
        }
    }
}

fn instant(second: i64) -> Value {
    json!(Timestamp::from_second(second).unwrap())
}

impl Domain {
    /// The expected items of a query for the readings of all the domain's things.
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
    /// The expected items of a query for all the thing's readings.
    pub fn range(&self) -> Value {
        let item = |(second, fields): (&i64, _)| {
            let mut item = json!(fields);
            item["timestamp"] = instant(*second);
            item
        };
        self.rows.iter().map(item).collect()
    }

    /// The expected items of the aggregate `every=1d&fields=v&fn=count,sum`.
    pub fn daily_totals(&self) -> Value {
        let mut days = BTreeMap::<i64, (u64, u64)>::new();
        for (second, value) in self
            .rows
            .iter()
            .filter_map(|(second, fields)| Some((second, fields.get("v")?)))
        {
            let (count, sum) = days.entry(second - second % 86_400).or_default();
            *count += 1;
            *sum += value;
        }
        days.into_iter()
            .map(|(day, (count, sum))| json!({"timestamp": instant(day), "v.count": count, "v.sum": sum}))
            .collect()
    }

    /// The expected `fields` of the thing's latest values.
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

    /// Whether the domain's rule, if there is one, should be firing for this thing.
    pub fn breaches_rule(&self) -> bool {
        !self.disabled
            && self
                .rows
                .values()
                .rev()
                .find_map(|fields| fields.get("t"))
                .is_some_and(|last| *last > THRESHOLD)
    }
}
