//! Random requests, each with the reply that the model expects and the change that it makes there.

use fastrand::Rng;

use super::truth::{Domain, LIMIT, Need, ROLES, Thing, Truth, Who};
use crate::support::*;

pub const DOMAINS: [&str; 3] = ["a", "a.b", "c"];
pub const THINGS: [&str; 3] = ["b.t", "t", "u"];
pub const USERS: [&str; 3] = ["ada", "bob", "eve"];

pub struct Move {
    pub method: &'static str,
    pub path: String,
    pub body: Value,
    pub status: u16,
    /// Of a list: all its items. Else a part of the reply.
    pub shows: Value,
    /// Whom the token in the reply is for.
    pub issues: Option<Who>,
}

impl Move {
    pub fn new(method: &'static str, path: String, body: Value, status: u16) -> Self {
        Self {
            method,
            path,
            body,
            status,
            shows: json!({}),
            issues: None,
        }
    }
}

/// `truth` becomes what it is once the move has succeeded. `fresh` has never been used before.
pub fn pick(random: &mut Rng, who: Who, truth: &mut Truth, (now, fresh): (i64, u64)) -> Move {
    let is_own = |domain: &Domain| matches!(who, Who::Key { domain: id, .. } if id == domain.id);
    let own = truth
        .iter()
        .find(|(_, domain)| is_own(domain) && random.u8(..4) > 0)
        .map(|(name, _)| *name);
    let name = own.unwrap_or(DOMAINS[random.usize(..3)]);
    let thing = THINGS[random.usize(..3)];
    let user = USERS[random.usize(..3)];
    let base = format!("/v1/domains/{name}");
    let at = format!("/v1/domains/{name}/things/{thing}");
    let step = Move::new;
    let get = |path, shows| Move {
        shows,
        ..step("GET", path, Value::Null, 200)
    };
    if matches!(who, Who::Operator) && !truth.contains_key(name) && random.bool() {
        truth.insert(
            name,
            Domain {
                id: fresh,
                ..Domain::default()
            },
        );
        return step("POST", "/v1/domains".into(), json!({"domain": name}), 201);
    }
    let mut domain = truth.get(name).cloned().unwrap_or_default();
    let old = domain.things.get(thing).cloned();
    let exists = old.is_some();
    let mut one = old.unwrap_or(Thing {
        id: fresh,
        ..Thing::default()
    });
    let hour = now - now % 3_600;
    let roll = random.u8(..106);
    // The last says whether the thing must exist, or else whether it does afterwards.
    let (need, mut made, keeps) = match roll {
        0..30 => {
            let times = if roll < 12 {
                vec![now]
            } else {
                Vec::from_iter(
                    (0..random.i64(1..24)).map(|n| hour - 3_600 * (n + 8 + fresh as i64 % 48)),
                )
            };
            let (field, value) = if roll < 12 {
                ("t", random.u64(..2 * LIMIT))
            } else {
                ("v", fresh)
            };
            times
                .iter()
                .for_each(|second| _ = one.rows.entry(*second).or_default().insert(field, value));
            let body = times
                .iter()
                .map(|second| json!({"timestamp": second, field: value}))
                .collect();
            let mode = if roll >= 24 { "replace" } else { "merge" };
            let write = step(
                "POST",
                format!("{at}/metrics?mode={mode}"),
                body,
                if one.disabled { 403 } else { 200 },
            );
            (
                Need(2, true),
                Move {
                    shows: json!({"stored": times.len()}),
                    ..write
                },
                Some(true),
            )
        }
        30..34 => {
            let to = hour - 3_600 * random.i64(7..60);
            one.rows
                .retain(|second, _| !(to - 20_000..to).contains(second));
            (
                Need(2, false),
                step(
                    "DELETE",
                    format!("{at}/metrics?from={}&to={to}", to - 20_000),
                    Value::Null,
                    200,
                ),
                None,
            )
        }
        34..44 => (
            Need(0, true),
            get(format!("{at}/metrics?limit=40"), one.range()),
            None,
        ),
        44..54 => (
            Need(0, true),
            get(
                format!("{at}/metrics/aggregate?every=1d&fields=v&fn=count,sum"),
                one.days(),
            ),
            None,
        ),
        54..57 => (
            Need(0, true),
            get(
                format!("{at}/state"),
                json!({"desired": {"n": one.desired}}),
            ),
            None,
        ),
        57..60 => (
            Need(2, true),
            step(
                "PATCH",
                format!("{at}/state"),
                json!({"reported": {"n": fresh}}),
                200,
            ),
            None,
        ),
        60..63 if !matches!(who, Who::Key { thing: Some(_), .. }) => {
            one.desired = Some(fresh);
            (
                Need(2, false),
                step(
                    "PATCH",
                    format!("{at}/state"),
                    json!({"desired": {"n": fresh}}),
                    200,
                ),
                None,
            )
        }
        60..66 => {
            one.disabled = random.u8(..3) == 0;
            (
                Need(2, false),
                step("PATCH", at, json!({"disabled": one.disabled}), 200),
                None,
            )
        }
        66..69 => (
            Need(2, false),
            step("DELETE", at, Value::Null, if exists { 202 } else { 404 }),
            Some(false),
        ),
        69..72 => (
            Need(2, false),
            step(
                "POST",
                format!("{base}/things"),
                json!({"thing": thing}),
                if exists { 409 } else { 201 },
            ),
            Some(true),
        ),
        72..75 => {
            let issues = Some(Who::Key {
                domain: domain.id,
                thing: Some(one.id),
            });
            (
                Need(2, false),
                Move {
                    issues,
                    ..step("POST", format!("{at}/keys"), json!({}), 201)
                },
                None,
            )
        }
        _ => {
            let (need, made) = in_domain(random, who, &mut domain, (&base, user), roll);
            (need, made, Some(exists))
        }
    };
    made.status = who
        .refusal(truth, (name, thing), need)
        .or((keeps.is_none() && !exists).then_some(404))
        .unwrap_or(made.status);
    if made.status < 300 {
        domain.things.remove(thing);
        domain
            .things
            .extend(keeps.unwrap_or(true).then_some((thing, one)));
        truth.remove(name);
        truth.extend((made.method != "DELETE" || made.path != base).then_some((name, domain)));
    }
    made
}

fn in_domain(
    random: &mut Rng,
    who: Who,
    domain: &mut Domain,
    (base, user): (&str, &'static str),
    roll: u8,
) -> (Need, Move) {
    let step =
        |method, path: &str, body, status| Move::new(method, format!("{base}{path}"), body, status);
    let view = Need(0, false);
    let edit = Need(2, false);
    let admin = Need(3, false);
    match roll {
        75..77 => {
            // Only the operator's keys become callers: the model does not follow a key's maker.
            let issues = matches!(who, Who::Operator).then_some(Who::Key {
                domain: domain.id,
                thing: None,
            });
            (
                admin,
                Move {
                    issues,
                    ..step("POST", "/keys", json!({"role": "editor"}), 201)
                },
            )
        }
        77..83 => {
            let role = random.usize(..4);
            let status = match (domain.members.insert(user, role), who) {
                (Some(_), _) => 200,
                (None, Who::Operator) => 201,
                (None, _) => 403,
            };
            (
                admin,
                step(
                    "PUT",
                    &format!("/memberships/{user}"),
                    json!({"role": ROLES[role]}),
                    status,
                ),
            )
        }
        83..85 => {
            let status = domain.members.remove(user).map_or(404, |_| 204);
            let is_leaving = matches!(who, Who::User(own) if own == user);
            (
                if is_leaving { view } else { admin },
                step(
                    "DELETE",
                    &format!("/memberships/{user}"),
                    Value::Null,
                    status,
                ),
            )
        }
        85..88 => {
            let status = if std::mem::replace(&mut domain.has_rule, true) {
                200
            } else {
                201
            };
            (
                edit,
                step(
                    "PUT",
                    "/rules/r",
                    json!({"field": "t", "above": LIMIT}),
                    status,
                ),
            )
        }
        88 => (
            edit,
            step(
                "DELETE",
                "/rules/r",
                Value::Null,
                if std::mem::take(&mut domain.has_rule) {
                    202
                } else {
                    404
                },
            ),
        ),
        89 if random.bool() => (admin, step("DELETE", "", Value::Null, 202)),
        89..94 => {
            let members = std::iter::once(("admin", 3)).chain(domain.members.clone());
            let members = std::collections::BTreeMap::from_iter(members).into_iter();
            let shows = members
                .map(|(username, role)| json!({"username": username, "role": ROLES[role]}))
                .collect();
            let need = if matches!(who, Who::Key { .. }) {
                admin
            } else {
                view
            };
            (
                need,
                Move {
                    shows,
                    ..step("GET", "/memberships?limit=2", Value::Null, 200)
                },
            )
        }
        100 => {
            let status = if std::mem::replace(&mut domain.has_channel, true) {
                200
            } else {
                201
            };
            // No rule names it, so nothing is sent.
            (
                admin,
                step(
                    "PUT",
                    "/channels/c",
                    json!({"kind": "ntfy", "url": "http://127.0.0.1/c"}),
                    status,
                ),
            )
        }
        101 => {
            let status = if std::mem::take(&mut domain.has_channel) {
                204
            } else {
                404
            };
            (admin, step("DELETE", "/channels/c", Value::Null, status))
        }
        102 => {
            let shows = json!(Vec::from_iter(
                domain.has_channel.then(|| json!({"name": "c"}))
            ));
            (
                admin,
                Move {
                    shows,
                    ..step("GET", "/channels?limit=2", Value::Null, 200)
                },
            )
        }
        103 => (
            admin,
            step("GET", "/audit?action=domain.created", Value::Null, 200),
        ),
        104.. => (
            view,
            Move {
                shows: domain.range(),
                ..step("GET", "/metrics?limit=100", Value::Null, 200)
            },
        ),
        _ => {
            let shows = domain
                .things
                .iter()
                .map(|(name, thing)| json!({"thing": name, "disabled": thing.disabled}))
                .collect();
            (
                view,
                Move {
                    shows,
                    ..step("GET", "/things?limit=2", Value::Null, 200)
                },
            )
        }
    }
}
