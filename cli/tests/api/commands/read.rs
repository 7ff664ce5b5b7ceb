//! The `export` and `query` commands.

#[cfg(unix)]
mod interrupted;
mod large;
mod selections;
#[cfg(target_os = "linux")]
mod terminal;

use super::Shell;
use crate::support::*;

#[tokio::test]
async fn an_export_has_every_page_and_column_and_imports_back() {
    let shell = Shell::new(App::with_domain().await).await;
    for start in ["2025-11-01T00:00:00Z", "2025-11-02T00:00:00Z"] {
        shell
            .post(
                &format!("{METRICS}?mode=replace"),
                readings(start, 1, 5_010, |index| json!({"v": index})),
            )
            .await
            .is(200);
    }
    let last = r#"{"timestamp": "2025-11-03", "v": "off", "+x": -4.5, "big": 18446744073709551615, "f": "=2+3"}"#;
    shell.post(&METRICS.replace("t1", "t2"), last).await.is(200);
    let csv = shell.ok("export --domain acme", &[]).await;
    assert_eq!(csv.lines().count(), 10_022);
    assert!(
        csv.starts_with("timestamp,thing,v,'+x,big,f\n")
            && csv.ends_with("t2,'off,-4.5,18446744073709551615,'=2+3\n")
    );
    shell.file("all.csv", csv);
    shell.ok("domain create copy", &[]).await;
    shell
        .ok(
            "import all.csv --domain copy --replace",
            &["Things: 2 (t1, t2)"],
        )
        .await;
    assert!(
        shell.ok("export -d copy --format ndjson", &[]).await
            == shell.ok("export -d acme --format ndjson", &[]).await
    );
    assert_eq!(
        shell
            .ok(
                "export -d acme -t t1 --from 2025-11-02 --to 2025-11-02T00:00:01",
                &[]
            )
            .await,
        "timestamp,v\n2025-11-02T00:00:00Z,0\n"
    );
    shell.fails("export -d acme -t absent", &["404"]).await;
}

#[tokio::test]
async fn a_query_is_a_table_or_a_chart() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .post(
            METRICS,
            readings(
                "2025-11-01T00:00:00Z",
                3_600,
                72,
                |hour| json!({"v": hour, "note": "\u{1b}[2J"}),
            ),
        )
        .await
        .is(200);
    let table = shell
        .ok(
            "query -d acme -t t1",
            &["last 50 rows", r"2025-11-03T23:00:00Z \u{1b}[2J 71"],
        )
        .await;
    assert!(table.lines().count() == 51 && !table.contains('\u{1b}'));
    shell
        .ok(
            "query -d acme --field v --every 1d --fn mean,max",
            &["timestamp v.mean v.max 2025-11-01T00:00:00Z 11.5 23"],
        )
        .await;
    shell
        .ok("query -d acme --latest", &["t1 v 71 2025-11-03T23:00:00Z"])
        .await;
    shell
        .ok(
            "query -d acme --field v --by thing --every 1d --chart",
            &["t1 v.mean", "59.5 │ ████", "11.5 │▁▁▁▁████████"],
        )
        .await;
    let items = shell
        .ok(
            "query -d acme -t t1 --from -100d --limit 1 --field v --json",
            &[],
        )
        .await;
    assert_eq!(
        serde_json::from_str::<Value>(&items).unwrap(),
        json!([{"timestamp": "2025-11-01T00:00:00Z", "v": 0}])
    );
}

#[tokio::test]
async fn a_query_takes_the_settings_for_figures_over_time() {
    let shell = Shell::new(App::with_domain().await).await;
    let value = |hour| json!({"v": ([10, 40, 5][hour as usize])});
    let rows = readings("2025-11-01T00:00:00Z", 3_600, 3, value);
    shell.post(METRICS, rows).await.is(200);
    for (flags, result) in [
        ("--fn integral --interpolation step --hold 2h", "Z 60"),
        ("--fn increase --counter net", "Z -5"),
        ("--fn increase --counter meter --max-rate 5", "Z 0"),
    ] {
        shell
            .ok(&format!("query -d acme -t t1 {flags}"), &[result])
            .await;
    }
}
