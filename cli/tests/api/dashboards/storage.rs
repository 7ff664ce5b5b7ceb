//! Saving, reading and deleting dashboards, and what changes them besides.

use super::{DASHBOARDS, FLAT, THINGS, landlord};
use crate::support::*;

fn example() -> Value {
    json!({"title": "Flat", "range": "-1y", "variables": ["flat"], "widgets": [
        {"id": "use", "kind": "bar", "title": "Electricity", "labels": {"medium": "electricity"},
         "fields": ["total"], "fn": "increase", "every": "1mo"}]})
}

#[tokio::test]
async fn a_dashboard_is_returned_as_it_was_saved_and_each_change_is_logged() {
    let app = landlord().await;
    let mut expected = example();
    expected["name"] = json!("flat");
    assert_eq!(app.put(FLAT, example()).await.is(201).json, expected);
    assert_eq!(app.get(FLAT).await.is(200).json, expected);
    assert_eq!(app.all(DASHBOARDS).await, [expected.clone()]);
    app.put(FLAT, &expected).await.is(200);

    let markup = "<script>alert(1)</script> & \"quotes\"";
    let note = json!({"title": markup, "widgets": [{"id": "n", "kind": "text", "text": markup}]});
    app.put(FLAT, &note).await.is(200);
    app.get(FLAT).await.has(note);
    app.delete(FLAT).await.is(204);
    app.get(FLAT).await.refuses(404, "no such dashboard");
    app.delete(FLAT).await.is(404);

    let log = app.all("/v1/domains/acme/audit").await;
    let actions = json!([
        "dashboard.deleted",
        "dashboard.updated",
        "dashboard.created"
    ]);
    assert_eq!(column(&log[..3], "action"), actions);
}

#[tokio::test]
async fn a_save_with_an_old_etag_does_not_overwrite_another_editors_change() {
    let app = landlord().await;
    app.put(FLAT, example()).await.is(201);
    let first = app.with_header("if-match", app.get(FLAT).await.header("etag"));
    let saved = first.put(FLAT, json!({"title": "First"})).await.is(200);
    first.put(FLAT, json!({"title": "Second"})).await.is(412);
    first.delete(FLAT).await.is(412);
    let current = app.get(FLAT).await.has(json!({"title": "First"}));
    assert_eq!(current.header("etag"), saved.header("etag"));
}

#[tokio::test]
async fn a_viewer_reads_from_the_cache_and_an_editor_sees_a_save_of_another_instance_at_once() {
    let mut app = landlord().await;
    let viewer = app.member("acme", "vera", "viewer").await;
    let editor = app.member("acme", "ed", "editor").await;
    // A token's first use is recorded, so the token is read twice.
    viewer.get(DASHBOARDS).await.is(200);
    viewer.get(DASHBOARDS).await.is(200);
    assert_eq!(viewer.get(DASHBOARDS).await.cost(), [0.0; 3]);
    editor.put(FLAT, json!({"title": "Old"})).await.is(201);
    viewer.get(FLAT).await.is(200);
    assert_eq!(viewer.get(FLAT).await.cost(), [0.0; 3]);

    // The two members' clients keep the instance from before the restart.
    app.restart();
    app.put(FLAT, json!({"title": "New"})).await.is(200);
    let other = format!("{DASHBOARDS}/other");
    app.put(&other, json!({})).await.is(201);
    editor.get(FLAT).await.has(json!({"title": "New"}));
    viewer.get(&other).await.is(200);
    viewer.get(FLAT).await.has(json!({"title": "Old"}));
    app.advance(5);
    viewer.get(FLAT).await.has(json!({"title": "New"}));

    editor.put(FLAT, json!({"title": "Newer"})).await.is(200);
    viewer.get(FLAT).await.has(json!({"title": "Newer"}));
}

#[tokio::test]
async fn a_domain_has_a_limited_number_of_dashboards() {
    let app = App::with_domain().await;
    for number in 0..100 {
        let path = format!("{DASHBOARDS}/d{number}");
        app.put(&path, json!({})).await.is(201);
    }
    app.put(FLAT, json!({})).await.refuses(422, "at most 100");
    let first = format!("{DASHBOARDS}/d0");
    app.put(&first, json!({"title": "Changed"})).await.is(200);
    app.delete(&first).await.is(204);
    app.put(FLAT, json!({})).await.is(201);
}

#[tokio::test]
async fn a_save_warns_of_what_matches_no_thing() {
    let app = landlord().await;
    let dashboard = json!({"variables": ["flat"], "widgets": [
        {"id": "fine", "kind": "status", "things": ["main"]},
        {"id": "note", "kind": "text", "text": "Hello"},
        {"id": "typo", "kind": "status", "things": ["main", "mian"]},
        {"id": "gas", "kind": "status", "labels": {"medium": "gas"}}]});
    let saved = app.put(FLAT, dashboard).await.is(201);
    let expected = json!([
        "the widget `typo` names the thing `mian`, which does not exist",
        "a query of the widget `gas` matches no thing",
    ]);
    assert_eq!(saved["warnings"], expected);
    app.put(FLAT, &saved.json).await.is(200);
}

#[tokio::test]
async fn a_new_variable_must_be_a_label_of_some_thing() {
    let app = landlord().await;
    let with_floor = json!({"variables": ["flat", "floor"]});
    let refused = app.put(FLAT, &with_floor).await;
    refused.refuses(422, "no thing has the label `floor`");

    let main = format!("{THINGS}/main");
    let set_floor = async |floor| app.patch(&main, json!({"labels": {"floor": floor}})).await;
    set_floor(json!("0")).await.is(200);
    app.put(FLAT, &with_floor).await.is(201);

    set_floor(Value::Null).await.is(200);
    let warning = "no thing has the label of the variable `floor`";
    let saved_again = app.put(FLAT, &with_floor).await;
    saved_again.has(json!({"warnings": [warning]}));
}

#[tokio::test]
async fn a_widget_that_leaves_out_a_thing_follows_its_rename_and_covers_later_things() {
    let app = landlord().await;
    let widget = json!({"id": "flats", "kind": "status", "except": ["main"]});
    app.put(FLAT, json!({"widgets": [widget]})).await.is(201);
    let rename = format!("{THINGS}/main/rename");
    app.post(&rename, json!({"thing": "house"})).await.is(202);
    app.settle().await;
    app.post(THINGS, json!({"thing": "meter-3c"})).await.is(201);

    let reply = app.get(&format!("{FLAT}/widgets/flats")).await.is(200);
    let shown = reply["items"].as_array().unwrap().iter();
    let names = Vec::from_iter(shown.map(|item| item["thing"].as_str().unwrap()));
    assert_eq!(names, ["meter-1a", "meter-2b", "meter-3c"]);

    let scoped = json!({"role": "viewer", "scope": {"things": ["meter-1a"]}});
    let tenant = app.key("/v1/domains/acme/keys", scoped).await;
    let seen = tenant.get(FLAT).await.is(200);
    assert_eq!(seen["widgets"], json!([{"id": "flats", "kind": "status"}]));
}

#[tokio::test]
async fn widgets_follow_a_thing_that_is_renamed_or_absorbed() {
    let app = landlord().await;
    let dashboard = |list: Value, single: &str| {
        json!({"widgets": [
            {"id": "list", "kind": "status", "things": list},
            {"id": "sum", "kind": "value", "formula": "a",
             "queries": {"a": {"things": [single], "fields": ["total"], "fn": "increase"}}}]})
    };
    let before = dashboard(json!(["meter-1a", "main"]), "meter-1a");
    app.put(FLAT, before).await.is(201);

    let rename = format!("{THINGS}/meter-1a/rename");
    app.post(&rename, json!({"thing": "attic"})).await.is(202);
    app.settle().await;
    let renamed = dashboard(json!(["attic", "main"]), "attic");
    app.get(FLAT).await.has(renamed);

    let absorb = format!("{THINGS}/main/absorb");
    app.post(&absorb, json!({"thing": "attic"})).await.is(202);
    app.settle().await;
    app.get(FLAT).await.has(dashboard(json!(["main"]), "main"));
}

#[tokio::test]
async fn a_purged_domain_leaves_no_dashboard() {
    let app = App::with_domain().await;
    let is_stored = async || {
        let records = app.items("records").await;
        format!("{records:?}").contains("dashboard#flat")
    };
    app.put(FLAT, example()).await.is(201);
    assert!(is_stored().await);
    app.delete("/v1/domains/acme").await.is(202);
    app.settle().await;
    assert!(!is_stored().await);
}
