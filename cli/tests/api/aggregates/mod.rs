//! Aggregate queries for one thing: buckets, functions and fills.

mod corrected_counters;
mod during;
mod groups;
mod interval_model;
mod interval_settings;
mod intervals;
mod offset;
mod settings_model;

use crate::support::*;

async fn buckets(app: &App, query: &str) -> Vec<Value> {
    app.all(&format!("{METRICS}/aggregate?{query}")).await
}

#[tokio::test]
async fn totals_are_the_same_for_every_bucket_size() {
    let app = App::with_domain().await;
    let rain = [
        ("10:10", 0.0),
        ("10:50", 0.25),
        ("11:10", 2.0),
        ("11:50", 0.75),
    ];
    let rain =
        rain.map(|(time, rain)| json!({"timestamp": format!("2025-11-19T{time}Z"), "rain": rain}));
    app.post(METRICS, json!(rain)).await.is(200);
    for every in [
        "",
        "every=1s",
        "every=7m",
        "every=30m",
        "every=1h",
        "every=1d",
        "every=1w",
        "every=1mo",
        "every=1y",
    ] {
        let items = buckets(&app, &format!("fn=count,sum&limit=3&{every}")).await;
        let total = |name| {
            items
                .iter()
                .map(|item| item[name].as_f64().unwrap())
                .sum::<f64>()
        };
        assert_eq!(
            (total("rain.count"), total("rain.sum")),
            (4.0, 3.0),
            "{every}"
        );
    }
}

#[tokio::test]
async fn a_day_has_25_hours_when_the_clocks_go_back() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-10-24T23:00:00Z", 3_600, 73, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    let expected = [
        json!({"timestamp": "2025-10-25T00:00:00+01:00", "v.count": 24}),
        json!({"timestamp": "2025-10-26T00:00:00+01:00", "v.count": 25}),
        json!({"timestamp": "2025-10-27T00:00:00+00:00", "v.count": 24}),
    ];
    assert_eq!(
        buckets(&app, "every=1d&fn=count&tz=Europe/Lisbon").await,
        expected
    );
    app.patch("/v1/domains/acme", json!({"timezone": "Europe/Lisbon"}))
        .await
        .is(200);
    app.advance(5);
    assert_eq!(buckets(&app, "every=1d&fn=count").await, expected);
}

#[tokio::test]
async fn each_function_uses_only_the_value_types_that_it_supports() {
    let app = App::with_domain().await;
    let values = [json!(4), json!("fault"), json!(-1.5), json!(true)];
    app.post(
        METRICS,
        readings(
            "2025-11-19T00:00:00Z",
            60,
            4,
            |index| json!({"v": values[index as usize]}),
        ),
    )
    .await
    .is(200);
    let expected = json!({
        "timestamp": "2025-11-19T00:00:00Z", "v.count": 4, "v.sum": 3.5, "v.mean": 3.5 / 3.0,
        "v.min": -1.5, "v.max": 4, "v.first": 4, "v.last": true,
    });
    assert_eq!(
        buckets(&app, "fn=count,sum,mean,min,max,first,last").await,
        [expected]
    );
    assert_eq!(
        buckets(&app, "from=2025-11-01").await,
        [json!({"timestamp": "2025-11-01T00:00:00Z", "v.mean": 3.5 / 3.0})]
    );
    assert!(buckets(&app, "from=2025-11-20").await.is_empty());
}

#[tokio::test]
async fn a_counter_s_increase_is_the_same_for_every_bucket_size_and_page() {
    let app = App::with_domain().await;
    for (name, values, total) in [
        ("reset", json!([900, 910, 3, 8]), 18.0),
        ("missing", json!([700, null, 702]), 2.0),
        ("zero", json!([700, 0, 702]), 2.0),
        ("outage", json!([700, 0, 0, 0, 702]), 2.0),
        ("dip", json!([700, 699.9, 702]), 2.0),
        ("slow-dip", json!([700, 650, 660, 670, 702]), 2.0),
    ] {
        let count = values.as_array().unwrap().len() as i64;
        let body = readings(
            "2025-11-19T22:10:00Z",
            2_400,
            count,
            |index| json!({name: values[index as usize]}),
        );
        app.post(METRICS, body).await.is(200);
        for size in [
            "",
            "every=1m",
            "every=1h",
            "every=1h&limit=1",
            "every=1m&limit=25",
            "every=1d",
            "points=3",
        ] {
            let items = buckets(&app, &format!("fn=increase&fields={name}&{size}")).await;
            let sum: f64 = items
                .iter()
                .map(|item| item[format!("{name}.increase")].as_f64().unwrap())
                .sum();
            assert!((sum - total).abs() < 1e-9, "{name} {size}: {sum}");
        }
    }
}

#[tokio::test]
async fn fills_are_the_same_however_the_pages_are_cut() {
    let app = App::with_domain().await;
    let body =
        json!([{"ts": "2025-11-19T01:10Z", "a": 1, "b": 5}, {"ts": "2025-11-19T03:10Z", "a": 2}]);
    app.post(METRICS, body).await.is(200);
    for limit in [1, 2, 100] {
        let query =
            format!("every=1h&from=2025-11-19&to=2025-11-19T05:00&fn=mean,count&limit={limit}");
        let previous = buckets(&app, &format!("{query}&fill=previous")).await;
        assert_eq!(column(&previous, "a.mean"), json!([null, 1, 1, 2, 2]));
        assert_eq!(column(&previous, "b.mean"), json!([null, 5, 5, 5, 5]));
        let null = buckets(&app, &format!("{query}&fill=null&fields=a")).await;
        assert_eq!(
            null[2],
            json!({"timestamp": "2025-11-19T02:00:00Z", "a.mean": null, "a.count": 0})
        );
        assert_eq!(column(&null, "a.mean"), json!([null, 1, null, 2, null]));
    }
    assert_eq!(
        column(&buckets(&app, "every=1h&fill=null").await, "a.mean"),
        json!([1, null, 2])
    );
    assert_eq!(
        buckets(&app, "every=1h&fill=null&from=-3h&fields=a")
            .await
            .len(),
        3
    );
    let endless = app
        .get(&format!(
            "{METRICS}/aggregate?every=1s&fill=null&from=1971-01-01&to=now"
        ))
        .await
        .is(200);
    assert!(endless.items().len() == 10_000 && endless["next"].is_string());
}

#[tokio::test]
async fn points_picks_the_smallest_round_bucket_size_that_stays_within_the_count() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings("2025-11-19T00:00:00Z", 600, 144, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    for (query, every, count) in [
        ("points=24", "1h", 24),
        ("points=23", "2h", 12),
        ("points=1", "1d", 1),
        ("points=1&tz=Asia/Tokyo", "1w", 1),
        (
            "points=400&from=2025-01-01&to=2026-01-01&fill=null",
            "1d",
            365,
        ),
    ] {
        let reply = app
            .get(&format!("{METRICS}/aggregate?{query}"))
            .await
            .has(json!({"every": every, "next": null}));
        assert_eq!(reply.items().len(), count, "{query}");
    }
}

#[tokio::test]
async fn parameters_that_do_not_go_together_are_refused_by_name() {
    let app = App::with_domain().await;
    for (query, status, cause) in [
        ("fn=time_above", 422, "`threshold`"),
        ("threshold=1", 422, "only for"),
        ("fn=time_below&threshold=NaN", 400, "`threshold`"),
        ("fn=p101", 400, "p0 to p100"),
        ("points=0", 422, "1 to 10000"),
        ("points=5&every=1h", 422, "not both"),
        ("fill=zero", 400, "previous"),
        ("by=colour", 400, "label:KEY"),
        ("things=a,,b", 400, "not a valid name"),
        ("label=kind", 400, "key:value"),
    ] {
        app.get(&format!("/v1/domains/acme/metrics/aggregate?{query}"))
            .await
            .refuses(status, cause);
    }
}

#[tokio::test]
async fn previous_values_of_any_number_of_fields_carry_over_to_the_next_page() {
    let app = App::with_domain().await;
    app.post(
        METRICS,
        readings(
            "2025-11-20T00:00:00Z",
            60,
            70,
            |index| json!({format!("f{index}"): 1}),
        ),
    )
    .await
    .is(200);
    let paged = buckets(&app, "every=1m&fill=previous&limit=68").await;
    assert_eq!(paged, buckets(&app, "every=1m&fill=previous").await);
    assert_eq!(paged[69]["f0.mean"], 1);
}

#[tokio::test]
async fn empty_columns_are_the_same_for_every_page_size() {
    let app = App::with_domain().await;
    let body = json!([{"thing": "a", "ts": "2025-11-19T00:10Z", "x": 1}, {"thing": "a", "ts": "2025-11-19T03:10Z", "y": 2},
        {"thing": "b", "ts": "2025-11-19T02:10Z", "x": 3}, {"thing": "b", "ts": "2025-11-19T09:00Z", "later": 4}]);
    app.post("/v1/domains/acme/metrics", body).await.is(200);
    let path = "/v1/domains/acme/metrics/aggregate?every=1h&fill=null&by=thing&from=2025-11-19&to=2025-11-19T04:00";
    let whole = app.all(path).await;
    assert_eq!(
        whole[0],
        json!({"timestamp": "2025-11-19T00:00:00Z", "thing": "a", "x.mean": 1, "y.mean": null})
    );
    assert_eq!(
        whole[4],
        json!({"timestamp": "2025-11-19T00:00:00Z", "thing": "b", "x.mean": null})
    );
    for limit in [1, 2, 3, 5] {
        assert_eq!(
            app.all(&format!("{path}&limit={limit}")).await,
            whole,
            "{limit}"
        );
    }
}

#[tokio::test]
async fn text_that_is_a_plain_decimal_counts_as_a_number_and_is_stored_as_sent() {
    let app = App::with_domain().await;
    let values = [json!(14), json!("30.0"), json!("007")];
    app.post(
        METRICS,
        readings(
            "2025-11-19T00:00:00Z",
            60,
            3,
            |index| json!({"v": values[index as usize]}),
        ),
    )
    .await
    .is(200);
    let reply = app.get(&format!("{METRICS}/aggregate?fn=mean,max")).await;
    reply
        .has(json!({"items": [{"v.mean": 22, "v.max": 30}]}))
        .warns("there are some in `v`");
    assert_eq!(column(&app.all(METRICS).await, "v"), json!(values));
}

#[tokio::test]
async fn things_that_give_a_field_different_units_are_not_pooled() {
    let app = App::with_domain().await;
    let meter =
        |name, unit| json!({"thing": name, "labels": {"flat": "1"}, "units": {"total": unit}});
    app.post(
        "/v1/domains/acme/things",
        json!([meter("power", "kWh"), meter("water", "m³")]),
    )
    .await
    .is(201);
    let body = json!([{"thing": "power", "total": 5, "rssi": -70}, {"thing": "water", "total": 7, "rssi": -80}]);
    app.post("/v1/domains/acme/metrics", body).await.is(200);
    let path = "/v1/domains/acme/metrics/aggregate";
    for query in [
        "fn=sum",
        "fn=increase&fields=total",
        "fn=mean&by=label:flat",
    ] {
        let reply = app.get(&format!("{path}?{query}")).await;
        reply
            .refuses(422, "in `kWh` on `power` and in `m³` on `water`")
            .refuses(422, "`by=thing`");
    }
    assert_eq!(
        column(
            &app.all(&format!("{path}?fn=sum&by=thing")).await,
            "total.sum"
        ),
        json!([5, 7])
    );
    assert_eq!(
        column(&app.all(&format!("{path}?fields=rssi")).await, "rssi.mean"),
        json!([-75])
    );
    assert_eq!(
        column(&app.all(&format!("{path}?fn=count")).await, "total.count"),
        json!([2])
    );
}
