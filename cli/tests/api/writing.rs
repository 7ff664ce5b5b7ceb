//! Writing readings as JSON: times, merging, replacing and errors.

use crate::support::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

#[tokio::test]
async fn a_thing_key_s_reading_costs_one_write_unit_and_two_calls() {
    let app = App::with_domain().await;
    let key = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    let reading = json!({"Temperature": 23.5, "Humidity": 45, "BatteryLevel": 88});
    assert_eq!(
        key.post(METRICS, &reading).await.header("x-capacity"),
        "read=1.5, write=1, calls=2"
    );
    app.advance(1);
    assert_eq!(
        key.post(METRICS, &reading).await.header("x-capacity"),
        "read=0, write=1, calls=1"
    );
    app.advance(5);
    assert_eq!(
        key.post(METRICS, &reading).await.header("x-capacity"),
        "read=1.5, write=1, calls=2"
    );
}

#[tokio::test]
async fn every_way_to_write_a_time_means_the_same_instant() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"timezone": "Europe/Berlin"}))
        .await
        .is(200);
    let cases = [
        ("", json!({"timestamp": 1750000000})),
        ("", json!({"timestamp": 1750000000000_i64})),
        ("", json!({"timestamp": 1750000000000000_i64})),
        ("", json!({"timestamp": 1750000000000000000_i64})),
        ("", json!({"TimeStamp": "1750000000"})),
        ("", json!({"time": "2025-06-15T17:06:40"})),
        ("", json!({"ts": "2025-06-15T11:06:40-04:00"})),
        (
            "?tz=Asia/Kathmandu",
            json!({"timestamp": "2025-06-15 20:51:40"}),
        ),
        ("?precision=ms", json!({"ts": 1750000000000_i64})),
        ("?time_field=meta.at", json!({"meta": {"at": 1750000000}})),
    ];
    let mut expected = json!({"timestamp": "2025-06-15T15:06:40Z"});
    for (index, (query, mut reading)) in cases.into_iter().enumerate() {
        reading[format!("v{index}")] = json!(1);
        expected[format!("v{index}")] = json!(1);
        assert_eq!(
            app.post(&format!("{METRICS}{query}"), reading).await.json,
            json!({"stored": 1})
        );
    }
    assert_eq!(app.all(METRICS).await, [expected]);
}

#[tokio::test]
async fn a_reading_without_a_time_gets_its_arrival_time() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"ts": 86400, "v": 1}))
        .await
        .is(200)
        .warns("`ts` was not taken as the time");
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": NOW, "ts": 86400, "v": 1})]
    );
    app.post(METRICS, json!({"Time": "2025-08-11T15:00:00", "v": 1}))
        .await
        .warns("`Time` was not taken as the time");
    app.post(METRICS, json!({"readings": [{"timestamp": 1750000000}]}))
        .await
        .warns("`readings` was not taken");
    app.post(
        METRICS,
        json!([{"ts": 1750000000, "v": 1}, {"tz": 1750000060, "v": 2}]),
    )
    .await
    .warns("index 1 has no time");
    app.post(
        DOMAIN_METRICS,
        json!([{"thing": "a", "v": 2}, {"thing": "b", "v": 3}]),
    )
    .await
    .has(json!({"stored": 2}));
}

#[tokio::test]
async fn wrong_clocks_are_refused_with_the_setting_named() {
    let app = App::with_domain().await;
    for time in [
        json!(86400),
        json!("1970-01-01T00:00:07Z"),
        json!("2000-01-01T00:00:30Z"),
    ] {
        app.post(METRICS, json!({"timestamp": time, "t": 1}))
            .await
            .refuses(422, "`earliest`");
    }
    app.post(
        METRICS,
        json!({"timestamp": "2041-01-01T00:00:00Z", "t": 99}),
    )
    .await
    .refuses(422, "`max_future`");
    assert!(app.items("metrics").await.is_empty());
    app.post(METRICS, json!({"t": 21})).await.is(200);
    app.get(&format!("{METRICS}/latest"))
        .await
        .has(json!({"fields": {"t": {"value": 21}}}));

    app.patch("/v1/domains/acme", json!({"earliest": "1900-01-01"}))
        .await
        .is(200);
    app.advance(5);
    app.post(
        METRICS,
        json!({"timestamp": "1969-12-31T23:59:59.5Z", "t": 1}),
    )
    .await
    .is(200);
    app.get(&format!("{METRICS}?from=1969-12-31T23:59:59Z&to=0"))
        .await
        .has(json!({"items": [{"timestamp": "1969-12-31T23:59:59.5Z"}]}));
}

#[tokio::test]
async fn readings_of_one_instant_merge_and_replace_overwrites() {
    let app = App::with_domain().await;
    let at = "2025-11-20T08:00:00Z";
    let three = [
        json!({"timestamp": at, "t": 10}),
        json!({"timestamp": at, "t": 30}),
        json!({"timestamp": at, "rh": 55}),
    ];
    for reading in &three {
        app.post(METRICS, reading).await.is(200);
    }
    let together = "/v1/domains/acme/things/t2/metrics";
    app.post(together, json!(three))
        .await
        .has(json!({"stored": 3}))
        .warns("merged");
    for path in [METRICS, together] {
        assert_eq!(
            app.all(path).await,
            [json!({"timestamp": at, "t": 30, "rh": 55})]
        );
        app.get(&format!("{path}/aggregate?fn=count,sum"))
            .await
            .has(json!({"items": [{"t.count": 1, "t.sum": 30}]}));
    }
    app.post(
        &format!("{METRICS}?mode=replace"),
        json!({"timestamp": at, "co2": 400}),
    )
    .await
    .is(200);
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": at, "co2": 400})]
    );
}

#[tokio::test]
async fn readings_of_one_instant_can_add_up_to_more_than_one_update_holds() {
    let app = App::with_domain().await;
    let wide = |part: i32| {
        let fields = (0..256).map(|index| (format!("f{part}-{index}"), json!(index)));
        fields
            .chain([("timestamp".into(), json!(NOW))])
            .collect::<Value>()
    };
    app.post(METRICS, json!([wide(0), wide(1), wide(2)]))
        .await
        .has(json!({"stored": 3}));
    assert_eq!(
        app.all(METRICS).await[0].as_object().unwrap().len(),
        3 * 256 + 1
    );
}

#[tokio::test]
async fn values_come_back_with_their_type_and_every_digit() {
    let app = App::with_domain().await;
    let fields = concat!(
        r#""a":9007199254740993,"b":18446744073709551615,"badge":"007","c":0.1,"d":-1e-6,"e":-9223372036854775808,"#,
        r#""empty":"","f":3.14159265358979323846,"list":[1,"2",null,{"k":[true]}],"lot":"1e5","on":false"#
    );
    app.post(METRICS, format!(r#"{{{fields},"gone":null}}"#))
        .await
        .is(200);
    assert_eq!(
        app.get(METRICS).await.text(),
        format!(r#"{{"items":[{{"timestamp":"{NOW}",{fields}}}],"next":null}}"#)
    );
    let sums = app
        .get(&format!(
            "{METRICS}/aggregate?fn=sum,last&fields=a,badge,lot"
        ))
        .await
        .warns("`badge`, `lot`");
    let big = 9007199254740993_u64;
    assert_eq!(
        sums.items(),
        [
            json!({"timestamp": NOW, "a.sum": big, "a.last": big, "badge.last": "007", "lot.last": "1e5"})
        ]
    );
}

#[tokio::test]
async fn any_field_name_is_stored_and_selected_as_it_is() {
    let app = App::with_domain().await;
    let names = [
        "name",
        "status",
        "a.b",
        "a b",
        "#x",
        ":x",
        "température",
        "Name",
        "a,b",
        "x[0]",
        "domain",
    ];
    app.post(
        METRICS,
        names.iter().map(|name| (*name, *name)).collect::<Value>(),
    )
    .await
    .is(200);
    for name in names {
        let escaped: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        assert_eq!(
            app.all(&format!("{METRICS}?field={escaped}")).await,
            [json!({"timestamp": NOW, name: name})]
        );
    }
    app.post(METRICS, json!({"gps": {"fix": {"lat": 1.5}}}))
        .await
        .is(200);
    app.get(&format!("{METRICS}?fields=gps.fix.lat,a.b"))
        .await
        .has(json!({"items": [{"gps.fix.lat": 1.5, "a.b": "a.b"}]}));
}

#[tokio::test]
async fn readings_name_their_things_at_the_domain_s_path() {
    let app = App::with_domain().await;
    let lines = "{\"thing\":\"a\",\"device\":\"x\"}\n{\"device_id\":42,\"v\":1}\n{\"DeviceId\":\"c\",\"v\":1}\n{\"device\":\"d\",\"v\":1}\n";
    app.with_header("content-type", "application/x-ndjson")
        .post(DOMAIN_METRICS, lines)
        .await
        .has(json!({"stored": 4}));
    app.post(
        &format!("{DOMAIN_METRICS}?thing_field=mac"),
        json!({"mac": "e", "v": 1}),
    )
    .await
    .is(200);
    assert_eq!(
        column(&app.all("/v1/domains/acme/things").await, "thing"),
        json!(["42", "a", "c", "d", "e"])
    );
    assert_eq!(
        app.all("/v1/domains/acme/things/a/metrics").await,
        [json!({"timestamp": NOW, "device": "x"})]
    );
    app.post(DOMAIN_METRICS, json!({"v": 1}))
        .await
        .refuses(422, "`thing_field`");
    app.post(DOMAIN_METRICS, r#"{"device": 1.10, "v": 1}"#)
        .await
        .refuses(422, "whole number");
}

#[tokio::test]
async fn unknown_things_are_refused_where_the_domain_creates_none() {
    let app = App::new().await;
    app.post(
        "/v1/domains",
        json!({"domain": "acme", "auto_create_things": false}),
    )
    .await
    .is(201);
    app.post(METRICS, json!({"v": 1}))
        .await
        .refuses(404, "`auto_create_things`");
    app.post(DOMAIN_METRICS, json!({"thing": "t1", "v": 1}))
        .await
        .refuses(422, "`auto_create_things`");
    app.post("/v1/domains/acme/things", json!({"thing": "t1"}))
        .await
        .is(201);
    app.post(METRICS, json!({"v": 1})).await.is(200);
}

#[tokio::test]
async fn requests_that_create_one_thing_at_once_all_succeed() {
    let app = App::with_domain().await;
    let writes = (1..=6).map(|day| {
        app.post(
            METRICS,
            json!({"timestamp": format!("2025-11-0{day}"), "v": day}),
        )
    });
    futures_util::future::join_all(writes)
        .await
        .into_iter()
        .for_each(|reply| drop(reply.is(200)));
    assert_eq!(app.all(METRICS).await.len(), 6);
}

#[tokio::test]
async fn one_bad_reading_stops_all_unless_partial() {
    let app = App::with_domain().await;
    let lines = "{\"ts\":1750000000,\"v\":1}\n\n{\"ts\":1750000001,\"v\":1e200}\n{\"ts\":1750000002,\"v\":3}\n";
    app.post(METRICS, lines)
        .await
        .is(422)
        .has(json!({"errors": [{"line": 3, "field": "v"}]}));
    assert!(app.items("metrics").await.is_empty() && app.items("things").await.is_empty());
    let reply = app
        .post(
            &format!("{METRICS}?partial=true"),
            format!("{lines}{{\"ts\":17500"),
        )
        .await
        .is(200);
    reply.has(json!({"stored": 2, "rejected": 2, "errors": [{"line": 3}, {"line": 5}]}));
    assert_eq!(column(&app.all(METRICS).await, "v"), json!([1, 3]));
}

#[tokio::test]
async fn a_reading_of_nulls_is_no_error_and_no_row() {
    let app = App::with_domain().await;
    let three = readings(
        "2025-11-01T00:00:00Z",
        60,
        3,
        |index| json!({"kwh": (index != 1).then_some(700 + index)}),
    );
    app.post(METRICS, three)
        .await
        .has(json!({"stored": 2}))
        .warns("null");
    assert_eq!(column(&app.all(METRICS).await, "kwh"), json!([700, 702]));
}

#[tokio::test]
async fn bodies_read_alike_however_they_were_saved() {
    let app = App::with_domain().await;
    let text = format!("{{\"timestamp\": \"{NOW}\",\r\n \"é\": 1}}\r\n");
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for body in [
        format!("\u{feff}{text}").into_bytes(),
        utf16,
        crate::conventions::gzip(text.as_bytes()),
    ] {
        let curl = app.with_header("content-type", "application/x-www-form-urlencoded");
        curl.send("POST", &format!("{METRICS}?mode=replace"), body)
            .await
            .is(200);
        assert_eq!(app.all(METRICS).await, [json!({"timestamp": NOW, "é": 1})]);
    }
}

#[tokio::test]
async fn a_thing_s_key_cannot_erase_readings_by_replacing_them() {
    let app = App::with_domain().await;
    let key = app
        .key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await;
    let at = "2024-11-20T08:00:00Z";
    key.post(METRICS, json!({"timestamp": at, "t": 10}))
        .await
        .is(200);
    key.post(
        &format!("{METRICS}?mode=replace"),
        json!({"timestamp": at, "rh": 55}),
    )
    .await
    .is(200)
    .warns("merged");
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": at, "t": 10, "rh": 55})]
    );
}

#[tokio::test]
async fn replaces_are_audited_once_for_each_key_and_day() {
    let mut app = App::with_domain().await;
    let replace = format!("{METRICS}?mode=replace");
    let reading = json!({"timestamp": NOW, "v": 1});
    let entries = async |app: &App| {
        let mut entries = app.all("/v1/domains/acme/audit").await;
        entries.retain(|entry| entry["action"] == "readings.replaced");
        entries
    };
    let token = app
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
        .token
        .unwrap();
    app.post(METRICS, &reading).await.is(200);
    app.post(&format!("{replace}&dry_run=true"), &reading)
        .await
        .is(200);
    // No row is replaced unless the audit entry is written, and the next request retries an entry
    // that failed.
    app.proxy.hook(
        async |call| match call.body.to_string().contains("readings.replaced") {
            true => proxy::DbReply::error(400, "AccessDeniedException"),
            false => call.forward().await,
        },
    );
    app.post(&replace, json!({"timestamp": NOW, "other": 1}))
        .await
        .is(500);
    app.proxy.unhook();
    assert_eq!(app.all(METRICS).await, std::slice::from_ref(&reading));
    assert!(entries(&app).await.is_empty());

    app.post(&replace, &reading).await.is(200);
    assert_eq!(app.post(&replace, &reading).await.cost()[1], 1.0);
    app.restart();
    app.post(&replace, &reading).await.is(200);
    assert!(contains(
        &json!(entries(&app).await),
        &json!([{"actor": "admin", "target": "t1"}])
    ));
    app.with_token(&token)
        .post(&replace, &reading)
        .await
        .is(200);
    app.advance(86_400);
    app.with_token(&token)
        .post(&replace, &reading)
        .await
        .is(200);
    assert_eq!(entries(&app).await.len(), 3);
}

#[tokio::test]
async fn each_refused_reading_has_a_code_and_all_are_counted() {
    let app = App::with_domain().await;
    app.patch("/v1/domains/acme", json!({"retention": "30d"}))
        .await
        .is(200);
    app.advance(5);
    let at = |time: &str| json!({"timestamp": time, "v": 1});
    let mut body = vec![at("1999-01-01"), at("2041-01-01"), at("soon")];
    body.extend(vec![at("2024-01-01"); 150]);
    let reply = app
        .post(&format!("{METRICS}?partial=true"), json!(body))
        .await
        .is(200);
    let codes = column(&reply["errors"].as_array().unwrap()[..4], "code");
    assert_eq!(
        codes,
        json!(["too_early", "too_far_ahead", "invalid", "past_retention"])
    );
    assert_eq!(
        reply["rejected_by_code"],
        json!({"too_early": 1, "too_far_ahead": 1, "invalid": 1, "past_retention": 150})
    );
}

#[tokio::test]
async fn json_readings_of_two_sensors_do_not_overwrite_each_other() {
    let app = App::with_domain().await;
    let body = json!([{"time": NOW, "sensor": "hall", "temp": 20}, {"time": NOW, "sensor": "cellar", "temp": 4}]);
    app.post(METRICS, &body).await.refuses(422, "`sensor`");
    app.post(&format!("{DOMAIN_METRICS}?thing_field=sensor"), &body)
        .await
        .has(json!({"stored": 2}));
    app.post(&format!("{METRICS}?duplicates=last"), &body)
        .await
        .is(200);
    assert_eq!(
        app.all(METRICS).await,
        [json!({"timestamp": NOW, "sensor": "cellar", "temp": 4})]
    );

    let other_keys = json!([{"datetime": NOW, "probe": 1, "temp": 20}, {"datetime": NOW, "probe": 2, "temp": 4}]);
    app.post(METRICS, &other_keys).await.refuses(422, "`probe`");

    let correction = json!([{"time": NOW, "temp": 5}, {"time": NOW, "temp": 6}]);
    app.post(&format!("{METRICS}?duplicates=refuse"), &correction)
        .await
        .refuses(422, "another value");
    app.post(METRICS, &correction).await.is(200);
}
