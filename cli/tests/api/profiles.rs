//! Profiles, and the effective field settings of things.

use crate::support::*;

const PROFILES: &str = "/v1/domains/acme/profiles";
const POWER: &str = "/v1/domains/acme/profiles/power";
const THINGS: &str = "/v1/domains/acme/things";
const FIELDS: &str = "/v1/domains/acme/fields";
const FIELDS_OF_T1: &str = "/v1/domains/acme/things/t1/fields";

fn computing(field: &str, expression: &str) -> Value {
    json!({"fields": {field: {"expression": expression}}})
}

/// As [`computing`], for the things that have the label `kind:meter`.
fn meters_computing(field: &str, expression: &str) -> Value {
    let mut profile = computing(field, expression);
    profile["labels"] = json!({"kind": "meter"});
    profile
}

#[tokio::test]
async fn a_profile_is_stored_listed_replaced_and_deleted_with_etags_and_audit_entries() {
    let app = App::with_domain().await;
    let body = json!({"labels": {"kind": "meter"}, "units": {"total": "kWh"},
        "fields": {"total": {"decimals": 1, "counter": "meter", "max_rate": 30, "hold": "1h"}}});
    let created = app.put(POWER, &body).await.is(201).has(body.clone());
    let read = app.get(POWER).await.is(200);
    assert_eq!(read.json, created.json);
    assert_eq!(read["name"], "power");
    assert_eq!(read.header("etag"), created.header("etag"));
    app.put(POWER, &read.json).await.is(200);

    let holder = app.with_header("if-match", read.header("etag"));
    holder
        .put(POWER, json!({"units": {"total": "MWh"}}))
        .await
        .is(200);
    holder.put(POWER, &body).await.is(412);
    holder.delete(POWER).await.is(412);

    app.put(&format!("{PROFILES}/all"), json!({})).await.is(201);
    let listed = app.all(&format!("{PROFILES}?limit=1")).await;
    assert_eq!(column(&listed, "name"), json!(["all", "power"]));
    app.delete(POWER).await.is(204);
    app.delete(POWER).await.refuses(404, "no such profile");
    app.get(POWER).await.refuses(404, "no such profile");

    let log = app.all("/v1/domains/acme/audit?target=power").await;
    let actions = json!(["profile.deleted", "profile.updated", "profile.created"]);
    assert_eq!(column(&log, "action"), actions);
    assert_eq!(log[1]["changes"]["units"]["to"], json!({"total": "MWh"}));
}

#[tokio::test]
async fn a_things_own_setting_wins_and_then_the_profiles_in_order_of_name() {
    let app = App::with_domain().await;
    let things = json!([
        {"thing": "t1", "name": "Flat 1", "labels": {"kind": "meter"}, "fields": {"total": {"name": "Own"}}},
        {"thing": "t2", "units": {"total": "Wh"}},
    ]);
    app.post(THINGS, things).await.is(201);
    let for_all =
        json!({"units": {"total": "MWh"}, "fields": {"total": {"decimals": 3, "order": 2}}});
    app.put(&format!("{PROFILES}/z"), for_all).await.is(201);
    let for_meters = json!({"labels": {"kind": "meter"}, "units": {"total": "kWh", "power": "kW"},
        "fields": {"total": {"name": "Electricity", "decimals": 1}}});
    app.put(POWER, for_meters).await.is(201);

    let first = json!({"thing": "t1", "name": "Flat 1", "fields": {"power": {"unit": "kW"},
        "total": {"unit": "kWh", "name": "Own", "decimals": 1, "order": 2}}});
    let second = json!({"thing": "t2", "name": null,
        "fields": {"total": {"unit": "Wh", "decimals": 3, "order": 2}}});
    assert_eq!(app.get(FIELDS_OF_T1).await.is(200).json, first);
    let all = app.all(&format!("{FIELDS}?limit=1")).await;
    assert_eq!(json!(all), json!([first, second]));
    let labelled = app.all(&format!("{FIELDS}?label=kind:meter")).await;
    assert_eq!(labelled, [first]);
    let named = app.get(&format!("{FIELDS}?things=t2,t9")).await.warns("t9");
    assert_eq!(named.items(), [second]);
    app.get(&format!("{THINGS}/t9/fields")).await.is(404);
}

#[tokio::test]
async fn a_bad_profile_and_one_past_a_limit_are_refused() {
    let app = App::with_domain().await;
    for (body, cause) in [
        (computing("a", "1 +"), "fields.a.expression"),
        (computing("a", "a + 1"), "from itself"),
        (json!({"labels": {"a:b": "c"}}), "labels.a:b"),
        (json!({"fields": {"a": {"decimals": 16}}}), "decimals"),
    ] {
        app.put(POWER, body).await.refuses(422, cause);
    }
    let large = json!({"units": {"a": "x".repeat(40_000)}});
    app.put(POWER, &large).await.is(201);
    let other = format!("{PROFILES}/other");
    app.put(&other, &large).await.refuses(413, "64 KiB");
    for index in 1..100 {
        app.put(&format!("{PROFILES}/p{index}"), "{}").await.is(201);
    }
    app.put(&other, "{}").await.refuses(422, "at most 100");
    app.put(POWER, "{}").await.is(200);
}

#[tokio::test]
async fn a_cycle_between_a_thing_and_a_profile_is_refused_whichever_comes_last() {
    let app = App::with_domain().await;
    let cyclic =
        json!({"thing": "t1", "labels": {"kind": "meter"}, "fields": {"b": {"expression": "a"}}});
    app.post(THINGS, &cyclic).await.is(201);
    let profile = meters_computing("a", "b");
    let refusal = app.put(POWER, &profile).await.refuses(422, "cycle");
    refusal.refuses(422, "the thing `t1`");
    app.get(POWER).await.is(404);

    app.patch(THING, json!({"labels": null})).await.is(200);
    app.put(POWER, &profile).await.is(201);
    let relabel = json!({"labels": {"kind": "meter"}});
    app.patch(THING, relabel).await.refuses(422, "`power`");

    let mut second = cyclic;
    second["thing"] = json!("t2");
    let list = json!([{"thing": "t3"}, second]);
    app.post(THINGS, list).await.refuses(422, "the thing `t2`");
    assert_eq!(app.all(THINGS).await.len(), 1);

    let meter = json!({"thing": "t2", "labels": {"kind": "meter"}});
    app.post(THINGS, meter).await.is(201);
    let changed = app
        .patch(&format!("{THINGS}/t2"), computing("b", "a"))
        .await;
    changed.refuses(422, "cycle");
}

#[tokio::test]
async fn profiles_that_do_not_fit_each_other_are_refused_also_when_a_deletion_reveals_it() {
    let app = App::with_domain().await;
    app.post(THINGS, json!({"thing": "t1"})).await.is(201);
    let path = |name: &str| format!("{PROFILES}/{name}");
    app.put(&path("a"), computing("x", "v")).await.is(201);
    app.put(&path("b"), computing("x", "y")).await.is(201);
    app.put(&path("c"), computing("y", "x")).await.is(201);
    app.delete(&path("a")).await.refuses(422, "cycle");

    let many = (0..31).map(|index| (format!("f{index}"), json!({"expression": "v"})));
    let many = json!({"fields": Value::from_iter(many)});
    let refusal = app.put(&path("d"), many).await;
    refusal.refuses(422, "at most 32 computed fields");
}

#[tokio::test]
async fn a_thing_that_already_has_a_cycle_warns_and_can_still_be_changed() {
    let app = App::with_domain().await;
    app.put(POWER, computing("a", "b")).await.is(201);
    let item = json!({"domain": "acme", "thing": "t1", "fields": {"b": {"expression": "a"}}});
    app.put_item("things", item).await;
    app.get(FIELDS_OF_T1).await.warns("cycle");
    app.patch(THING, json!({"name": "Pump"})).await.is(200);
    let unrelated = computing("c", "v");
    app.put(&format!("{PROFILES}/other"), unrelated)
        .await
        .is(201);
    app.patch(THING, json!({"fields": null})).await.is(200);
    assert!(app.get(FIELDS_OF_T1).await["warnings"].is_null());
}

#[tokio::test]
async fn only_a_domain_with_profiles_pays_for_them() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    // The calls of a write, a query and a change of the thing, each with an empty cache.
    let calls = async || {
        app.advance(60);
        let write = app.post(METRICS, json!({"v": 1})).await.is(200);
        app.advance(60);
        let query = app.get(&format!("{METRICS}?from=-5m")).await.is(200);
        app.advance(60);
        let change = app.patch(THING, json!({"name": app.now()})).await.is(200);
        [write, query, change].map(|reply| reply.cost()[2])
    };
    calls().await;
    let [write, query, change] = calls().await;
    app.put(POWER, computing("w", "v * 2")).await.is(201);
    assert_eq!(calls().await, [write, query + 1.0, change + 1.0]);
    app.delete(POWER).await.is(204);
    assert_eq!(calls().await, [write, query, change]);
}

#[tokio::test]
async fn ranges_and_influxql_compute_a_profiles_field_for_all_history() {
    let app = App::with_domain().await;
    let reading = json!({"timestamp": "2025-11-20T11:00:00Z", "v": 21});
    app.post(METRICS, reading).await.is(200);
    app.put(POWER, computing("w", "v * 2")).await.is(201);
    app.advance(5);
    let range = app.get(&format!("{METRICS}?from=-2h")).await.is(200);
    assert_eq!(range.items()[0]["w"].as_f64(), Some(42.0));
    let influx = app.get("/query?db=acme&q=SELECT+sum(w)+FROM+metrics").await;
    let sum = &influx["results"][0]["series"][0]["values"][0][1];
    assert_eq!(sum.as_f64(), Some(42.0), "{}", influx.text());
}

#[tokio::test]
async fn an_aggregate_does_not_mix_the_units_that_profiles_give() {
    let app = App::with_domain().await;
    let things = json!([{"thing": "t1", "labels": {"kind": "meter"}}, {"thing": "t2", "units": {"v": "Wh"}}]);
    app.post(THINGS, things).await.is(201);
    let readings = json!([{"thing": "t1", "v": 1}, {"thing": "t2", "v": 1}]);
    app.post("/v1/domains/acme/metrics", readings).await.is(200);
    let profile = json!({"labels": {"kind": "meter"}, "units": {"v": "kWh"}});
    app.put(POWER, profile).await.is(201);
    app.advance(5);
    let sum = "/v1/domains/acme/metrics/aggregate?fn=sum&from=-1h";
    app.get(sum).await.refuses(422, "kWh");
    let influx = app.get("/query?db=acme&q=SELECT+sum(v)+FROM+metrics").await;
    assert!(influx.text().contains("kWh"), "{}", influx.text());
}
