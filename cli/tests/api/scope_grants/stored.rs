//! Memberships whose attribute `scope` another tool has written or damaged.

use super::*;

async fn put_membership(app: &App, role: &str, scope: Value) {
    let item = json!({"domain": "acme", "username": "ada", "role": role, "scope": scope});
    app.put_item("memberships", item).await;
    app.advance(5);
}

#[tokio::test]
async fn another_tools_own_attribute_has_no_effect_and_is_not_erased() {
    let app = two_shops().await;
    let ada = app.user("ada").await;
    put_membership(&app, "viewer", json!("read write")).await;
    assert_eq!(seen_by(&ada).await, json!(["t1", "t2"]));

    app.put(ADA, grant("viewer", &shop("s1")))
        .await
        .refuses(422, "another tool");
    let kept = json!({"role": "editor", "scope": null, "extra": {"scope": "read write"}});
    app.put(ADA, grant("editor", &Value::Null)).await.has(kept);
}

#[tokio::test]
async fn a_scope_that_a_script_writes_limits_the_member() {
    let app = two_shops().await;
    let ada = app.user("ada").await;
    put_membership(&app, "admin", shop("s1")).await;
    assert_eq!(seen_by(&ada).await, json!(["t1"]));
    ada.get(KEYS).await.is(403);
    ada.delete(&format!("{MEMBERS}/admin")).await.is(403);

    put_membership(&app, "viewer", json!({"labels": {"shop": "s1"}})).await;
    assert_eq!(seen_by(&ada).await, json!([]));
}

#[tokio::test]
async fn a_damaged_scope_covers_nothing_until_an_admin_sets_it_again() {
    let app = two_shops().await;
    let ada = app
        .member_with("acme", "ada", grant("viewer", &shop("s1")))
        .await;
    for damage in [json!("read write"), Value::Null] {
        let mut items = app.items("memberships").await;
        items.retain(|item| item.contains_key("scope"));
        let mut item: Value = serde_dynamo::from_item(items.remove(0)).unwrap();
        item["scope"] = damage;
        app.put_item("memberships", item).await;
        app.advance(5);
        assert_eq!(seen_by(&ada).await, json!([]));

        let changed = app.put(ADA, json!({"role": "editor"})).await.is(200);
        assert_eq!(changed["scope"], json!({}));
        app.put(ADA, json!({"role": "admin"})).await.is(422);
        app.put(ADA, grant("viewer", &shop("s2"))).await.is(200);
        app.advance(5);
        assert_eq!(seen_by(&ada).await, json!(["t2"]));
    }
}
