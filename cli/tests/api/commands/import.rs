//! The `import` command.

mod defaults;
mod throttled;

use std::io::Write;

use super::Shell;
use crate::support::*;

const IMPORT: &str = "import f --domain acme --thing t1";

async fn with_file(bytes: impl AsRef<[u8]>) -> Shell {
    let shell = Shell::new(App::with_domain().await).await;
    shell.file("f", bytes);
    shell
}

fn seconds(rows: impl Iterator<Item = (i64, i64)>) -> String {
    "ts,v\n".to_owned()
        + &String::from_iter(
            rows.map(|(second, value)| format!("{},{value}\n", 1_750_000_000 + second)),
        )
}

#[tokio::test]
async fn the_summary_says_how_the_file_was_read_and_a_dry_run_stores_nothing() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(b"Meter 7\nVan;kWh;\n25-01-2025 00:00;4,5;\n26-01-2025 00:00;NA;\n27-01-2025 00:00;6;\n25-01-2025 00:00;1.010,5;\n").unwrap();
    let shell = with_file(packed.finish().unwrap()).await;
    shell
        .patch("/v1/domains/acme", json!({"timezone": "Europe/Amsterdam"}))
        .await
        .is(200);
    let summary = [
        "gzip, CSV with semicolons, UTF-8, header in line 2, decimal commas",
        "`Van`, day first, local to Europe/Amsterdam",
        "2025-01-24T23:00:00Z to 2025-01-26T23:00:00Z",
        "Cells missing: 1",
        "Times repeated: 1 (line 6 repeats line 3)",
    ];
    assert!(
        shell
            .ok(&format!("{IMPORT} --dry-run --duplicates last"), &summary)
            .await
            .contains("write units")
    );
    shell
        .fails(
            &format!("{IMPORT} --duplicates refuse"),
            &["line 6", "--duplicates"],
        )
        .await;
    assert!(shell.items("metrics").await.is_empty() && shell.items("things").await.is_empty());
    shell
        .ok(
            &format!("{IMPORT} --duplicates first"),
            &["Readings: 2 stored", "kWh number 2 4.5 6"],
        )
        .await;
    assert_eq!(shell.figures("fn=sum").await["kWh.sum"], 10.5);
    shell
        .ok(&format!("{IMPORT} --duplicates last"), &summary)
        .await;
    assert_eq!(shell.figures("fn=sum").await["kWh.sum"], 1016.5);
}

#[tokio::test]
async fn an_ambiguity_or_a_bad_row_anywhere_in_the_file_stores_nothing() {
    let shell = with_file("").await;
    let late = |row: &str| seconds((0..9_000).map(|second| (second, 1))) + row;
    for (text, parts) in [
        ("d,v\n03/04/2025,1\n".into(), &["--date-order"][..]),
        ("a,b\n1,2\n".into(), &["--time-field"]),
        (String::new(), &["no rows"]),
        (
            "entity_id,state,time\na,1,2025-01-01\nb,2,2025-01-01\n".into(),
            &["`entity_id`", "--key-field"],
        ),
        (
            "time,Register,v\n2025-01-01 10:00,in,1\n2025-01-01 10:00,out,0\n".into(),
            &["`Register`", "--duplicates"],
        ),
        (
            "Date,Period,v\n2025-01-01,1,1\n2025-01-01,2,0\n".into(),
            &["--time-field DATE,TIME"],
        ),
        (
            "time,thing,v\n2025-01-01,other,1\n".into(),
            &["line 2", "--thing"],
        ),
        (
            late("1750010000,Infinity\n"),
            &["line 9002", "column 2", "--partial"],
        ),
        (late("86400,1\n"), &["line 9002", "`earliest`"]),
        (late("4000000000,1\n"), &["line 9002", "`max_future`"]),
    ] {
        shell.file("f", text);
        shell.fails(IMPORT, parts).await;
    }
    shell.fails("import f --domain acme", &["--thing"]).await;
    shell
        .fails("import f --domain none --thing t1", &["404"])
        .await;
    shell
        .fails("import absent --domain acme", &["absent cannot be read"])
        .await;
    assert!(shell.items("metrics").await.is_empty());
    shell.file("f", "time,v\n2025-01-01,1\n2025-01-02,ERR\n2025-01-03,3\n");
    shell
        .ok(
            &format!("{IMPORT} --partial"),
            &["Readings: 2 stored", "Rows refused: 1 line 3"],
        )
        .await;
}

#[tokio::test]
async fn the_last_row_for_a_timestamp_wins_across_parallel_batches_and_an_interruption() {
    let rows = (0..9_000)
        .map(|second| (second, 1))
        .chain((0..1_000).rev().map(|ninth| (9 * ninth, 2)));
    let shell = with_file(seconds(rows)).await;
    shell.on_write(|write| {
        [(1, 429), (2, 503)]
            .iter()
            .find(|(at, _)| *at == write)
            .map(|(_, status)| *status)
    });
    let import = format!("{IMPORT} --replace --duplicates last");
    shell
        .ok(
            &import,
            &["Readings: 9,000 stored", "Times repeated: 1,000"],
        )
        .await;
    assert_eq!(shell.figures("fn=count,sum").await["v.sum"], 10_000);

    shell.file("f", seconds((0..8_100).map(|second| (second, 5))));
    shell.on_write(|write| (write == 8).then_some(500));
    shell
        .fails(&import, &["first 8,000 rows", "--resume"])
        .await;
    shell.on_write(|write| (write > 0).then_some(500));
    shell
        .ok(
            &format!("{import} --resume"),
            &["Resuming after the first 8,000", "8,100 stored"],
        )
        .await;
    assert_eq!(shell.figures("fn=sum").await["v.sum"], 8_100 * 5 + 1_000);
}

#[tokio::test]
async fn a_file_with_one_value_per_row_loses_no_field_in_replace_mode() {
    let rows = ["t", "rh"].iter().flat_map(|key| {
        (0..1_100)
            .map(move |second| format!("Living room,{key},{second},{}\n", 1_750_000_000 + second))
    });
    let shell = with_file("name,key,value,ts\n".to_owned() + &String::from_iter(rows)).await;
    let import =
        "import f -d acme --thing-field name --key-field key --value-field value --replace";
    shell
        .ok(
            import,
            &[
                "Values: 2,200 stored",
                "for `Living room`",
                "Times repeated: 0",
            ],
        )
        .await;
    let counts = json!({"items": [{"thing": store::Name::sanitize("Living room"), "t.count": 1_100, "rh.count": 1_100}]});
    shell
        .get("/v1/domains/acme/metrics/aggregate?fn=count&by=thing")
        .await
        .has(counts);
}

#[tokio::test]
async fn a_workbook_is_read_by_its_cells() {
    let shell = with_file(include_bytes!("logger.xlsx")).await;
    shell.fails(IMPORT, &["--sheet", "`Data`, `Notes`"]).await;
    shell
        .ok(
            &format!("{IMPORT} --sheet Data"),
            &["xlsx, sheet `Data`, header in line 3"],
        )
        .await;
    let expected = [
        json!({"timestamp": "2025-04-03T13:05:00Z", "t °C": 1.234, "badge": "007", "open": true}),
        json!({"timestamp": "2025-04-04T00:00:00Z", "badge": "a, \"b\"", "open": false}),
    ];
    assert_eq!(shell.all(METRICS).await, expected);
}

#[tokio::test]
async fn a_key_that_only_writes_must_name_the_zone() {
    let mut shell = with_file("time,v\n2025-01-01 10:00,1\n").await;
    shell.token = shell
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
        .token
        .unwrap();
    shell.fails(IMPORT, &["--tz"]).await;
    shell
        .ok(&format!("{IMPORT} --tz -03:00"), &["2025-01-01T13:00:00Z"])
        .await;
    shell.file("f", "time,v\n2025-01-01T10:00Z,1\n1999-01-01T10:00Z,1\n");
    shell.fails(IMPORT, &["line 3", "`earliest`"]).await;
}

#[tokio::test]
async fn line_protocol_is_imported_as_it_is_written_over_http() {
    let dump = "# DDL\r\nCREATE DATABASE x\r\n# DML\r\ndisk,host=a,path=/ used=1i 1750000000\r\n\
                disk,host=a,path=/var used=2i,note=\"two\nlines\" 1750000000\r\nair,device_id=b t=1.5 1750000060\r\n";
    let shell = with_file(dump).await;
    shell
        .ok("import f --domain acme", &["line protocol", "Things: 2"])
        .await;
    let row = json!({"disk.used{path=/}": 1, "disk.used{path=/var}": 2, "disk.note{path=/var}": "two\nlines"});
    shell
        .get("/v1/domains/acme/things/a/metrics")
        .await
        .has(json!({"items": [row]}));
    shell
        .get("/v1/domains/acme/things/b")
        .await
        .has(json!({"labels": {"device_id": "b"}}));
    shell.file("f", "air t=1 1750000000\nair t=2\n");
    shell.fails("import f --domain acme", &["line 2"]).await;
}

#[tokio::test]
async fn line_protocol_with_bare_carriage_returns_gets_a_specific_error() {
    with_file("m v=1 1750000000\rm v=2 1750000001\r")
        .await
        .fails(IMPORT, &["end in CR alone"])
        .await;
}

#[tokio::test]
async fn the_retention_policies_of_an_influx_export_are_kept_apart() {
    let section = |policy: &str, value: i64| {
        format!(
            "# CONTEXT-DATABASE:db\n# CONTEXT-RETENTION-POLICY:{policy}\nhttp,host=t1 solar={value} 1750000000\n"
        )
    };
    let export = format!(
        "# DDL\nCREATE DATABASE db WITH NAME autogen\n# DML\n{}",
        section("autogen", 3000)
    );
    let mut shell = with_file(export + &section("kwh", 3)).await;
    shell.ok("import f --domain acme", &[]).await;
    // The thing remembers which policy was first.
    shell.file("g", section("daily", 30));
    shell.ok("import g --domain acme", &[]).await;
    let row = json!({"http.solar": 3000, "http.solar{_rp=kwh}": 3, "http.solar{_rp=daily}": 30});
    shell.get(METRICS).await.has(json!({"items": [row]}));
    shell
        .get(THING)
        .await
        .has(json!({"influx_policies": ["autogen", "kwh", "daily"]}));

    shell.token = shell
        .key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
        .token
        .unwrap();
    shell
        .fails("import g --domain acme", &["retention policy", "editor"])
        .await;
}
