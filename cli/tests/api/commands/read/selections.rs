//! The flags for aggregates in `query` and `export`, and the readable export.

use super::Shell;
use crate::support::*;

/// Three rooms in Berlin, with readings in both halves of the hour that a clock change repeats.
async fn rooms() -> Shell {
    let shell = Shell::new(App::with_domain().await).await;
    let domain = "/v1/domains/acme";
    let zone = json!({"timezone": "Europe/Berlin"});
    shell.patch(domain, zone).await.is(200);
    let profile = json!({
        "labels": {"kind": "room"},
        "units": {"temp": "°C"},
        "fields": {"temp": {"name": "Temperature", "order": 1}},
    });
    let path = format!("{domain}/profiles/rooms");
    shell.put(&path, profile).await.is(201);
    let things = json!([
        {"thing": "a", "name": "Room 3, east", "labels": {"kind": "room", "site": "north"},
         "corrections": [{"field": "temp", "from": "2025-01-01T00:00:00Z", "offset": -1}]},
        {"thing": "b", "name": "=Hall", "labels": {"kind": "room", "site": "north"}},
        {"thing": "c", "labels": {"kind": "room", "site": "south"}, "units": {"temp": "°F"}},
    ]);
    shell
        .post(&format!("{domain}/things"), things)
        .await
        .is(201);
    shell.advance(5);
    let body = json!([
        {"thing": "a", "timestamp": "2025-10-26T00:30:00Z", "temp": 21, "door": "@open"},
        {"thing": "b", "timestamp": "2025-10-26T01:30:00Z", "temp": -2},
        {"thing": "c", "timestamp": "2025-10-26T01:30:00.5Z", "temp": 70},
    ]);
    shell.post(&format!("{domain}/metrics"), body).await.is(200);
    shell
}

async fn readable(shell: &Shell, flags: &str) -> Vec<String> {
    let line = format!("export -d acme --readable {flags}");
    let csv = shell.ok(line.trim(), &[]).await;
    let lines = csv.strip_prefix('\u{feff}').unwrap().lines();
    lines.map(str::to_owned).collect()
}

#[tokio::test]
async fn a_readable_export_has_local_times_display_names_and_a_column_for_each_unit() {
    let shell = rooms().await;
    assert_eq!(
        readable(&shell, "").await,
        [
            "Time (Europe/Berlin),UTC offset,Thing,Name,Temperature (°C),Temperature (°F),door",
            "2025-10-26 02:30:00,UTC+02:00,a,\"Room 3, east\",20,,'@open",
            "2025-10-26 02:30:00,UTC+01:00,b,'=Hall,-2,,",
            "2025-10-26 02:30:00.5,UTC+01:00,c,c,,70,",
        ]
    );
    assert_eq!(
        readable(&shell, "-t b --tz UTC --fn p99.5,count,integral,coverage").await,
        [
            "Time (UTC),UTC offset,Thing,Name,Temperature p99.5 (°C),Temperature count,\
             Temperature integral (°C·h),Temperature coverage (s)",
            "2025-10-26 01:30:00,UTC+00:00,b,'=Hall,-2,1,0,0",
        ]
    );
    assert_eq!(
        readable(&shell, "--field temp --every 1d --by label:site,label:kind").await,
        [
            "Time (Europe/Berlin),UTC offset,site,kind,Temperature mean (°C),Temperature mean (°F)",
            "2025-10-26 00:00:00,UTC+02:00,north,room,9,",
            "2025-10-26 00:00:00,UTC+02:00,south,room,,70",
        ]
    );
    assert_eq!(
        readable(&shell, "--field temp --every 1d -t a,b").await,
        [
            "Time (Europe/Berlin),UTC offset,Temperature mean (°C)",
            "2025-10-26 00:00:00,UTC+02:00,9",
        ]
    );
}

#[tokio::test]
async fn fields_with_the_same_display_name_are_told_apart() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .post(METRICS, json!({"in": 1, "out": 2}))
        .await
        .is(200);
    let fields = json!({"fields": {"in": {"name": "Air"}, "out": {"name": "Air"}}});
    shell.patch(THING, fields).await.is(200);
    assert_eq!(
        readable(&shell, "--fields out,in").await[0],
        "Time (UTC),UTC offset,Thing,Name,Air [out],Air [in]"
    );
}

#[tokio::test]
async fn query_and_export_take_the_same_flags_for_aggregates() {
    let shell = rooms().await;
    let flags =
        "-d acme --field temp --every 1d --offset -3h --during sun --by label:site,label:kind";
    assert_eq!(
        shell.ok(&format!("export {flags}"), &[]).await,
        "timestamp,label:site,label:kind,temp.mean\n\
         2025-10-25T21:00:00+02:00,north,room,9\n\
         2025-10-25T21:00:00+02:00,south,room,70\n"
    );
    for (line, part) in [
        (
            format!("query {flags}"),
            "label:site label:kind temp.mean 2025-10-25T21:00:00+02:00 north room 9",
        ),
        (format!("query {flags} --chart"), "south room temp.mean,"),
        (
            format!("export {flags} --format ndjson"),
            r#""labels":{"kind":"room","site":"north"}"#,
        ),
    ] {
        shell.ok(&line, &[part]).await;
    }
    let ranked = "export -d acme -t a,b --field temp --by thing";
    for (flag, row) in [("--top", ",a,20\n"), ("--bottom", ",b,-2\n")] {
        let csv = shell.ok(&format!("{ranked} {flag} 1"), &[]).await;
        assert!(csv.lines().count() == 2 && csv.ends_with(row), "{csv}");
    }
    for (line, cause) in [
        ("query -d acme --latest --during sun", "--latest cannot"),
        ("query -d acme --top 1", "--by"),
        ("export -d acme --every 1d --by-thing", "use --by thing"),
        ("export -d acme --readable --format ndjson", "writes CSV"),
        ("export -d acme --readable --raw", "cannot be used with"),
        ("export -d acme -t typo --by thing", "`typo`"),
    ] {
        shell.fails(line, &[cause]).await;
    }
}

#[tokio::test]
async fn raw_gives_the_stored_values() {
    let shell = rooms().await;
    for (command, before) in [
        ("export", "00:30:00Z,"),
        ("query", "00:30:00Z "),
        ("query --latest", "a temp "),
        ("query --fn max", "+02:00 "),
    ] {
        for (flag, value) in [("", 20), (" --raw", 21)] {
            let line = format!("{command} -d acme -t a --field temp{flag}");
            shell.ok(&line, &[&format!("{before}{value}")]).await;
        }
    }
}
