//! Creating, listing and disabling things, and their keys.

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";

#[tokio::test]
async fn a_thing_stores_and_returns_its_properties() {
    let app = App::with_domain().await;
    let thing = json!({
        "thing": "t1", "name": "Kühlhaus <1>", "labels": {"kind": "freezer"}, "units": {"t": "°C"},
        "attributes": {"serial": 18446744073709551615_u64, "gain": 0.1, "whole": 1, "spare": null, "parts": [{"a": ""}]},
        "location": {"lat": 52.52, "lon": -13.0},
    });
    let created = app
        .post(
            THINGS,
            thing.to_string().replace("\"whole\":1", "\"whole\":1.0"),
        )
        .await
        .is(201);
    let stored = app.get(&format!("{THINGS}/t1")).await.has(thing);
    assert_eq!(created.header("etag"), stored.header("etag"));
    app.patch(&format!("{THINGS}/t1"), &stored.json)
        .await
        .is(200);
    let changed = app
        .patch(
            &format!("{THINGS}/t1"),
            json!({"labels": {"kind": null, "site": "a"}, "location": null}),
        )
        .await;
    assert_eq!(
        (&changed["labels"], &changed["location"]),
        (&json!({"site": "a"}), &Value::Null)
    );
    app.patch(&format!("{THINGS}/t1"), json!({"thing": "t2"}))
        .await
        .refuses(422, "cannot be changed");
    app.patch(&format!("{THINGS}/t9"), json!({}))
        .await
        .refuses(404, "no such thing");
}

#[tokio::test]
async fn an_array_is_checked_whole_and_each_thing_can_get_a_key() {
    let app = App::with_domain().await;
    let bad = app
        .post(
            THINGS,
            json!([{"thing": "a"}, {"thing": "b c"}, {"thing": "d", "colour": 1}]),
        )
        .await;
    bad.is(422)
        .has(json!({"errors": [{"index": 1, "field": "thing"}, {"index": 2, "field": "colour"}]}));
    app.post(THINGS, json!([{"thing": "a"}, {"thing": "a"}]))
        .await
        .refuses(422, "listed twice");
    app.post(THINGS, json!({"thing": "s-59"})).await.is(201);
    let many = |count| {
        (0..count)
            .map(|index| json!({"thing": format!("s-{index}")}))
            .collect::<Value>()
    };
    app.post(THINGS, many(60)).await.refuses(409, "`s-59`");
    assert_eq!(app.all(THINGS).await.len(), 1);

    let created = app
        .post(&format!("{THINGS}?keys=true"), many(59))
        .await
        .is(201);
    let last = app.with_token(created.items()[58]["token"].as_str().unwrap());
    last.post(&format!("{THINGS}/s-58/metrics"), json!({"v": 1}))
        .await
        .is(200);
    assert_eq!(app.all(THINGS).await.len(), 60);
}

#[tokio::test]
async fn things_are_selected_by_prefix_and_labels_across_pages() {
    let app = App::with_domain().await;
    let thing = |n: i32| json!({"thing": format!("s{n:02}"), "labels": {"mod": (n % 10).to_string(), "mac": format!("a:{}", n % 4)}});
    app.post(THINGS, (0..40).map(thing).collect::<Value>())
        .await
        .is(201);
    let names = async |query| {
        column(
            &app.all(&format!("{THINGS}?limit=2&{query}")).await,
            "thing",
        )
    };
    assert_eq!(
        names("label=mod:3").await,
        json!(["s03", "s13", "s23", "s33"])
    );
    assert_eq!(
        names("label=mod:3&label=mac:a:1").await,
        json!(["s13", "s33"])
    );
    assert_eq!(
        names("prefix=s2&label=mac:a:0").await,
        json!(["s20", "s24", "s28"])
    );
    app.get(&format!("{THINGS}?limit=40"))
        .await
        .has(json!({"next": null}));
}

#[tokio::test]
async fn keys_rotate_and_an_operator_adopts_one_from_firmware() {
    let app = App::with_domain().await;
    let old = app
        .key(&format!("{THINGS}?keys=true"), json!({"thing": "t1"}))
        .await;
    let keys = format!("{THINGS}/t1/keys");
    let firmware = json!({"token": "A1_TEST_TOKEN_0123"});
    app.member("acme", "boss", "admin")
        .await
        .post(&keys, &firmware)
        .await
        .refuses(403, "adopt");
    app.post(&keys, json!({"token": "short"}))
        .await
        .refuses(422, "16");
    let adopted = app.key(&keys, firmware.clone()).await;
    app.post(&keys, firmware).await.refuses(409, "in use");
    assert_eq!(adopted.token.as_deref(), Some("A1_TEST_TOKEN_0123"));
    for key in [old, adopted] {
        key.post(METRICS, json!({"v": 1})).await.is(200);
    }
    assert!(
        app.all(&format!("{keys}?limit=1"))
            .await
            .iter()
            .map(|key| key.get("last_used"))
            .eq([None, None])
    );
}

#[tokio::test]
async fn a_disabled_thing_keeps_its_history_and_takes_no_readings() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    app.patch(&format!("{THINGS}/t1"), json!({"disabled": true}))
        .await
        .is(200);
    app.advance(5);
    app.post(METRICS, json!({"v": 2}))
        .await
        .refuses(403, "`disabled`");
    let both = json!([{"thing": "t1", "v": 2}, {"thing": "t2", "v": 2}]);
    app.post("/v1/domains/acme/metrics", &both)
        .await
        .refuses(403, "`t1` is `disabled`");
    app.post("/v1/domains/acme/metrics?partial=true", both)
        .await
        .has(json!({"stored": 1, "rejected": 1}));
    app.get(METRICS).await.has(json!({"items": [{"v": 1}]}));
}
