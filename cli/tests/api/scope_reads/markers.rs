//! Sends every operation as a scoped caller, and searches the replies for the markers of what is
//! hidden. The operations come from the access grid, which has to list them all, and their
//! parameters from the OpenAPI document.

use std::collections::BTreeSet;

use super::{
    ACME, FROM, TO, decoded_cursor, influx_path,
    marked_domain::{HIDDEN, LATE_MARKERS, MARKERS, MarkedDomain},
    next_path, scoped_member,
};
use crate::{
    access::{ADAPTER_GRID, GRID},
    support::*,
};

const MAX_PAGES: usize = 6;

/// A `GET` operation is sent with each of these queries whose parameters it takes.
const QUERIES: &[&str] = &[
    "limit=1",
    "limit=1&order=desc",
    "format=csv",
    "format=ndjson&raw=true",
    "from=2025-11-01&to=now",
    "from=2025-11-01&to=2025-11-10",
    "from=2025-11-15&to=now",
    "fields=same",
    "fields=zzhidden-field",
    "by=thing&limit=1",
    "via=time_index&limit=1",
    "things=t2-zzhidden-thing,t1",
    "things=t2-zzhidden-thing&by=thing",
    "things=t2-zzhidden-thing&via=time_index",
    "thing=t2-zzhidden-thing",
    "label=shop:zzhidden-label",
    "search=zzhidden",
    "prefix=t2",
    "state=firing&limit=1",
    "points=20",
    "fn=first,last,min,max,count,max_gap",
    "fn=increase,integral,time_mean,max_gap&every=1d&fill=null&from=2025-11-01&to=now",
    "fn=last,max&every=1d&fill=previous&limit=2&from=2025-11-09",
    "fn=last&fill=previous&from=2025-11-10T01:00:00Z&during=sun,00:00-23:00",
    "fn=max&by=label:shop&limit=1&format=csv",
    "fn=max&fields=v&by=thing&bottom=5&limit=1",
];

const STATEMENTS: &[&str] = &[
    "SHOW MEASUREMENTS; SHOW SERIES; SHOW FIELD KEYS; SHOW TAG KEYS; SHOW RETENTION POLICIES",
    "SHOW TAG VALUES WITH KEY =~ /.*/",
    "SELECT * FROM /.*/ GROUP BY *",
    "SELECT * FROM metrics ORDER BY time DESC LIMIT 1",
    "SELECT v FROM metrics WHERE thing = 't2-zzhidden-thing'",
    "SELECT v FROM metrics WHERE shop = 'zzhidden-label'",
    "SELECT first(*), last(*), max(*) FROM metrics GROUP BY thing",
    "SELECT increase(*), time_mean(*) FROM metrics GROUP BY thing",
    "SELECT last(v) FROM metrics WHERE time > '2025-11-01' GROUP BY time(1d), * fill(previous)",
    // One more than a difference from the first value of the tenancy is the value before it.
    "SELECT 1 - difference(max(v)) FROM metrics WHERE time >= '2025-11-10' GROUP BY time(1d)",
];

struct Request {
    method: &'static str,
    /// The operation's path in the OpenAPI document.
    pattern: &'static str,
    path: String,
    body: String,
}

/// The pattern with each combination of visible and hidden resources in its variables.
fn paths(domain: &MarkedDomain, method: &str, pattern: &str) -> Vec<String> {
    let owned = |values: &[&str]| Vec::from_iter(values.iter().map(ToString::to_string));
    let ids = if pattern.contains("/alerts/") {
        domain.alert_ids.clone()
    } else {
        owned(&["0"])
    };
    // The caller must not end its own membership or its tokens before the other requests.
    let own_name = if method == "GET" { "tenant" } else { "nobody" };
    let variables = [
        ("{domain}", owned(&["acme"])),
        ("{name}/widgets/{id}", domain.widget_paths.clone()),
        (
            "dashboards/{name}",
            owned(&["dashboards/x", "dashboards/y"]),
        ),
        ("{thing}", owned(&["t1", "t2-zzhidden-thing"])),
        ("{name}", owned(&["x", "y-zzhidden-name"])),
        ("{username}", owned(&[own_name, "zzhidden-user"])),
        ("{id}", ids),
        ("{version}/{file}", owned(&["old/main.js"])),
        ("{event}", owned(&["up"])),
        ("{channel}", owned(&["t1"])),
    ];
    let mut paths = vec![pattern.to_owned()];
    for (variable, values) in variables {
        if paths[0].contains(variable) {
            let mut filled = Vec::new();
            for path in &paths {
                filled.extend(values.iter().map(|value| path.replace(variable, value)));
            }
            paths = filled;
        }
    }
    paths
}

/// Those of [`QUERIES`] that the operation takes.
fn queries(operation: &Value) -> Vec<String> {
    let documented = Vec::from_iter(operation["parameters"].as_array().into_iter().flatten());
    let is_documented = |pair: &str| {
        let (name, _) = pair.split_once('=').unwrap();
        documented
            .iter()
            .any(|parameter| parameter["name"] == name && parameter["in"] == "query")
    };
    let usable = QUERIES
        .iter()
        .filter(|query| query.split('&').all(is_documented));
    usable.map(|query| format!("?{query}")).collect()
}

/// Reads come first, and the request that revokes the caller's token comes last.
fn all_requests(domain: &MarkedDomain) -> Vec<Request> {
    let document = json!(thingstead::app::openapi());
    let mut requests = Vec::new();
    for &(method, pattern, query, body, ..) in GRID.iter().chain(ADAPTER_GRID) {
        let mut all_queries = vec![query.replace("{domain}", "acme")];
        if method == "GET" {
            all_queries.extend(queries(&document["paths"][pattern]["get"]));
        }
        let bodies = BTreeSet::from([body.to_owned(), body.replace("t1", "t2-zzhidden-thing")]);
        for path in paths(domain, method, pattern) {
            for query in &all_queries {
                requests.extend(bodies.iter().map(|body| Request {
                    method,
                    pattern,
                    path: format!("{path}{query}"),
                    body: body.clone(),
                }));
            }
        }
    }
    requests.extend(STATEMENTS.iter().map(|statement| Request {
        method: "GET",
        pattern: "/query",
        path: influx_path(statement),
        body: String::new(),
    }));
    requests.sort_by_key(|request| (request.method != "GET", request.pattern == "/v1/me/token"));
    requests
}

/// Sends the request with `name` in place of [`HIDDEN`].
async fn send(client: &Client, request: &Request, name: &str) -> Reply {
    let token = client.token.as_deref().unwrap();
    let fill = |text: &str| text.replace("{key}", token).replace(HIDDEN, name);
    client
        .send(request.method, &fill(&request.path), fill(&request.body))
        .await
}

/// The bodies, headers and decoded cursors of the reply and of its next pages.
async fn text_of_pages(client: &Client, mut reply: Reply) -> String {
    let mut text = String::new();
    for _ in 0..MAX_PAGES {
        assert!(reply.status < 500, "{}", reply.text());
        text += &format!(
            "{:?} {} {}\n",
            reply.headers,
            reply.text(),
            decoded_cursor(&reply)
        );
        let Some(path) = next_path(&reply) else { break };
        reply = client.get(&path).await;
    }
    text
}

/// Fails if any reply has a marker, or tells a hidden name from an unknown name. Returns the
/// operations that the caller was allowed.
async fn assert_sees_no_marker(
    domain: &MarkedDomain,
    client: &Client,
    markers: &[&str],
) -> BTreeSet<&'static str> {
    let mut leaks = Vec::new();
    let mut allowed = BTreeSet::new();
    for request in all_requests(domain) {
        // Keeps the caller within its limit on requests.
        domain.app.advance(2);
        let Request {
            method, path, body, ..
        } = &request;
        let mut reply = send(client, &request, HIDDEN).await;
        if reply.status < 300 {
            allowed.insert(request.pattern);
        }
        // A reply may repeat a name from the request, if it does the same for an unknown name.
        if path.contains(HIDDEN) || body.contains(HIDDEN) {
            let unknown = send(client, &request, "zzabsent").await;
            let expected = unknown.text().replace("zzabsent", HIDDEN);
            if reply.status != unknown.status || reply.text() != expected {
                leaks.push(format!(
                    "{method} {path} {body}: {} is not {expected}",
                    reply.text()
                ));
            }
            reply = unknown;
        }
        let text = text_of_pages(client, reply).await;
        if let Some(marker) = markers.iter().find(|marker| text.contains(**marker)) {
            leaks.push(format!(
                "{method} {path} {body}: {marker} is in {text:.1500}"
            ));
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n\n"));
    allowed
}

fn all_markers() -> Vec<&'static str> {
    [&MARKERS[..], &LATE_MARKERS, &[HIDDEN]].concat()
}

#[tokio::test]
async fn a_member_whose_tenancy_has_ended_gets_no_marker() {
    let domain = MarkedDomain::new().await;
    let scope = json!({"labels": {"shop": ["s1"]}, "from": FROM, "to": TO});
    let member = scoped_member(&domain.app, "tenant", "editor", scope).await;
    let allowed = assert_sees_no_marker(&domain, &member, &all_markers()).await;
    assert!(
        allowed.contains("/v1/me/token"),
        "the token worked until the last request"
    );
}

#[tokio::test]
async fn a_key_whose_tenancy_goes_on_gets_no_marker() {
    let domain = MarkedDomain::new().await;
    let key = json!({"role": "editor", "scope": {"things": ["t1", "t3"], "from": FROM}});
    let key = domain.app.key(&format!("{ACME}/keys"), key).await;
    let markers = [&MARKERS[..], &[HIDDEN]].concat();
    let allowed = assert_sees_no_marker(&domain, &key, &markers).await;
    assert!(
        allowed.contains("/v1/me/token"),
        "the key worked until the last request"
    );
}

#[tokio::test]
async fn a_share_link_gets_no_marker() {
    let domain = MarkedDomain::new().await;
    let link = json!({"scope": {"labels": {"shop": ["s1"]}, "from": FROM, "to": TO}});
    let shares = format!("{ACME}/dashboards/x/shares");
    let link = domain.app.key(&shares, link).await;
    let allowed = assert_sees_no_marker(&domain, &link, &all_markers()).await;
    assert!(allowed.contains("/v1/domains/{domain}/dashboards/{name}/widgets/{id}"));
}

/// Shows that the other tests can fail: the same reads do find each marker.
#[tokio::test]
async fn a_member_without_a_scope_gets_every_marker() {
    let domain = MarkedDomain::new().await;
    let member = domain.app.member("acme", "tenant", "editor").await;
    let mut unseen = all_markers();
    for request in all_requests(&domain) {
        if request.method == "GET" && !request.path.contains(HIDDEN) {
            let reply = send(&member, &request, HIDDEN).await;
            let text = text_of_pages(&member, reply).await;
            unseen.retain(|marker| !text.contains(marker));
        }
    }
    assert_eq!(unseen, [] as [&str; 0]);
    for widget in &domain.widget_paths {
        member
            .get(&format!("{ACME}/dashboards/{widget}"))
            .await
            .is(200);
    }
    for statement in STATEMENTS {
        let reply = member.get(&influx_path(statement)).await.is(200);
        let text = reply.text();
        let has_marker = all_markers().iter().any(|marker| text.contains(marker));
        assert!(
            has_marker && !text.contains(r#""error""#),
            "{statement}: {text}"
        );
    }
}
