//! Searching things, listing them by when they were last seen, and changing many at once.

use crate::support::{proxy::DbReply, *};

const THINGS: &str = "/v1/domains/acme/things";
const LAST_SEEN: &str = "/v1/domains/acme/last-seen";

async fn app_with(things: Value) -> App {
    let app = App::with_domain().await;
    app.post(THINGS, things).await.is(201);
    app
}

/// The things `t0`, `t1` and so on.
fn numbered(count: usize) -> Value {
    let names = (0..count).map(|number| format!("t{number}"));
    names.map(|name| json!({"thing": name})).collect()
}

async fn names(app: &App, path: &str) -> Value {
    column(&app.all(path).await, "thing")
}

/// Writes a reading whose time is this many seconds from now.
async fn report(app: &App, thing: &str, seconds: i64) {
    let reading = json!({"timestamp": app.now().as_second() + seconds, "v": 1});
    let path = format!("{THINGS}/{thing}/metrics");
    app.post(&path, reading).await.is(200);
}

#[tokio::test]
async fn a_search_finds_any_part_of_a_name_an_alias_or_a_label_in_any_case() {
    let app = app_with(json!([
        {"thing": "a", "name": "Walk-in Freezer", "labels": {"Site": "Hauptstraße"}},
        {"thing": "b", "name": "Kühlraum", "aliases": ["Probe-77"]},
        {"thing": "c", "name": "ΟΔΟΣΤΡΩΜΑ İzmir", "attributes": {"note": "freezer"}},
        {"thing": "old-FREEZER", "labels": {"shop": "Холодильник"}},
    ]))
    .await;
    for (text, expected) in [
        ("freezer", json!(["a", "old-FREEZER"])),
        (" in free ", json!(["a"])),
        ("KÜHL", json!(["b"])),
        ("probe-7", json!(["b"])),
        ("STRASSE", json!(["a"])),
        ("site:haupt", json!(["a"])),
        ("SHOP", json!(["old-FREEZER"])),
        ("холод", json!(["old-FREEZER"])),
        ("οδος", json!(["c"])),
        ("izmir", json!(["c"])),
        (".*", json!([])),
        (" ", json!(["a", "b", "c", "old-FREEZER"])),
    ] {
        let text = String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        for list in [THINGS, LAST_SEEN] {
            let path = format!("{list}?search={text}&limit=1");
            assert_eq!(names(&app, &path).await, expected, "{path}");
        }
    }
    let both = format!("{THINGS}?search=freezer&prefix=old");
    assert_eq!(names(&app, &both).await, json!(["old-FREEZER"]));
}

#[tokio::test]
async fn things_that_were_never_seen_come_first_and_then_the_quietest() {
    let app = app_with(numbered(6)).await;
    for (thing, seconds) in [("t0", -60), ("t1", -25 * 86_400), ("t3", 600), ("t4", -60)] {
        report(&app, thing, seconds).await;
    }
    report(&app, "t0", -30 * 86_400).await;
    let settings = json!({"name": "Cellar", "labels": {"site": "north"}});
    app.patch(THING, settings).await.is(200);

    let order = json!(["t2", "t5", "t1", "t0", "t4", "t3"]);
    for limit in [1, 4, 10_000] {
        let path = format!("{LAST_SEEN}?limit={limit}");
        assert_eq!(names(&app, &path).await, order);
    }
    let cellar = json!({"thing": "t1", "name": "Cellar", "last_seen": "2025-10-26T12:00:00Z"});
    let labelled = app.all(&format!("{LAST_SEEN}?label=site:north")).await;
    assert_eq!(labelled, [cellar]);
    // The clock of `t3` is fast, and the list agrees with its latest values.
    app.get(&format!("{LAST_SEEN}?things=t3,t2,gone"))
        .await
        .warns("gone")
        .has(json!({"items": [{"last_seen": null}, {"last_seen": "2025-11-20T12:10:00Z"}]}));

    app.patch(THING, json!({"retention": "7d"})).await.is(200);
    let expired = app.all(&format!("{LAST_SEEN}?search=cellar")).await;
    assert_eq!(column(&expired, "last_seen"), json!([null]));
}

#[tokio::test]
async fn things_that_report_between_two_pages_are_listed_once() {
    let app = app_with(numbered(4)).await;
    for (thing, seconds) in [("t1", -300), ("t2", -200), ("t3", -100)] {
        report(&app, thing, seconds).await;
    }
    let first = app.get(&format!("{LAST_SEEN}?limit=2")).await;
    assert_eq!(column(first.items(), "thing"), json!(["t0", "t1"]));
    app.advance(10);
    for (thing, seconds) in [("t0", 0), ("t1", -50), ("t2", 0)] {
        report(&app, thing, seconds).await;
    }
    let cursor = first["next"].as_str().unwrap();
    let rest = app.all(&format!("{LAST_SEEN}?cursor={cursor}")).await;
    assert_eq!(column(&rest, "thing"), json!(["t2", "t3"]));
}

#[tokio::test]
async fn last_seen_reads_once_for_each_thing() {
    let app = app_with(numbered(20)).await;
    for number in 0..20 {
        let rows = readings("2025-11-18T00:00:00Z", 600, 200, |n| json!({"v": n}));
        let path = format!("{THINGS}/t{number}/metrics?mode=replace");
        app.post(&path, rows).await.is(200);
    }
    let [read, written, calls] = app.get(LAST_SEEN).await.is(200).cost();
    assert!(read <= 22.0 && written == 0.0, "{read} {written}");
    assert_eq!(calls, 21.0);
}

#[tokio::test]
async fn last_seen_refuses_too_many_things_before_it_reads_a_row() {
    let app = App::with_domain().await;
    // Answer the list of things with made-up pages, which is quicker than creating the things.
    app.proxy.hook(|call| async move {
        assert!(!call.is("Query", "metrics"));
        if !call.is("Query", "things") {
            return call.forward().await;
        }
        let key = |n| json!({"domain": {"S": "acme"}, "thing": {"S": format!("t{n:05}")}});
        DbReply::ok(json!({"Items": Vec::from_iter((0..10_001).map(key))}))
    });
    app.get(LAST_SEEN).await.refuses(422, "at most 10000");
}

#[tokio::test]
async fn a_bulk_edit_merges_each_patch_and_logs_each_change() {
    let app = app_with(json!([
        {"thing": "t0", "labels": {"site": "north", "old": "x"}},
        {"thing": "t1"},
        {"thing": "t2", "name": "Same"},
    ]))
    .await;
    let patches = json!([
        {"thing": "t1", "name": "One", "aliases": ["probe"]},
        {"thing": "t0", "labels": {"old": null, "floor": "2"}},
        {"thing": "t2", "name": "Same"},
    ]);
    let before = app.all(THINGS).await;
    let preview = app.patch(&format!("{THINGS}?dry_run=true"), &patches).await;
    assert_eq!(preview.cost()[1], 0.0);
    assert_eq!(app.all(THINGS).await, before);

    app.advance(1);
    let reply = app.patch(THINGS, &patches).await.is(200);
    assert_eq!(reply.items(), preview.items());
    assert_eq!(column(reply.items(), "name"), json!(["One", null, "Same"]));
    let labels = json!({"site": "north", "floor": "2"});
    assert_eq!(app.get(&format!("{THINGS}/t0")).await["labels"], labels);
    let log = app.all("/v1/domains/acme/audit?from=now").await;
    let actions = json!(["thing.updated", "thing.updated"]);
    assert_eq!(column(&log, "action"), actions);
    assert_eq!(app.patch(THINGS, &patches).await.is(200).cost()[1], 0.0);

    report(&app, "probe", 0).await;
    assert_eq!(app.all(METRICS).await.len(), 1);
}

#[tokio::test]
async fn a_bulk_edit_queues_the_jobs_of_a_single_update() {
    let app = app_with(numbered(2)).await;
    let rule = json!({"field": "v", "above": 1});
    app.put("/v1/domains/acme/rules/r", rule).await.is(201);
    app.settle().await;
    let patches = json!([
        {"thing": "t0", "labels": {"site": "north"}},
        {"thing": "t1", "retention": "30d"},
    ]);
    app.patch(THINGS, patches).await.is(200);
    let jobs = format!("{:?}", app.items("jobs").await);
    assert!(
        jobs.contains("review") && jobs.contains("restamp"),
        "{jobs}"
    );
}

#[tokio::test]
async fn one_bad_patch_changes_no_thing() {
    let app = app_with(json!([
        {"thing": "t0"}, {"thing": "t1"}, {"thing": "t2", "aliases": ["taken"]},
    ]))
    .await;
    let profile = json!({"fields": {"a": {"expression": "b + 1"}}});
    app.put("/v1/domains/acme/profiles/p", profile)
        .await
        .is(201);
    let before = app.all(THINGS).await;
    let good = json!({"thing": "t0", "name": "Changed", "aliases": ["probe"]});
    let of_t1 = |property: &str, value: Value| json!({"thing": "t1", property: value});
    for (bad, status, cause) in [
        (
            json!({"thing": "gone"}),
            422,
            "index 1, `thing`: there is no",
        ),
        (json!({"thing": "t0"}), 422, "listed twice"),
        (json!({"name": "x"}), 422, "needs `thing`"),
        (json!(7), 422, "index 1"),
        (of_t1("colour", json!("red")), 422, "colour"),
        (of_t1("domain", json!("rival")), 422, "cannot be changed"),
        (of_t1("retention", json!("5m")), 422, "confirm_retention"),
        (of_t1("name", json!("x".repeat(257))), 422, "256"),
        (
            of_t1("units", json!({"v": "x".repeat(40_000)})),
            422,
            "32 KiB",
        ),
        (
            of_t1("fields", json!({"b": {"expression": "a"}})),
            422,
            "index 1",
        ),
        (of_t1("aliases", json!(["taken"])), 409, "`t2`"),
        (of_t1("aliases", json!(["t2"])), 409, "`t2`"),
        (of_t1("aliases", json!(["probe"])), 409, "`probe`"),
    ] {
        let reply = app.patch(THINGS, json!([good, bad])).await;
        reply.refuses(status, cause);
    }
    app.patch(THINGS, &good).await.refuses(422, "array");
    app.patch(THINGS, numbered(501)).await.refuses(413, "500");
    let conditional = app.with_header("if-match", "\"1\"");
    conditional.patch(THINGS, json!([good])).await.is(412);
    assert_eq!(app.all(THINGS).await, before);
}

#[tokio::test]
async fn a_bulk_edit_that_stops_says_where_and_can_be_sent_again() {
    let app = app_with(numbered(3)).await;
    let patches = json!(["t0", "t1", "t2"].map(|name| json!({"thing": name, "name": "New"})));
    app.proxy.hook(|call| async move {
        if call.is("PutItem", "things") && call.body.to_string().contains("\"t1\"") {
            DbReply::error(400, "AccessDeniedException")
        } else {
            call.forward().await
        }
    });
    let reply = app.patch(THINGS, &patches).await;
    reply.refuses(
        503,
        "before index 1 were applied, and the request stopped at `t1`",
    );
    let display_names = async || column(&app.all(THINGS).await, "name");
    assert_eq!(display_names().await, json!(["New", null, null]));

    // Another request deletes `t2` after the check.
    app.proxy.hook(|call| async move {
        if call.is("GetItem", "things") && call.body.to_string().contains("\"t2\"") {
            DbReply::ok(json!({}))
        } else {
            call.forward().await
        }
    });
    let reply = app.patch(THINGS, &patches).await;
    let code = json!({"code": "partly_applied"});
    reply.refuses(409, "before index 2").has(code);

    app.proxy.unhook();
    app.patch(THINGS, &patches).await.is(200);
    assert_eq!(display_names().await, json!(["New", "New", "New"]));
}

#[tokio::test]
async fn a_bulk_edit_whose_reply_would_not_fit_is_refused_before_it_starts() {
    let app = app_with(numbered(70)).await;
    let patches = |range: std::ops::Range<usize>, key: &str, length: usize| {
        let attributes = json!({key: "x".repeat(length)});
        let patch = |number| json!({"thing": format!("t{number}"), "attributes": attributes});
        Value::from_iter(range.map(patch))
    };
    for range in [0..30, 30..60, 60..70] {
        app.patch(THINGS, patches(range, "a", 31_000)).await.is(200);
    }
    let reply = app.patch(THINGS, patches(0..70, "b", 1)).await;
    reply.refuses(413, "2 MiB");
    assert!(app.get(THING).await["attributes"]["b"].is_null());
}
