//! What `import` and `thing create --from` do by default with a file that could lose or corrupt
//! data.

use super::{IMPORT, with_file};
use crate::support::*;

#[tokio::test]
async fn differing_values_in_a_file_stop_the_import_and_equal_ones_pass() {
    let shell =
        with_file("time,t,rh\n2025-01-20 10:00,1,\n2025-01-20 11:00,5,\n2025-01-20 10:00,2,40\n")
            .await;
    shell
        .fails(
            IMPORT,
            &[
                "line 4 has 2 for `t` at 2025-01-20T10:00:00Z, but line 2 has 1",
                "--duplicates",
            ],
        )
        .await;
    assert!(shell.items("metrics").await.is_empty());
    shell
        .ok(
            &format!("{IMPORT} --duplicates first"),
            &["Readings: 2 stored", "Left out: 1"],
        )
        .await;
    assert_eq!(
        shell.all(METRICS).await[0],
        json!({"timestamp": "2025-01-20T10:00:00Z", "t": 1, "rh": 40})
    );

    shell.file(
        "f",
        "time,t,rh\n2025-01-21 10:00,1,\n2025-01-21 10:00,1.0,40\n",
    );
    shell.ok(IMPORT, &["No values differ"]).await;
    shell.file("f", "air t=1,rh=40 1750000000\nair t=2 1750000000\n");
    shell
        .fails(IMPORT, &["line 2 has 2 for `air.t`", "--duplicates"])
        .await;
}

#[tokio::test]
async fn values_that_differ_from_stored_ones_stop_the_import() {
    let first = "time,t,big,note\n2025-01-20T10:00Z,0.1,1e22,ok\n2025-01-20T11:00Z,2,18446744073709551615,ok\n";
    let mut shell = with_file(first).await;
    shell.ok(IMPORT, &[]).await;
    shell.ok(IMPORT, &["Readings: 2 stored"]).await;

    shell.file(
        "f",
        "time,t,rh\n2025-01-20T09:00Z,7,50\n2025-01-20T11:00Z,3,60\n",
    );
    shell
        .fails(
            IMPORT,
            &[
                "line 3 has 3 for `t` at 2025-01-20T11:00:00Z, but 2 is stored",
                "--duplicates",
            ],
        )
        .await;
    assert_eq!(shell.all(METRICS).await.len(), 2);
    shell
        .ok(&format!("{IMPORT} --duplicates first"), &["Left out: 1"])
        .await;
    let merged = shell.all(METRICS).await.pop().unwrap();
    assert_eq!([&merged["t"], &merged["rh"]], [2, 60]);
    shell.ok(&format!("{IMPORT} --duplicates last"), &[]).await;
    assert_eq!(shell.all(METRICS).await[2]["t"], 3);

    shell.token = shell
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
        .token
        .unwrap();
    shell.file("f", first);
    shell.ok(IMPORT, &["may not read"]).await;
}

#[tokio::test]
async fn a_marker_for_missing_values_stops_the_import() {
    let shell = with_file(
        r#"[{"ts":1750000000,"t":20},{"ts":1750000060,"t":-9999},{"ts":1750000120,"t":22}]"#,
    )
    .await;
    shell
        .fails(IMPORT, &["--missing -9999", "--keep -9999"])
        .await;
    shell.ok(&format!("{IMPORT} --missing -9999"), &[]).await;
    assert_eq!(shell.figures("fn=mean").await["t.mean"], 21);
    shell.ok(&format!("{IMPORT} --keep -9999"), &[]).await;
    assert_eq!(shell.figures("fn=min").await["t.min"], -9999);
}

#[tokio::test]
async fn a_marker_is_found_in_text_and_in_line_protocol() {
    let as_text = r#"[{"ts":1750000000,"air.t":"20"},{"ts":1750000060,"air.t":"-9999"}]"#;
    for text in [as_text, "air t=20 1750000000\nair t=-9999 1750000060\n"] {
        let shell = with_file(text).await;
        shell.fails(IMPORT, &["--missing -9999"]).await;
        shell.ok(&format!("{IMPORT} --missing -9999"), &[]).await;
        assert_eq!(shell.figures("fn=mean").await["air.t.mean"], 20);
    }
}

#[tokio::test]
async fn another_spelling_of_a_thing_s_address_is_compared_with_that_thing() {
    let import = "import f --domain acme";
    let path = METRICS.replace("t1", "0A:1B:2C:3D:4E:5F");
    let shell = with_file("time,device,t\n2025-01-20T10:00Z,0a1b2c3d4e5f,2\n").await;
    shell
        .post(&path, json!({"timestamp": "2025-01-20T10:00:00Z", "t": 1}))
        .await
        .is(200);
    shell.fails(import, &["but 1 is stored"]).await;
    shell.file(
        "f",
        "time,device,t\n2025-01-21T10:00Z,0a1b2c3d4e5f,2\n2025-01-21T10:00Z,0A1B2C3D4E5F,3\n",
    );
    shell.fails(import, &["but line 2 has 2"]).await;

    shell
        .patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    shell.file(
        "f",
        r#"{"time": "2025-01-22T10:00Z", "device": " 0a1b2c3d4e5f ", "t": 4}"#,
    );
    shell.ok(import, &[]).await;
    assert_eq!(shell.all(&path).await[1]["t"], 4);
}

#[tokio::test]
async fn the_rows_of_several_sensors_are_not_mixed_in_one_thing() {
    let shell =
        with_file("time,Sensor,t\n2025-01-20 10:00:01,attic,1\n2025-01-20 10:00:02,porch,2\n")
            .await;
    shell
        .fails(IMPORT, &["`Sensor`", "--thing-field", "--keep"])
        .await;
    shell
        .ok(&format!("{IMPORT} --keep Sensor"), &["Readings: 2 stored"])
        .await;

    let body = "time,sensor,t\n2025-01-21 10:00,attic,1\n2025-01-21 10:00,porch,2\n";
    shell.post(METRICS, body).await.refuses(422, "`sensor`");
    shell
        .post("/v1/domains/acme/metrics?thing_field=sensor", body)
        .await
        .has(json!({"stored": 2}));
    shell
        .post(&format!("{METRICS}?duplicates=last"), body)
        .await
        .is(200);
}

#[tokio::test]
async fn annotated_csv_continues_the_fields_that_line_protocol_began() {
    let export = |thing: &str| {
        format!(
            ",result,table,_time,_value,_field,_measurement,host\n,,0,2025-01-05T08:00:00Z,3,load,sys,{thing}\n"
        )
    };
    let shell = with_file(export("new")).await;
    shell.ok("import f --domain acme", &["annotated CSV"]).await;
    assert_eq!(shell.all(&METRICS.replace("t1", "new")).await[0]["load"], 3);
    shell.post(METRICS, json!({"sys.load": 1})).await.is(200);
    shell.file("f", export("t1"));
    shell.ok("import f --domain acme", &[]).await;
    assert_eq!(shell.all(METRICS).await[0]["sys.load"], 3);
}

#[tokio::test]
async fn a_file_of_things_has_headers_in_any_case_and_no_totals_or_secrets() {
    let create = "thing create --domain acme --from f";
    let shell = with_file("thing,name,Password\na,Left,hunter2\n").await;
    shell.fails(create, &["column 3", "secret"]).await;
    shell.file("f", "thing,attributes.kw\na,2\nb,3\nAverage,2.5\n");
    shell.fails(create, &["line 4", "may be a total"]).await;
    shell.file(
        "f",
        "thing;name;attributes.kw\na;Left;800\nb;Right;700\nTotal;Both;1,500\n",
    );
    shell.fails(create, &["line 4", "may be a total"]).await;
    shell.file(
        "f",
        "THING,NAME,UNITS.Flow,Attributes.kw\na,Left,l/s,2\nmax,Right,l/s,3\nTotal,,,5\n",
    );
    shell.ok(create, &["line 4 adds up"]).await;
    assert_eq!(shell.items("things").await.len(), 2);
    let expected = json!({"name": "Left", "units": {"Flow": "l/s"}, "attributes": {"kw": "2"}});
    shell.get("/v1/domains/acme/things/a").await.has(expected);
}

#[tokio::test]
async fn a_dry_run_says_that_the_domain_is_suspended() {
    let shell = with_file("time,t\n2025-01-20T10:00Z,1\n").await;
    shell
        .patch("/v1/domains/acme", json!({"suspended": true}))
        .await
        .is(200);
    shell
        .fails(&format!("{IMPORT} --dry-run"), &["`suspended`"])
        .await;
}
