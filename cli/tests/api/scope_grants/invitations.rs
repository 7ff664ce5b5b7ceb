//! Accepting an invitation gives exactly its rights, besides those that the member has.

use super::*;

const ACCEPT: &str = "/v1/invitations/accept";

async fn invite(app: &App, offer: &Value) -> Value {
    let issued = app
        .post("/v1/domains/acme/invitations", offer)
        .await
        .is(201);
    issued["link"].clone()
}

#[tokio::test]
async fn a_new_user_gets_the_invitations_scope() {
    let app = two_shops().await;
    let offer = grant("responder", &shop("s1"));
    let link = invite(&app, &offer).await;
    app.get("/v1/domains/acme/invitations")
        .await
        .has(json!({"items": [offer]}));
    let visitor = app.without_token();
    visitor
        .post("/v1/invitations/preview", json!({"link": link}))
        .await
        .has(offer.clone());

    let account = json!({"link": link, "username": "ada", "password": "long enough"});
    let joined = visitor.post(ACCEPT, account).await.is(201).has(offer);
    let ada = app.with_token(joined["token"].as_str().unwrap());
    assert_eq!(seen_by(&ada).await, json!(["t1"]));
    let log = app.all("/v1/domains/acme/audit?action=invitation").await;
    assert_eq!(log.len(), 2);
    for entry in log {
        assert_eq!(entry["changes"]["scope"]["to"], shop("s1"));
    }
}

#[tokio::test]
async fn a_member_neither_gains_more_than_was_offered_nor_loses_anything() {
    let app = App::with_domain().await;
    let ada = app.member("acme", "ada", "viewer").await;
    let all = Value::Null;
    let s1 = shop("s1");
    let s2 = shop("s2");
    let both = json!({"labels": {"shop": ["s1", "s2"]}});
    let van = json!({"things": ["van"]});
    let s1_and_van = json!({"labels": {"shop": ["s1"]}, "things": ["van"]});
    let s1_since = json!({"labels": {"shop": ["s1"]}, "from": "2025-01-01T00:00:00Z"});
    let floor = |shop: &str, floor: &str| json!({"labels": {"shop": [shop], "floor": [floor]}});
    // What the member has, what is offered, and the result or the code of the refusal.
    let cases = [
        (
            grant("viewer", &all),
            grant("editor", &s1),
            Err("scope_conflict"),
        ),
        (
            grant("editor", &s1),
            grant("viewer", &all),
            Err("scope_conflict"),
        ),
        (
            grant("viewer", &s1),
            grant("editor", &s2),
            Err("scope_conflict"),
        ),
        (
            grant("viewer", &s1),
            grant("editor", &s1_since),
            Err("scope_conflict"),
        ),
        (
            grant("viewer", &s1_since),
            grant("viewer", &s2),
            Err("scope_conflict"),
        ),
        (
            grant("viewer", &floor("s1", "1")),
            grant("viewer", &floor("s2", "2")),
            Err("scope_conflict"),
        ),
        (grant("editor", &both), grant("viewer", &s1), Err("exists")),
        (
            grant("viewer", &s1),
            grant("viewer", &floor("s1", "1")),
            Err("exists"),
        ),
        (
            grant("viewer", &s1),
            grant("viewer", &s2),
            Ok(grant("viewer", &both)),
        ),
        (
            grant("viewer", &s1),
            grant("viewer", &van),
            Ok(grant("viewer", &s1_and_van)),
        ),
        (
            grant("viewer", &s1_since),
            grant("editor", &both),
            Ok(grant("editor", &both)),
        ),
        (
            grant("viewer", &s1),
            grant("viewer", &all),
            Ok(grant("viewer", &all)),
        ),
        (
            grant("editor", &s1),
            grant("admin", &all),
            Ok(grant("admin", &all)),
        ),
    ];
    for (current, offer, expected) in cases {
        app.put(ADA, &current).await.is(200);
        let link = json!({"link": invite(&app, &offer).await});
        let reply = ada.post(ACCEPT, &link).await;
        let result = match expected {
            Ok(result) => {
                reply.is(201).has(result.clone());
                result
            }
            Err(code) => {
                reply.is(409).has(json!({"code": code}));
                ada.post("/v1/invitations/preview", &link).await.is(200);
                current
            }
        };
        let member = app.get(ADA).await;
        assert_eq!(
            grant(member["role"].as_str().unwrap(), &member["scope"]),
            result
        );
    }
}
