//! The paths of the API's routes. Names are valid in a URL, so they need no escaping.

use store::Username;

pub const DOMAINS: &str = "/v1/domains";
pub const ME: &str = "/v1/me";

/// A query parameter. It is left out if its value is `None`.
pub type Parameter<'a> = (&'a str, Option<String>);

/// Appends a query string to a path that has none.
pub fn with_query<'a>(path: &str, parameters: impl IntoIterator<Item = Parameter<'a>>) -> String {
    let present = parameters
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(present)
        .finish();
    if query.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{query}")
    }
}

/// Sets the page size of a list.
pub fn with_limit(path: &str, limit: usize) -> String {
    with_query(path, [("limit", Some(limit.to_string()))])
}

pub fn user(username: &Username) -> String {
    format!("/v1/users/{username}")
}

pub fn user_restore(username: &Username) -> String {
    format!("{}/restore", user(username))
}

pub fn domain(name: &str) -> String {
    format!("{DOMAINS}/{name}")
}

fn in_domain(name: &str, rest: &str) -> String {
    format!("{}/{rest}", domain(name))
}

pub fn audit(domain: &str) -> String {
    in_domain(domain, "audit")
}

pub fn usage(domain_name: Option<&str>) -> String {
    domain_name.map_or("/v1/usage".into(), |name| format!("{}/usage", domain(name)))
}

pub fn people(domain: &str) -> String {
    in_domain(domain, "people")
}

pub fn memberships(domain: &str) -> String {
    in_domain(domain, "memberships")
}

pub fn membership(domain: &str, username: &Username) -> String {
    format!("{}/{username}", memberships(domain))
}

pub fn things(domain: &str) -> String {
    in_domain(domain, "things")
}

pub fn thing(domain: &str, name: &str) -> String {
    format!("{}/{name}", things(domain))
}

pub fn last_seen(domain: &str) -> String {
    in_domain(domain, "last-seen")
}

pub fn state(domain: &str, thing_name: &str) -> String {
    format!("{}/state", thing(domain, thing_name))
}

pub fn thing_fields(domain: &str, thing_name: &str) -> String {
    format!("{}/fields", thing(domain, thing_name))
}

pub fn profiles(domain: &str) -> String {
    in_domain(domain, "profiles")
}

pub fn profile(domain: &str, name: &str) -> String {
    format!("{}/{name}", profiles(domain))
}

pub fn dashboards(domain: &str) -> String {
    in_domain(domain, "dashboards")
}

pub fn dashboard(domain: &str, name: &str) -> String {
    format!("{}/{name}", dashboards(domain))
}

/// The readings of one thing, or of all the domain's things.
pub fn metrics(domain: &str, thing_name: Option<&str>) -> String {
    match thing_name {
        Some(name) => format!("{}/metrics", thing(domain, name)),
        None => in_domain(domain, "metrics"),
    }
}

/// The effective field settings of the domain's things.
pub fn fields(domain: &str) -> String {
    in_domain(domain, "fields")
}

pub fn latest(domain: &str, thing: Option<&str>) -> String {
    format!("{}/latest", metrics(domain, thing))
}

pub fn aggregate(domain: &str, thing: Option<&str>) -> String {
    format!("{}/aggregate", metrics(domain, thing))
}

pub fn raw_rows(domain: &str, thing: &str) -> String {
    format!("{}/raw", metrics(domain, Some(thing)))
}

pub fn rebuild(domain: &str, thing: &str) -> String {
    format!("{}/rebuild", metrics(domain, Some(thing)))
}

pub fn channels(domain: &str) -> String {
    in_domain(domain, "channels")
}

pub fn channel(domain: &str, name: &str) -> String {
    format!("{}/{name}", channels(domain))
}

pub fn rules(domain: &str) -> String {
    in_domain(domain, "rules")
}

pub fn rule(domain: &str, name: &str) -> String {
    format!("{}/{name}", rules(domain))
}

pub fn alerts(domain: &str) -> String {
    in_domain(domain, "alerts")
}

pub fn alert(domain: &str, id: &str) -> String {
    format!("{}/{id}", alerts(domain))
}

pub fn snoozes(domain: &str) -> String {
    in_domain(domain, "snoozes")
}

pub fn snooze(domain: &str, thing_name: &str) -> String {
    format!("{}/snooze", thing(domain, thing_name))
}

pub fn restore(domain: &str) -> String {
    in_domain(domain, "restore")
}

pub fn restore_things(domain: &str) -> String {
    format!("{}/things", restore(domain))
}

pub fn restore_metrics(domain: &str) -> String {
    format!("{}/metrics", restore(domain))
}

pub fn restore_audit(domain: &str) -> String {
    format!("{}/audit", restore(domain))
}

pub fn restore_finish(domain: &str) -> String {
    format!("{}/finish", restore(domain))
}
