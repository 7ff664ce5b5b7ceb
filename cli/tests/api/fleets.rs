//! Queries across a domain's things.

use crate::support::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

/// Twelve things, where thing N reports `v` = N every N + 1 minutes. Another domain has a thing
/// with one of the same names. Also returns the readings, by time and then by thing.
async fn fleet() -> (App, Vec<Value>) {
    let app = App::new().await;
    for domain in ["acme", "rival"] {
        app.post("/v1/domains", json!({"domain": domain, "time_index": true}))
            .await
            .is(201);
    }
    app.post(
        "/v1/domains/rival/things/t.01/metrics",
        json!({"timestamp": "2025-11-19T00:00:00Z", "v": -1}),
    )
    .await
    .is(200);
    let mut items = Vec::new();
    for index in 0..12 {
        let labels = if index < 10 {
            json!({"kind": if index % 2 == 0 { "even" } else { "odd" }})
        } else {
            json!({})
        };
        app.post(
            "/v1/domains/acme/things",
            json!({"thing": format!("t.{index:02}"), "labels": labels}),
        )
        .await
        .is(201);
        for minute in (0..60).step_by(index + 1) {
            items.push(json!({"timestamp": format!("2025-11-19T00:{minute:02}:00Z"), "thing": format!("t.{index:02}"), "v": index}));
        }
    }
    app.post(DOMAIN_METRICS, json!(items)).await.is(200);
    items.sort_by_key(|item| format!("{}{}", item["timestamp"], item["thing"]));
    app.run_worker().await;
    (app, items)
}

#[tokio::test]
async fn a_range_is_by_time_and_then_by_thing_however_it_is_paged_or_read() {
    let (app, items) = fleet().await;
    let mut newest_first = items.clone();
    newest_first.sort_by_key(|item| std::cmp::Reverse(item["timestamp"].to_string()));
    let only = |things: &[u64]| {
        Vec::from_iter(
            items
                .iter()
                .filter(|item| things.contains(&item["v"].as_u64().unwrap()))
                .cloned(),
        )
    };
    for way in [
        "limit=5",
        "limit=50",
        "",
        "via=time_index&limit=5",
        "via=time_index",
    ] {
        assert_eq!(
            app.all(&format!("{DOMAIN_METRICS}?{way}")).await,
            items,
            "{way}"
        );
        assert_eq!(
            app.all(&format!("{DOMAIN_METRICS}?{way}&order=desc&fields=v"))
                .await,
            newest_first,
            "{way}"
        );
        assert_eq!(
            app.all(&format!("{DOMAIN_METRICS}?{way}&things=t.11,t.03"))
                .await,
            only(&[3, 11]),
            "{way}"
        );
        assert_eq!(
            app.all(&format!(
                "{DOMAIN_METRICS}?{way}&label=kind:odd&things=t.02,t.09"
            ))
            .await,
            only(&[9]),
            "{way}"
        );
        assert_eq!(
            app.all(&format!(
                "{DOMAIN_METRICS}?{way}&from=2025-11-19T00:01&to=2025-11-19T00:03"
            ))
            .await,
            items[12..15],
            "{way}"
        );
    }
    for way in ["", "via=time_index"] {
        app.get(&format!("{DOMAIN_METRICS}?things=t.01,typo&{way}"))
            .await
            .warns("`typo`");
    }
    app.delete("/v1/domains/acme/things/t.00").await.is(202);
    app.advance(5);
    for way in ["", "via=time_index"] {
        assert_eq!(
            app.all(&format!("{DOMAIN_METRICS}?{way}")).await.len(),
            items.len() - 60,
            "{way}"
        );
    }
}

#[tokio::test]
async fn latest_lists_every_thing_by_name() {
    let (app, _) = fleet().await;
    app.post("/v1/domains/acme/things", json!({"thing": "silent"}))
        .await
        .is(201);
    let items = app.all(&format!("{DOMAIN_METRICS}/latest?limit=5")).await;
    assert_eq!(
        (items.len(), &items[0]),
        (
            13,
            &json!({"thing": "silent", "last_seen": null, "fields": {}})
        )
    );
    assert_eq!(
        items[12],
        app.get("/v1/domains/acme/things/t.11/metrics/latest")
            .await
            .json
    );
    assert_eq!(
        items[12]["fields"],
        json!({"v": {"value": 11, "timestamp": "2025-11-19T00:48:00Z"}})
    );
    let named = app
        .all(&format!(
            "{DOMAIN_METRICS}/latest?things=t.04,t.03,t.02&label=kind:even&limit=1"
        ))
        .await;
    assert_eq!(column(&named, "thing"), json!(["t.02", "t.04"]));
}

#[tokio::test]
async fn an_aggregate_combines_things_or_splits_by_thing() {
    let (app, items) = fleet().await;
    let mut values = Vec::from_iter(items.iter().map(|item| item["v"].as_i64().unwrap()));
    values.sort();
    let pooled = json!({"timestamp": "2025-11-19T00:00:00Z", "v.count": values.len(), "v.sum": values.iter().sum::<i64>(),
        "v.median": values[values.len() / 2], "v.max": 11, "v.first": 0, "v.last": 0, "v.max_gap": 720});
    assert_eq!(
        app.all(&format!(
            "{DOMAIN_METRICS}/aggregate?fn=count,sum,median,max,first,last,max_gap"
        ))
        .await,
        [pooled]
    );
    let mean = values.iter().sum::<i64>() as f64 / values.len() as f64;
    let squares: f64 = values
        .iter()
        .map(|value| (*value as f64 - mean).powi(2))
        .sum();
    let stddev = app
        .all(&format!("{DOMAIN_METRICS}/aggregate?fn=stddev"))
        .await[0]["v.stddev"]
        .as_f64()
        .unwrap();
    assert!((stddev - (squares / (values.len() - 1) as f64).sqrt()).abs() < 1e-12);

    for limit in [1, 7, 1_000] {
        let minutes = app
            .all(&format!(
                "{DOMAIN_METRICS}/aggregate?every=1m&fn=count&to=2025-11-19T00:07&limit={limit}"
            ))
            .await;
        assert_eq!(column(&minutes, "v.count"), json!([12, 1, 2, 2, 3, 2, 4]));
        let by_thing = app
            .all(&format!(
                "{DOMAIN_METRICS}/aggregate?every=30m&by=thing&limit={limit}"
            ))
            .await;
        assert_eq!(
            column(&by_thing, "v.mean"),
            Value::from_iter((0..24).map(|index| index / 2))
        );
        assert_eq!(
            by_thing[23],
            json!({"timestamp": "2025-11-19T00:30:00Z", "thing": "t.11", "v.mean": 11})
        );
        let by_label = app
            .all(&format!(
                "{DOMAIN_METRICS}/aggregate?fn=max&by=label:kind&limit={limit}"
            ))
            .await;
        assert_eq!(
            (column(&by_label, "label"), column(&by_label, "v.max")),
            (json!([null, "even", "odd"]), json!([11, 8, 9]))
        );
    }
}

#[tokio::test]
async fn pooled_counters_grow_by_the_sum_of_their_growth() {
    let app = App::with_domain().await;
    for (thing, start) in [("a", 48_210), ("b", 17)] {
        let body = readings(
            "2025-11-19T00:00:00Z",
            3_600,
            5,
            |hour| json!({"thing": thing, "kwh": start + hour}),
        );
        app.post(DOMAIN_METRICS, body).await.is(200);
    }
    let hours = app
        .all(&format!(
            "{DOMAIN_METRICS}/aggregate?fn=increase&every=1h&from=2025-11-19T01:00"
        ))
        .await;
    assert_eq!(column(&hours, "kwh.increase"), json!([2, 2, 2, 0]));
    app.get(&format!(
        "{DOMAIN_METRICS}/aggregate?fn=increase&things=a,typo"
    ))
    .await
    .refuses(422, "would lack `typo`");
    app.get(&format!(
        "{DOMAIN_METRICS}/aggregate?fn=increase&things=a,typo&by=thing"
    ))
    .await
    .is(200)
    .warns("`typo`");
    app.get(&format!("{DOMAIN_METRICS}?via=time_index"))
        .await
        .refuses(422, "does not have `time_index`");
}

#[tokio::test]
async fn the_time_index_costs_the_same_for_any_number_of_things() {
    let (app, _) = fleet().await;
    let cost = async |way: &str| {
        app.advance(5);
        app.get(&format!("{DOMAIN_METRICS}?from=2025-11-19T00:59&{way}"))
            .await
            .has(json!({"items": [{"v": 0}]}))
            .cost()[0]
    };
    let before = (cost("via=time_index").await, cost("").await);
    let more =
        Value::from_iter((0..100).map(
            |index| json!({"thing": format!("more-{index}"), "timestamp": "2025-11-01", "v": 1}),
        ));
    app.post(DOMAIN_METRICS, more).await.is(200);
    assert!(cost("via=time_index").await == before.0 && cost("").await > before.1 + 100.0);
    assert_eq!(
        app.post("/v1/domains/acme/things/t.00/metrics", json!({"v": 1}))
            .await
            .cost()[1],
        2.0
    );
}

#[tokio::test]
async fn a_selection_too_slow_to_finish_is_refused_with_a_hint_unless_it_can_be_paged() {
    let (app, _) = fleet().await;
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        let is_read = call.is("Query", "metrics");
        let advance = &advance;
        advance(
            if is_read && call.body.to_string().contains("acme.t%2E01") {
                18
            } else {
                0
            },
        );
        call.forward()
    });
    let many = Value::from_iter((0..40).map(|index| json!({"thing": format!("u{index}"), "v": 1})));
    app.post(DOMAIN_METRICS, many).await.is(200);
    for query in ["?from=2025-11-19T23:30", "/aggregate?from=2025-11-19T23:30"] {
        app.get(&format!("{DOMAIN_METRICS}{query}"))
            .await
            .refuses(422, "`label`");
    }
    assert_eq!(app.all(&format!("{DOMAIN_METRICS}/latest")).await.len(), 52);
}
