//! Generates random requests, each with the reply that the model expects and its effect on the
//! model.

use std::{collections::BTreeMap, mem};

use fastrand::Rng;

use super::expected::{Caller, Domain, Model, Permission, ROLES, THRESHOLD, Thing};
use crate::support::*;

/// The names have dots so that a thing of one domain could be confused with a thing of another:
/// `a` with `b.t`, and `a.b` with `t`.
pub const DOMAINS: [&str; 3] = ["a", "a.b", "c"];
pub const THINGS: [&str; 3] = ["b.t", "t", "u"];
pub const USERS: [&str; 3] = ["ada", "bob", "eve"];

/// A request, with the reply that the model expects.
pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub body: Value,
    /// The expected status.
    pub status: u16,
    /// For a list, an array of the items of all pages. Otherwise, a part of the reply's body.
    pub expected_body: Value,
    /// The caller that the token in the reply stands for, if the request issues a key.
    pub new_caller: Option<Caller>,
}

impl Request {
    pub fn new(method: &'static str, path: String, body: Value, status: u16) -> Self {
        Self {
            method,
            path,
            body,
            status,
            expected_body: json!({}),
            new_caller: None,
        }
    }

    fn get(path: String, expected_body: Value) -> Self {
        Self {
            expected_body,
            ..Self::new("GET", path, Value::Null, 200)
        }
    }

    fn delete(path: String, status: u16) -> Self {
        Self::new("DELETE", path, Value::Null, status)
    }
}

/// How a request depends on the chosen thing, and whether the thing exists afterwards.
#[derive(Clone, Copy, PartialEq)]
enum ThingEffect {
    /// The request gets a 404 unless the thing exists.
    Requires,
    Creates,
    Deletes,
    /// The request is about the domain, not the thing.
    Ignores,
}

/// A request whose expected status assumes that the caller has `permission`.
struct Plan {
    request: Request,
    permission: Permission,
    effect: ThingEffect,
}

impl Plan {
    fn on_thing(permission: Permission, request: Request) -> Self {
        Self {
            request,
            permission,
            effect: ThingEffect::Requires,
        }
    }

    fn on_domain(permission: Permission, request: Request) -> Self {
        Self {
            request,
            permission,
            effect: ThingEffect::Ignores,
        }
    }

    fn with_effect(self, effect: ThingEffect) -> Self {
        Self { effect, ..self }
    }
}

/// Generates a request by `caller`, and changes `model` to the state after that request.
///
/// `now` is in epoch seconds. `unique` is a number that no earlier step has used.
pub fn generate(
    random: &mut Rng,
    caller: Caller,
    model: &mut Model,
    now: i64,
    unique: u64,
) -> Request {
    let domain_name = choose_domain(random, caller, model);
    let thing_name = THINGS[random.usize(..3)];
    let user = USERS[random.usize(..3)];
    if matches!(caller, Caller::Operator) && !model.contains_key(domain_name) && random.bool() {
        let domain = Domain {
            id: unique,
            ..Domain::default()
        };
        model.insert(domain_name, domain);
        let body = json!({"domain": domain_name});
        return Request::new("POST", "/v1/domains".into(), body, 201);
    }

    let domain = model.get(domain_name).cloned().unwrap_or_default();
    let thing_exists = domain.things.contains_key(thing_name);
    let thing = domain.things.get(thing_name).cloned().unwrap_or(Thing {
        id: unique,
        ..Thing::default()
    });
    let mut planner = Planner {
        random,
        caller,
        now,
        unique,
        user,
        domain,
        domain_path: format!("/v1/domains/{domain_name}"),
        thing,
        thing_name,
        thing_exists,
    };
    let plan = planner.random_plan();

    let mut request = plan.request;
    if let Some(status) = caller.refusal(model, domain_name, thing_name, plan.permission) {
        request.status = status;
    } else if plan.effect == ThingEffect::Requires && !thing_exists {
        request.status = 404;
    }
    if request.status >= 300 {
        return request;
    }

    let mut domain = planner.domain;
    match plan.effect {
        ThingEffect::Requires | ThingEffect::Creates => {
            domain.things.insert(thing_name, planner.thing);
        }
        ThingEffect::Deletes => {
            domain.things.remove(thing_name);
        }
        ThingEffect::Ignores => {}
    }
    if request.method == "DELETE" && request.path == planner.domain_path {
        model.remove(domain_name);
    } else {
        model.insert(domain_name, domain);
    }
    request
}

/// A key usually gets its own domain. Otherwise the domain is random, and may not exist.
fn choose_domain(random: &mut Rng, caller: Caller, model: &Model) -> &'static str {
    let is_own =
        |domain: &Domain| matches!(caller, Caller::Key { domain: id, .. } if id == domain.id);
    let own = model
        .iter()
        .find(|(_, domain)| is_own(domain) && random.u8(..4) > 0)
        .map(|(name, _)| *name);
    own.unwrap_or(DOMAINS[random.usize(..3)])
}

/// Builds one request. Each method changes `domain` and `thing` as if its request succeeded. These
/// are copies, which [`generate`] discards if the request will be refused.
struct Planner<'a> {
    random: &'a mut Rng,
    caller: Caller,
    now: i64,
    unique: u64,
    /// The user whom a request about a membership names.
    user: &'static str,
    domain: Domain,
    domain_path: String,
    thing: Thing,
    thing_name: &'static str,
    thing_exists: bool,
}

impl Planner<'_> {
    /// The width of each range is the weight of that kind of request.
    fn random_plan(&mut self) -> Plan {
        let is_thing_key = matches!(self.caller, Caller::Key { thing: Some(_), .. });
        match self.random.u8(..106) {
            0..12 => self.write_live_reading(),
            12..24 => self.write_past_readings("merge"),
            24..30 => self.write_past_readings("replace"),
            30..34 => self.delete_readings(),
            34..44 => self.read_thing("/metrics?limit=40", self.thing.range()),
            44..54 => self.read_thing(
                "/metrics/aggregate?every=1d&fields=v&fn=count,sum",
                self.thing.daily_totals(),
            ),
            54..57 => self.read_thing("/state", json!({"desired": {"n": self.thing.desired}})),
            57..60 => self.report_state(),
            60..63 if !is_thing_key => self.set_desired_state(),
            60..66 => self.set_disabled(),
            66..69 => self.delete_thing(),
            69..72 => self.create_thing(),
            72..75 => self.issue_thing_key(),
            75..77 => self.issue_domain_key(),
            77..83 => self.put_membership(),
            83..85 => self.delete_membership(),
            85..88 => self.put_rule(),
            88 => self.delete_rule(),
            89 if self.random.bool() => self.delete_domain(),
            89..94 => self.list_memberships(),
            94..100 => self.list_things(),
            100 => self.put_channel(),
            101 => self.delete_channel(),
            102 => self.list_channels(),
            103 => self.read_domain(Permission::ADMIN, "/audit?action=domain.created", json!({})),
            104.. => self.read_domain(Permission::VIEW, "/metrics?limit=100", self.domain.range()),
        }
    }

    fn in_domain(&self, rest: &str) -> String {
        format!("{}{rest}", self.domain_path)
    }

    fn in_thing(&self, rest: &str) -> String {
        format!("{}/things/{}{rest}", self.domain_path, self.thing_name)
    }

    fn start_of_hour(&self) -> i64 {
        self.now - self.now % 3_600
    }

    fn read_thing(&self, rest: &str, expected_body: Value) -> Plan {
        let request = Request::get(self.in_thing(rest), expected_body);
        Plan::on_thing(Permission::VIEW.or_own_key(), request)
    }

    fn read_domain(&self, permission: Permission, rest: &str, expected_body: Value) -> Plan {
        Plan::on_domain(
            permission,
            Request::get(self.in_domain(rest), expected_body),
        )
    }

    /// Writes the field `t`, which the rule watches.
    fn write_live_reading(&mut self) -> Plan {
        let value = self.random.u64(..2 * THRESHOLD);
        self.write_readings(&[self.now], "t", value, "merge")
    }

    /// Writes the field `v` for several consecutive hours that are at least 8 hours ago.
    fn write_past_readings(&mut self, mode: &str) -> Plan {
        let newest = self.start_of_hour() - 3_600 * (8 + self.unique as i64 % 48);
        let count = self.random.i64(1..24);
        let times = Vec::from_iter((0..count).map(|hours| newest - 3_600 * hours));
        self.write_readings(&times, "v", self.unique, mode)
    }

    fn write_readings(
        &mut self,
        times: &[i64],
        field: &'static str,
        value: u64,
        mode: &str,
    ) -> Plan {
        for second in times {
            let row = self.thing.rows.entry(*second).or_default();
            row.insert(field, value);
        }
        let path = self.in_thing(&format!("/metrics?mode={mode}"));
        let body = times
            .iter()
            .map(|second| json!({"timestamp": second, field: value}))
            .collect();
        let status = if self.thing.disabled { 403 } else { 200 };
        let request = Request {
            expected_body: json!({"stored": times.len()}),
            ..Request::new("POST", path, body, status)
        };
        Plan::on_thing(Permission::EDIT.or_own_key(), request).with_effect(ThingEffect::Creates)
    }

    fn delete_readings(&mut self) -> Plan {
        let to = self.start_of_hour() - 3_600 * self.random.i64(7..60);
        let from = to - 20_000;
        self.thing
            .rows
            .retain(|second, _| !(from..to).contains(second));
        let path = self.in_thing(&format!("/metrics?from={from}&to={to}"));
        Plan::on_thing(Permission::EDIT, Request::delete(path, 200))
    }

    fn report_state(&self) -> Plan {
        let body = json!({"reported": {"n": self.unique}});
        let request = Request::new("PATCH", self.in_thing("/state"), body, 200);
        Plan::on_thing(Permission::EDIT.or_own_key(), request)
    }

    fn set_desired_state(&mut self) -> Plan {
        self.thing.desired = Some(self.unique);
        let body = json!({"desired": {"n": self.unique}});
        let request = Request::new("PATCH", self.in_thing("/state"), body, 200);
        Plan::on_thing(Permission::EDIT, request)
    }

    fn set_disabled(&mut self) -> Plan {
        self.thing.disabled = self.random.u8(..3) == 0;
        let body = json!({"disabled": self.thing.disabled});
        let request = Request::new("PATCH", self.in_thing(""), body, 200);
        Plan::on_thing(Permission::EDIT, request)
    }

    fn delete_thing(&self) -> Plan {
        let status = if self.thing_exists { 202 } else { 404 };
        let request = Request::delete(self.in_thing(""), status);
        Plan::on_thing(Permission::EDIT, request).with_effect(ThingEffect::Deletes)
    }

    fn create_thing(&self) -> Plan {
        let status = if self.thing_exists { 409 } else { 201 };
        let body = json!({"thing": self.thing_name});
        let request = Request::new("POST", self.in_domain("/things"), body, status);
        Plan::on_thing(Permission::EDIT, request).with_effect(ThingEffect::Creates)
    }

    fn issue_thing_key(&self) -> Plan {
        let mut request = Request::new("POST", self.in_thing("/keys"), json!({}), 201);
        request.new_caller = Some(Caller::Key {
            domain: self.domain.id,
            thing: Some(self.thing.id),
        });
        Plan::on_thing(Permission::EDIT, request)
    }

    fn issue_domain_key(&self) -> Plan {
        let body = json!({"role": "editor"});
        let mut request = Request::new("POST", self.in_domain("/keys"), body, 201);
        // Only the operator's keys become callers. Any other key loses rights when its issuer does,
        // and the model does not track issuers.
        request.new_caller = matches!(self.caller, Caller::Operator).then_some(Caller::Key {
            domain: self.domain.id,
            thing: None,
        });
        Plan::on_domain(Permission::ADMIN, request)
    }

    fn put_membership(&mut self) -> Plan {
        let role = self.random.usize(..4);
        let status = match (self.domain.members.insert(self.user, role), self.caller) {
            (Some(_), _) => 200,
            (None, Caller::Operator) => 201,
            (None, _) => 403,
        };
        let path = self.in_domain(&format!("/memberships/{}", self.user));
        let request = Request::new("PUT", path, json!({"role": ROLES[role]}), status);
        Plan::on_domain(Permission::ADMIN, request)
    }

    fn delete_membership(&mut self) -> Plan {
        let status = self.domain.members.remove(self.user).map_or(404, |_| 204);
        let is_leaving = matches!(self.caller, Caller::User(name) if name == self.user);
        let permission = if is_leaving {
            Permission::VIEW
        } else {
            Permission::ADMIN
        };
        let path = self.in_domain(&format!("/memberships/{}", self.user));
        Plan::on_domain(permission, Request::delete(path, status))
    }

    fn list_memberships(&self) -> Plan {
        let mut members = BTreeMap::from([("admin", Permission::ADMIN.role)]);
        members.extend(self.domain.members.clone());
        let items = members
            .into_iter()
            .map(|(username, role)| json!({"username": username, "role": ROLES[role]}))
            .collect();
        let permission = match self.caller {
            Caller::Key { .. } => Permission::ADMIN,
            _ => Permission::VIEW,
        };
        self.read_domain(permission, "/memberships?limit=2", items)
    }

    fn list_things(&self) -> Plan {
        let items = self
            .domain
            .things
            .iter()
            .map(|(name, thing)| json!({"thing": name, "disabled": thing.disabled}))
            .collect();
        self.read_domain(Permission::VIEW, "/things?limit=2", items)
    }

    fn put_rule(&mut self) -> Plan {
        let existed = mem::replace(&mut self.domain.has_rule, true);
        let status = if existed { 200 } else { 201 };
        let body = json!({"field": "t", "above": THRESHOLD});
        let request = Request::new("PUT", self.in_domain("/rules/r"), body, status);
        Plan::on_domain(Permission::EDIT, request)
    }

    fn delete_rule(&mut self) -> Plan {
        let existed = mem::take(&mut self.domain.has_rule);
        let status = if existed { 202 } else { 404 };
        let request = Request::delete(self.in_domain("/rules/r"), status);
        Plan::on_domain(Permission::EDIT, request)
    }

    fn put_channel(&mut self) -> Plan {
        let existed = mem::replace(&mut self.domain.has_channel, true);
        let status = if existed { 200 } else { 201 };
        // No rule names this channel, so nothing is sent to its URL.
        let body = json!({"kind": "ntfy", "url": "http://127.0.0.1/c"});
        let request = Request::new("PUT", self.in_domain("/channels/c"), body, status);
        Plan::on_domain(Permission::ADMIN, request)
    }

    fn delete_channel(&mut self) -> Plan {
        let existed = mem::take(&mut self.domain.has_channel);
        let status = if existed { 204 } else { 404 };
        let request = Request::delete(self.in_domain("/channels/c"), status);
        Plan::on_domain(Permission::ADMIN, request)
    }

    fn list_channels(&self) -> Plan {
        let items = Value::from_iter(self.domain.has_channel.then(|| json!({"name": "c"})));
        self.read_domain(Permission::ADMIN, "/channels?limit=2", items)
    }

    fn delete_domain(&self) -> Plan {
        Plan::on_domain(Permission::ADMIN, Request::delete(self.in_domain(""), 202))
    }
}
