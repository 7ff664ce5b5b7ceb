//! Lists hold only the things in scope, cost by those things, and follow changes within seconds.

use super::{ACME, create_things, decoded_cursor, influx_path, put_alert, scoped_member};
use crate::support::*;

/// Writes the things directly, which is quicker than creating them.
async fn add_other_things(app: &App, count: usize) {
    for number in 0..count {
        let thing =
            json!({"domain": "acme", "thing": format!("m{number}"), "name": "x".repeat(200)});
        app.put_item("things", thing).await;
    }
}

#[tokio::test]
async fn a_scope_that_names_its_things_costs_the_same_in_a_large_domain() {
    let app = App::with_domain().await;
    app.patch(ACME, json!({"time_index": true})).await.is(200);
    app.settle().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    let member = scoped_member(&app, "ada", "viewer", json!({"things": ["t1", "gone"]})).await;
    let lists = [
        "things",
        "fields",
        "last-seen",
        "rules",
        "profiles",
        "metrics",
        "metrics?by=thing",
        "metrics?via=time_index",
        "metrics/latest",
        "metrics/aggregate",
    ];
    let mut paths = Vec::from(lists.map(|list| format!("{ACME}/{list}")));
    paths.push(influx_path("SELECT v FROM metrics; SHOW SERIES"));
    let read_units = async |client: &Client| {
        let mut units = Vec::new();
        for path in &paths {
            // No request finds anything in the cache.
            app.advance(5);
            units.push(client.get(path).await.is(200).cost()[0]);
        }
        units
    };

    let in_small_domain = read_units(&member).await;
    add_other_things(&app, 200).await;
    assert_eq!(read_units(&member).await, in_small_domain);
    let unscoped = app.get(&format!("{ACME}/things?limit=1000")).await.cost()[0];
    assert!(
        unscoped > 2.0 * in_small_domain[0],
        "{unscoped} {in_small_domain:?}"
    );
}

#[tokio::test]
async fn paging_passes_hidden_things_and_no_cursor_names_one() {
    let app = App::with_domain().await;
    let visible = ["a1", "a2", "z1"];
    let things = visible.map(|thing| json!({"thing": thing, "labels": {"shop": "s1"}}));
    create_things(&app, json!(things)).await;
    add_other_things(&app, 30).await;
    app.put_item("things", json!({"domain": "acme", "thing": "m not a name"}))
        .await;
    let things = format!("{ACME}/things");
    app.get(&things).await.warns("not valid names");

    let by_label = scoped_member(&app, "ada", "viewer", json!({"labels": {"shop": ["s1"]}})).await;
    let named = json!({"things": ["a1", "a2", "b-gone", "c-gone", "z1"]});
    let by_name = scoped_member(&app, "bob", "viewer", named).await;
    for member in [&by_label, &by_name] {
        for list in ["things", "fields", "last-seen", "metrics/latest"] {
            let items = member.all(&format!("{ACME}/{list}?limit=1")).await;
            assert_eq!(column(&items, "thing"), json!(visible), "{list}");
        }
        let items = member.all(&format!("{things}?prefix=a&limit=1")).await;
        assert_eq!(column(&items, "thing"), json!(["a1", "a2"]));
        member.get(&things).await.has(json!({"warnings": null}));
    }

    // Each query now takes the request's whole time, so a page ends after one read of hidden things.
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        advance(if call.is("Query", "things") { 18 } else { 0 });
        call.forward()
    });
    let page = by_label.get(&format!("{things}?limit=10")).await.is(200);
    assert_eq!(column(page.items(), "thing"), json!(["a1", "a2"]));
    assert!(decoded_cursor(&page).ends_with(r#""a2""#));
    let nothing_found = by_label.get(&format!("{things}?limit=10&search=z1")).await;
    nothing_found.refuses(422, "could not be searched");
}

#[tokio::test]
async fn changes_to_labels_and_scopes_take_effect_within_five_seconds() {
    let app = App::with_domain().await;
    create_things(&app, json!({"thing": "t1", "labels": {"shop": "s1"}})).await;
    let member = scoped_member(&app, "ada", "viewer", json!({"labels": {"shop": ["s1"]}})).await;
    let assert_visible = async |is_visible: bool| {
        app.advance(5);
        member
            .get(METRICS)
            .await
            .is(if is_visible { 200 } else { 404 });
        for list in ["things", "metrics/latest", "metrics/latest?things=t1"] {
            let items = member.all(&format!("{ACME}/{list}")).await;
            assert_eq!(items.len(), usize::from(is_visible), "{list}");
        }
    };
    let membership = format!("{ACME}/memberships/ada");
    let with_shop = |shop| json!({"role": "viewer", "scope": {"labels": {"shop": [shop]}}});

    assert_visible(true).await;
    app.patch(THING, json!({"labels": {"shop": "s2"}}))
        .await
        .is(200);
    assert_visible(false).await;
    app.put(&membership, with_shop("s2")).await.is(200);
    assert_visible(true).await;
    app.put(&membership, with_shop("s3")).await.is(200);
    assert_visible(false).await;
}

#[tokio::test]
async fn alerts_are_those_of_the_scope_and_name_no_other_member() {
    let app = App::with_domain().await;
    create_things(
        &app,
        json!([{"thing": "t1", "labels": {"shop": "s1"}}, {"thing": "t2"}]),
    )
    .await;
    let rule = json!({"field": "v", "above": 1});
    app.put(&format!("{ACME}/rules/x"), rule).await.is(201);
    let own = put_alert(&app, "t1", "2025-11-11T00:00:00Z", json!({})).await;
    let other = put_alert(&app, "t2", "2025-11-12T00:00:00Z", json!({})).await;
    let scope = json!({"labels": {"shop": ["s1"]}});
    let member = scoped_member(&app, "ada", "responder", scope).await;

    for list in ["/v1/alerts", "/v1/domains/acme/alerts"] {
        let alerts = member.all(&format!("{list}?limit=1")).await;
        assert_eq!(column(&alerts, "id"), json!([own]));
    }
    let ack = |id: &str| format!("{ACME}/alerts/{id}/ack");
    member
        .post(&ack(&other), "")
        .await
        .refuses(404, "no such alert");
    app.post(&ack(&own), "")
        .await
        .has(json!({"acked_by": "admin"}));
    let acknowledged = member.post(&ack(&own), json!({"note": "Door shut"})).await;
    acknowledged.has(json!({"acked_by": "(user)", "note_by": "ada"}));
}
