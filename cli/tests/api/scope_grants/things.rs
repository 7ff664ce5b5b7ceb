//! What an editor with a scope may change in a thing.

use super::*;

#[tokio::test]
async fn a_scoped_editor_changes_its_things_but_no_label_alias_or_retention() {
    let app = two_shops().await;
    let key = app.key(KEYS, grant("editor", &shop("s1"))).await;
    let mut edited = key.get(THING).await.is(200).json;
    edited["name"] = json!("Fridge");
    key.patch(THING, edited)
        .await
        .is(200)
        .has(json!({"name": "Fridge"}));
    let bulk = json!([{"thing": "t1", "units": {"v": "V"}}]);
    key.patch(THINGS, bulk)
        .await
        .is(200)
        .has(json!({"items": [{"units": {"v": "V"}}]}));

    let before = app.get(THING).await.json;
    for mut patch in [
        json!({"labels": {"shop": "s2"}}),
        json!({"labels": {"floor": "1"}}),
        json!({"aliases": ["alias-2"]}),
        json!({"aliases": null}),
        json!({"retention": "2d"}),
    ] {
        key.patch(THING, &patch)
            .await
            .refuses(403, "`labels`, `aliases` or `retention`");
        patch["thing"] = json!("t1");
        key.patch(THINGS, json!([patch])).await.is(403);
    }
    assert_eq!(app.get(THING).await.json, before);
}

#[tokio::test]
async fn changing_a_hidden_thing_fails_like_changing_a_missing_one() {
    let app = two_shops().await;
    let key = app.key(KEYS, grant("editor", &shop("s1"))).await;
    let replies = async |thing: &str| {
        let path = format!("{THINGS}/{thing}");
        let replies = [
            key.patch(&path, json!({"labels": {"shop": "s1"}}))
                .await
                .is(404),
            key.with_header("if-match", "stale")
                .patch(&path, "{}")
                .await
                .is(404),
            key.patch(THINGS, json!([{"thing": thing, "name": "x"}]))
                .await
                .is(422),
            key.patch(&format!("{path}/state"), json!({"desired": {"on": true}}))
                .await
                .is(404),
            key.delete(&path).await.is(403),
        ];
        replies.map(|reply| reply.text().replace(thing, "NAME"))
    };
    assert_eq!(replies("t2").await, replies("t9").await);
}

#[tokio::test]
async fn corrections_outside_the_scopes_times_are_neither_shown_nor_lost() {
    let app = two_shops().await;
    let calibration =
        |from: &str| json!({"field": "v", "from": format!("{from}T00:00:00Z"), "offset": 1});
    let hidden = calibration("2025-01-01");
    let shown = calibration("2025-07-01");
    app.patch(THING, json!({"corrections": [hidden, shown]}))
        .await
        .is(200);
    let tenancy = json!({"things": ["t1"], "from": "2025-06-01"});
    let key = app.key(KEYS, grant("editor", &tenancy)).await;

    let only_shown = json!({"corrections": [shown]});
    key.patch(THING, json!({"name": "Meter"}))
        .await
        .has(only_shown.clone());
    for query in ["", "?dry_run=true"] {
        let unchanged = key
            .patch(&format!("{THINGS}{query}"), json!([{"thing": "t1"}]))
            .await;
        unchanged.has(json!({"items": [only_shown]}));
    }
    app.get(THING)
        .await
        .has(json!({"corrections": [hidden, shown]}));

    for from in ["2025-01-01", "2025-02-01"] {
        let outside = json!({"corrections": [calibration(from)]});
        key.patch(THING, outside)
            .await
            .refuses(422, "outside the times");
    }
    let added = calibration("2025-08-01");
    key.patch(THING, json!({"corrections": [added]}))
        .await
        .has(json!({"corrections": [added]}));
    app.get(THING)
        .await
        .has(json!({"corrections": [added, hidden]}));
    key.patch(THING, json!({"corrections": null})).await.is(200);
    app.get(THING).await.has(json!({"corrections": [hidden]}));
}

#[tokio::test]
async fn nothing_but_readings_of_its_time_is_changed_after_a_scope_has_ended() {
    let app = two_shops().await;
    let tenancy = json!({"things": ["t1"], "to": "2025-11-21"});
    let key = app.key(KEYS, grant("editor", &tenancy)).await;
    let state = format!("{THING}/state");
    key.patch(&state, json!({"desired": {"on": true}}))
        .await
        .is(200);

    app.advance(86_400);
    key.patch(&state, json!({"desired": {"on": false}}))
        .await
        .refuses(403, "has ended");
    key.patch(THING, json!({"disabled": true}))
        .await
        .refuses(403, "has ended");
    key.post(METRICS, json!({"timestamp": "2025-11-20", "v": 1}))
        .await
        .is(200);
}
