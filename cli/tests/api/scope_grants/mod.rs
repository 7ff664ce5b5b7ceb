//! Giving scopes to members, invitations and keys, and what a caller with a scope may change.

mod giving;
mod invitations;
mod stored;
mod things;
mod writes;

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const KEYS: &str = "/v1/domains/acme/keys";
const MEMBERS: &str = "/v1/domains/acme/memberships";
const ADA: &str = "/v1/domains/acme/memberships/ada";

/// The domain `acme`, with the thing `t1` in the shop `s1` and the thing `t2` in the shop `s2`.
async fn two_shops() -> App {
    let app = App::with_domain().await;
    let things = json!([
        {"thing": "t1", "labels": {"shop": "s1"}, "aliases": ["alias-1"]},
        {"thing": "t2", "labels": {"shop": "s2"}, "aliases": ["alias-2"]},
    ]);
    app.post(THINGS, things).await.is(201);
    app
}

fn shop(name: &str) -> Value {
    json!({"labels": {"shop": [name]}})
}

fn grant(role: &str, scope: &Value) -> Value {
    json!({"role": role, "scope": scope})
}

/// The names of the things that a caller sees.
async fn seen_by(caller: &Client) -> Value {
    column(&caller.all(THINGS).await, "thing")
}
