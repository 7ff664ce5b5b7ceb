//! Setting and removing the scope of a member or a key.

use super::*;

#[tokio::test]
async fn a_put_keeps_the_scope_unless_it_names_one_and_takes_effect_within_five_seconds() {
    let app = two_shops().await;
    let ada = app
        .member_with("acme", "ada", grant("viewer", &shop("s1")))
        .await;
    assert_eq!(seen_by(&ada).await, json!(["t1"]));

    let kept = app.put(ADA, json!({"role": "editor"})).await.is(200);
    assert_eq!(kept["scope"], shop("s1"));
    app.put(ADA, &kept.json).await.is(200);
    app.put(ADA, json!({"role": "admin"}))
        .await
        .refuses(422, "set `scope` to null");

    let named = json!({"things": ["t2"]});
    assert_eq!(
        app.put(ADA, grant("editor", &named)).await.is(200)["scope"],
        named
    );
    app.advance(5);
    assert_eq!(seen_by(&ada).await, json!(["t2"]));
    ada.get("/v1/users/ada/memberships")
        .await
        .has(json!({"items": [{"scope": named}]}));

    app.put(ADA, grant("admin", &Value::Null))
        .await
        .has(grant("admin", &Value::Null));
    app.advance(5);
    assert_eq!(seen_by(&ada).await, json!(["t1", "t2"]));
    let log = app
        .all("/v1/domains/acme/audit?action=membership.updated")
        .await;
    assert_eq!(
        log[0]["changes"]["scope"],
        json!({"from": named, "to": null})
    );
    assert_eq!(
        log[1]["changes"]["scope"],
        json!({"from": shop("s1"), "to": named})
    );
}

#[tokio::test]
async fn a_bad_scope_is_refused_with_its_cause_wherever_it_is_given() {
    let app = App::with_domain().await;
    app.member("acme", "ada", "viewer").await;
    let many = Vec::from_iter((0..501).map(|index| format!("t{index}")));
    let cases = [
        ("viewer", json!({}), "covers no thing"),
        (
            "viewer",
            json!({"things": [], "from": "2025-01-01"}),
            "covers no thing",
        ),
        (
            "viewer",
            json!({"labels": {}, "things": ["t1"]}),
            "`scope.labels`",
        ),
        (
            "viewer",
            json!({"labels": {"shop": []}}),
            "`scope.labels.shop`",
        ),
        (
            "viewer",
            json!({"labels": {"shop": "s1"}}),
            "`scope.labels.shop`",
        ),
        ("viewer", json!({"labels": {"shop:s1": ["x"]}}), "no `:`"),
        (
            "viewer",
            json!({"labels": {"shop": ["x".repeat(17_000)]}}),
            "16 KiB",
        ),
        (
            "viewer",
            json!({"label": {"shop": ["s1"]}}),
            "unknown property",
        ),
        ("viewer", json!({"things": many}), "at most 500"),
        (
            "viewer",
            json!({"things": ["t1"], "from": "2026"}),
            "not a date",
        ),
        (
            "viewer",
            json!({"things": ["t1"], "from": "-30d"}),
            "not a date",
        ),
        (
            "viewer",
            json!({"things": ["t1"], "from": "2026-01-01", "to": "2026-01-01"}),
            "after `from`",
        ),
        ("admin", shop("s1"), "an admin"),
    ];
    for (role, scope, cause) in cases {
        let body = grant(role, &scope);
        app.put(ADA, &body).await.refuses(422, cause);
        app.post(KEYS, &body).await.refuses(422, cause);
        app.post("/v1/domains/acme/invitations", &body)
            .await
            .refuses(422, cause);
    }
    app.get(ADA).await.has(grant("viewer", &Value::Null));
    assert!(app.all(KEYS).await.is_empty());
}

#[tokio::test]
async fn a_key_shows_its_scope_with_dates_read_in_the_domains_zone() {
    let app = two_shops().await;
    app.patch("/v1/domains/acme", json!({"timezone": "Europe/Berlin"}))
        .await
        .is(200);
    app.advance(5);
    let typed = json!({"things": ["t1"], "from": "2025-06-01", "to": "2026-01-01 12:00"});
    let key = app.key(KEYS, grant("viewer", &typed)).await;

    let scope =
        json!({"things": ["t1"], "from": "2025-05-31T22:00:00Z", "to": "2026-01-01T11:00:00Z"});
    assert_eq!(key.get("/v1/me").await["scope"], scope);
    assert_eq!(app.all(KEYS).await[0]["scope"], scope);
    let log = app.all("/v1/domains/acme/audit?action=key.created").await;
    assert_eq!(log[0]["changes"]["scope"]["to"], scope);
    assert_eq!(seen_by(&key).await, json!(["t1"]));
}

#[tokio::test]
async fn a_scoped_member_sees_no_other_member_and_can_leave() {
    let app = two_shops().await;
    let ada = app
        .member_with("acme", "ada", grant("editor", &shop("s1")))
        .await;
    app.member_with("acme", "bob", grant("editor", &shop("s1")))
        .await;

    let listed = ada.all(&format!("{MEMBERS}?limit=1")).await;
    assert_eq!(column(&listed, "username"), json!(["ada"]));
    for (method, status) in [("GET", 404), ("DELETE", 403)] {
        let hidden = ada
            .send(method, &format!("{MEMBERS}/bob"), ())
            .await
            .is(status);
        let missing = ada.send(method, &format!("{MEMBERS}/nobody"), ()).await;
        assert_eq!(hidden.json, missing.json);
    }
    ada.get(ADA).await.has(json!({"scope": shop("s1")}));
    ada.delete(ADA).await.is(204);
    app.get(ADA).await.is(404);
}
