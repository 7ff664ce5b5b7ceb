//! The ways in which a link stops working.

use super::{DASHBOARD, SHARES, definition, house, share};
use crate::support::*;

async fn stored_links(app: &App) -> Vec<Value> {
    let mut items = app.items("tokens").await;
    items.retain(|item| item.contains_key("dashboard"));
    serde_dynamo::from_items(items).unwrap()
}

#[tokio::test]
async fn a_link_ends_when_it_is_revoked_or_expires() {
    let app = house().await;
    let (id, revoked) = share(&app, json!({"name": "Old tenant"})).await;
    let (_, expiring) = share(&app, json!({"expires_in": "1h"})).await;
    revoked.get(DASHBOARD).await.is(200);

    app.delete(&format!("{SHARES}/{id}")).await.is(204);
    app.delete(&format!("{SHARES}/{id}")).await.is(404);
    app.advance(5);
    revoked.get(DASHBOARD).await.is(401);
    expiring.get(DASHBOARD).await.is(200);
    let log = app.get("/v1/domains/acme/audit?action=share.revoked").await;
    log.has(json!({"items": [{"changes": {"name": {"from": "Old tenant"}}}]}));

    app.advance(3_600);
    expiring.get(DASHBOARD).await.is(401);
    assert!(app.all(SHARES).await.is_empty());
}

#[tokio::test]
async fn only_a_link_of_the_named_dashboard_can_be_revoked() {
    let app = house().await;
    app.post("/v1/domains", json!({"domain": "rival"}))
        .await
        .is(201);
    let (id, visitor) = share(&app, json!({})).await;
    for dashboard in ["acme/dashboards/other", "rival/dashboards/flat"] {
        let dashboard = format!("/v1/domains/{dashboard}");
        app.put(&dashboard, definition()).await.is(201);
        let reply = app.delete(&format!("{dashboard}/shares/{id}")).await;
        reply.refuses(404, "no such share link");
    }
    let key = app
        .post("/v1/domains/acme/keys", json!({"role": "viewer"}))
        .await;
    let key_id = key["id"].as_str().unwrap();
    app.delete(&format!("{SHARES}/{key_id}")).await.is(404);
    visitor.get(DASHBOARD).await.is(200);
}

#[tokio::test]
async fn a_link_survives_edits_and_ends_with_its_dashboard_even_if_the_name_is_used_again() {
    let app = house().await;
    let (_, visitor) = share(&app, json!({})).await;
    app.put(DASHBOARD, json!({"title": "New"})).await.is(200);
    app.advance(5);
    visitor.get(DASHBOARD).await.has(json!({"title": "New"}));

    let link = stored_links(&app).await.remove(0);
    app.delete(DASHBOARD).await.is(204);
    assert!(stored_links(&app).await.is_empty());
    app.put(DASHBOARD, definition()).await.is(201);
    app.advance(5);
    visitor.get(DASHBOARD).await.is(401);

    // The deletion can miss a link that the index does not show yet.
    app.put_item("tokens", link).await;
    visitor.get(DASHBOARD).await.is(404);
    assert!(app.all(SHARES).await.is_empty());
}

#[tokio::test]
async fn a_domains_links_are_purged_with_it() {
    let app = house().await;
    let (_, visitor) = share(&app, json!({})).await;
    app.delete("/v1/domains/acme").await.is(202);
    app.advance(5);
    visitor.get(DASHBOARD).await.is(401);
    app.settle().await;
    assert!(stored_links(&app).await.is_empty());
}

#[tokio::test]
async fn a_former_admins_links_are_paused_until_another_admin_takes_them_over() {
    let app = house().await;
    let leaver = app.member("acme", "ada", "admin").await;
    let successor = app.member("acme", "bob", "admin").await;
    let (id, visitor) = share(&leaver, json!({"scope": {"things": ["meter-1"]}})).await;

    let removal = successor.delete("/v1/domains/acme/memberships/ada").await;
    removal.has(json!({"left_behind": [
        {"dashboards_with_paused_links": ["flat"], "restricted_keys": []}]}));
    app.advance(5);
    visitor.get(DASHBOARD).await.refuses(403, "paused");
    let paused = json!({"items": [{"id": id, "created_by": "ada", "restricted": true}]});
    successor.get(SHARES).await.has(paused);

    let takeover = format!("/v1/domains/acme/keys/{id}/takeover");
    successor.post(&takeover, "").await.is(200);
    visitor.get(DASHBOARD).await.is(200);
    successor.get(SHARES).await.has(json!({"items": [
        {"created_by": "bob", "restricted": null, "scope": {"things": ["meter-1"]}}]}));
}
