//! What a caller with a scope reads: only its things, and only its times.

mod definitions;
mod figures;
mod lists;
mod marked_dashboards;
mod marked_domain;
mod markers;
mod tenancy;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::support::*;

const ACME: &str = "/v1/domains/acme";
/// The start and the end of the tests' tenancy, which is over at [`NOW`].
const FROM: &str = "2025-11-10T00:00:00Z";
const TO: &str = "2025-11-15T00:00:00Z";

/// Creates a member of `acme` who has a scope.
async fn scoped_member(app: &App, username: &str, role: &str, scope: Value) -> Client {
    let membership = json!({"role": role, "scope": scope});
    app.member_with("acme", username, membership).await
}

/// A responder who sees `t1` from [`FROM`] until [`TO`].
async fn former_tenant(app: &App) -> Client {
    let scope = json!({"things": ["t1"], "from": FROM, "to": TO});
    scoped_member(app, "tenant", "responder", scope).await
}

async fn create_things(app: &App, things: Value) {
    app.post(&format!("{ACME}/things"), things).await.is(201);
}

/// Stores a firing alert of `thing`, with any further `properties`. Returns its id.
async fn put_alert(app: &App, thing: &str, fired_at: &str, properties: Value) -> String {
    let time = store::records::sortable_time(fired_at.parse().unwrap());
    let id = format!("{time}-0");
    let mut alert = json!({"rule": "x", "thing": thing, "state": "firing",
        "condition": "v above 1", "since": fired_at, "fired_at": fired_at});
    let properties = properties.as_object().unwrap().clone();
    alert.as_object_mut().unwrap().extend(properties);
    app.put(&format!("{ACME}/alerts/{id}"), alert).await.is(201);
    id
}

/// Builds the checkpoint of `t1`, and a block for each of its days that has enough rows. Returns the
/// number of blocks.
async fn build_digests(app: &App) -> usize {
    app.post(&format!("{METRICS}/rebuild"), "").await.is(200);
    assert!(!app.digests("status").await.is_empty());
    app.digests("day#").await.len()
}

fn influx_path(statement: &str) -> String {
    let statement = String::from_iter(form_urlencoded::byte_serialize(statement.as_bytes()));
    format!("/query?db=acme&q={statement}")
}

/// The path of the next page, if the reply has one.
fn next_path(reply: &Reply) -> Option<String> {
    let link = reply.headers.get("link")?.to_str().unwrap();
    Some(link[1..link.find('>')?].to_owned())
}

/// What the reply's cursor says. Empty if it has none.
fn decoded_cursor(reply: &Reply) -> String {
    let Some(path) = next_path(reply) else {
        return String::new();
    };
    let (_, cursor) = path.rsplit_once("cursor=").unwrap();
    String::from_utf8_lossy(&URL_SAFE_NO_PAD.decode(cursor).unwrap()).into_owned()
}
