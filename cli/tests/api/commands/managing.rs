//! The commands that search, change and export many things.

use super::Shell;
use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const UPDATE: &str = "thing update -d acme --from things.csv";

async fn shell_with(things: Value) -> Shell {
    let shell = Shell::new(App::with_domain().await).await;
    shell.post(THINGS, things).await.is(201);
    shell
}

#[tokio::test]
async fn things_are_found_by_search_and_sorted_by_silence() {
    let things = json!([{"thing": "t1", "name": "Walk-in Freezer"}, {"thing": "t2"}]);
    let shell = shell_with(things).await;
    shell.post(METRICS, json!({"v": 1})).await.is(200);
    let found = shell.ok("thing list -d acme --search FREEZER", &["t1"]);
    assert!(!found.await.contains("t2"));
    let table = "t2 never t1 Walk-in Freezer 2025-11-20T12:00:00Z";
    shell
        .ok("thing list -d acme --by-last-seen", &[table])
        .await;
}

#[tokio::test]
async fn one_command_labels_the_things_of_a_selection() {
    let thing = |n| json!({"thing": format!("t{n}"), "labels": {"odd": format!("{}", n % 2)}});
    let shell = shell_with((0..220).map(thing).collect()).await;
    let count = async |label: &str| shell.all(&format!("{THINGS}?label={label}")).await.len();

    let line = "thing update -d acme --with-label odd:1 --label site:north";
    let preview = ["t219 labels.site north", "To change: 110."];
    shell.ok(&format!("{line} --dry-run"), &preview).await;
    assert_eq!(count("site:north").await, 0);
    shell.ok(line, &["Things changed: 110."]).await;
    assert_eq!(count("site:north").await, 110);

    let line = "thing update t1 t2 t3 -d acme --label site:";
    shell.ok(line, &["changed: 2. Unchanged: 1."]).await;
    let line = "thing update -d acme --search T21 --label site:south";
    shell.ok(line, &["t21 labels.site north south"]).await;
    assert_eq!(count("site:south").await, 11);

    for (arguments, cause) in [
        ("--label a:b", "required"),
        ("--all", "give a setting"),
        ("--search= --label a:b", "--all"),
        ("--with-label odd:2 --label a:b", "no thing is selected"),
        ("t1 gone --label a:b", "`gone`"),
        ("t1 t2 --alias probe", "one thing"),
        ("t1 --all --label a:b", "cannot be used with"),
    ] {
        let line = format!("thing update -d acme {arguments}");
        shell.fails(&line, &[cause]).await;
    }
    assert_eq!(count("a:b").await, 0);
}

#[tokio::test]
async fn an_export_changes_nothing_in_its_domain_and_recreates_the_things_in_another() {
    let shell = shell_with(json!([
        {"thing": "007", "name": "=HYPERLINK(\"x\"), \"B\";\nKühler", "aliases": ["p-1", "p-2"],
         "location": {"lat": -33.91234567890123, "lon": 18}, "retention": "90d",
         "labels": {"floor": "03", "token": "'a", " padded ": " b ", "empty": "", "a.b": "-"},
         "units": {"t": "°C", "a:b": "@"},
         "attributes": {"area": 52.5, "id": 18446744073709551615_u64, "on": true, "serial": "12",
                        "nested": {"a": [1, null], "b": null}, "mixed": "1", "list": "[1]"}},
        {"thing": "b", "name": "", "disabled": true, "attributes": {"mixed": 1, "area": -3}},
        {"thing": "total", "attributes": {"area": 49.5, "mixed": "word"}},
    ]))
    .await;
    let before = shell.all(THINGS).await;
    let header = "thing,name,aliases,lat,lon,retention,disabled,";
    let parts = [header, "\"'=HYPERLINK", "'@", "attributes_json.area"];
    shell.file("things.csv", shell.ok("thing export -d acme", &parts).await);

    shell.ok(UPDATE, &["changed: 0. Unchanged: 3."]).await;
    assert_eq!(shell.all(THINGS).await, before);

    shell.ok("domain create copy", &[]).await;
    shell
        .ok("thing create -d copy --from things.csv", &[])
        .await;
    let mut copies = shell.all("/v1/domains/copy/things").await;
    for copy in &mut copies {
        copy["domain"] = json!("acme");
    }
    assert_eq!(copies, before);
}

#[tokio::test]
async fn a_file_sets_its_cells_clears_its_empty_cells_and_leaves_the_rest() {
    let thing = |name: &str| {
        json!({"thing": name, "name": "Old", "aliases": [format!("{name}-probe")],
               "labels": {"site": "north", "kind": "pump"}, "location": {"lat": 1, "lon": 2},
               "attributes": {"area": 50, "serial": "7", "nested": {"a": 1, "b": 2}},
               "fields": {"t": {"decimals": 1}}})
    };
    let shell = shell_with(json!(["t1", "t2", "t3"].map(thing))).await;
    let mut expected = shell.all(THINGS).await;
    shell.file(
        "things.csv",
        "thing;name;site;aliases;lat;lon;attributes.area;attributes.serial;attributes.nested\r\n\
         t1;New;south;\"a, b\";3,5;2;52,5;8;\"{\"\"a\"\":3}\"\r\n\
         t2;;;;;;;;\r\n\
         t3;Short\r\n",
    );
    let preview = ["t1 name Old New", "t2 labels.site north", "To change: 3."];
    shell.ok(&format!("{UPDATE} --dry-run"), &preview).await;
    assert_eq!(shell.all(THINGS).await, expected);

    shell.ok(UPDATE, &["t1 attributes.area 50 52.5"]).await;
    let patches = [
        json!({"name": "New", "labels": {"site": "south"}, "aliases": ["a", "b"],
               "location": {"lat": 3.5},
               "attributes": {"area": 52.5, "serial": "8", "nested": {"a": 3, "b": null}}}),
        json!({"labels": {"site": null}, "aliases": null,
               "attributes": {"area": null, "serial": null, "nested": null}}),
        json!({"name": "Short"}),
    ];
    for (thing, patch) in expected.iter_mut().zip(&patches) {
        json_patch::merge(thing, patch);
    }
    expected[1]["name"] = json!(null);
    expected[1]["location"] = json!(null);
    assert_eq!(shell.all(THINGS).await, expected);
}

#[tokio::test]
async fn a_file_overwrites_and_creates_only_when_asked_to() {
    let things = json!([{"thing": "t1", "name": "Old", "attributes": {"area": 1}}]);
    let shell = shell_with(things).await;
    let before = shell.all(THINGS).await;
    let create = "thing create -d acme --from things.csv";
    let both = format!("{create} --update");
    for (rows, causes) in [
        ("t1,New,95,0", ["line 2", "`lat`"]),
        ("t1,New,5,", ["line 2", "lon"]),
        ("t1,New,,,\"1,500\"", ["line 2, column 5", "not JSON"]),
        ("t1,New\nt2,,95,0", ["line 3", "`lat`"]),
    ] {
        let header = "thing,name,lat,lon,attributes.area";
        shell.file("things.csv", format!("{header}\n{rows}\n"));
        shell.fails(&both, &causes).await;
    }
    shell.file("things.csv", "Thing,Attributes Json.Area\nt1,2\n");
    shell.fails(UPDATE, &["column `Area`", "has `area`"]).await;
    shell.file("things.csv", "thing,name\nt1,New\nt2,Second\n");
    shell.fails(create, &["409", "--update"]).await;
    shell.fails(UPDATE, &["line 3", "no thing `t2`"]).await;
    let dry_run = format!("{create} --dry-run");
    shell.fails(&dry_run, &["--update"]).await;
    let preview = ["t2 name Second", "to create: 1. To change: 1."];
    shell.ok(&format!("{both} --dry-run"), &preview).await;
    assert_eq!(shell.all(THINGS).await, before);

    let keys = shell
        .ok(&format!("{both} --keys"), &["thing,token t2,"])
        .await;
    assert_eq!(keys.lines().count(), 2);
    let names = column(&shell.all(THINGS).await, "name");
    assert_eq!(names, json!(["New", "Second"]));
}

#[tokio::test]
async fn a_file_that_uses_a_taken_alias_changes_nothing() {
    let things = json!([{"thing": "t1", "aliases": ["probe"]}, {"thing": "t2"}]);
    let shell = shell_with(things).await;
    let before = shell.all(THINGS).await;
    let line = "thing create -d acme --from things.csv --update";
    for (row, cause) in [
        ("probe,,", "`probe` is an alias of the thing `t1`"),
        ("t3,,probe", "`probe` is an alias of the thing `t1`"),
        ("t3,,t1", "`t1` is the name of a thing"),
    ] {
        let rows = format!("thing,name,aliases\nt2,New,\n{row}\n");
        shell.file("things.csv", rows);
        let dry_run = format!("{line} --dry-run");
        shell.fails(&dry_run, &["line 3", cause]).await;
        shell.fails(line, &["line 3", cause]).await;
    }
    assert_eq!(shell.all(THINGS).await, before);

    // Existing things are changed first, so a new thing can take an alias that the file frees.
    shell.file("things.csv", "thing,aliases\nt1,\nt3,probe\n");
    shell.ok(line, &["t3"]).await;
    let created = shell.get(&format!("{THINGS}/t3")).await;
    created.has(json!({"aliases": ["probe"]}));
}

#[tokio::test]
async fn a_file_that_shortens_a_retention_needs_confirmation() {
    let shell = shell_with(json!([{"thing": "t1"}])).await;
    let days = readings("2025-10-01T00:00:00Z", 86_400, 50, |n| json!({"v": n}));
    shell.post(METRICS, days).await.is(200);
    shell.file("things.csv", "thing,retention\nt1,30d\n");
    let warning = "t1: Keeping only 30d removes at least 21 readings";
    shell.ok(&format!("{UPDATE} --dry-run"), &[warning]).await;
    shell.fails(UPDATE, &[warning, "--yes"]).await;
    shell.get(THING).await.has(json!({"retention": null}));
    shell.ok(&format!("{UPDATE} --yes"), &[warning]).await;
    shell.get(THING).await.has(json!({"retention": "30d"}));
}

#[tokio::test]
async fn an_import_knows_a_thing_that_has_properties_of_a_newer_server() {
    use axum::{body::to_bytes, middleware::map_response, response::Response};

    async fn add_property(response: Response) -> Response {
        let (mut parts, body) = response.into_parts();
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        let text = String::from_utf8(bytes.to_vec()).unwrap();
        parts.headers.remove("content-length");
        let text = text.replace(r#"{"domain":"#, r#"{"colour":"red","domain":"#);
        Response::from_parts(parts, text.into())
    }

    let mut app = App::with_domain().await;
    let things = json!([{"thing": "t1"}, {"thing": "off", "disabled": true}]);
    app.post(THINGS, things).await.is(201);
    let settings = json!({"auto_create_things": false, "timezone": "Europe/Berlin"});
    app.patch("/v1/domains/acme", settings).await.is(200);
    app.operator.router = app.router.clone().layer(map_response(add_property));
    let shell = Shell::new(app).await;
    shell.get(THING).await.has(json!({"colour": "red"}));

    shell.file("rows.csv", "timestamp,v\n2025-11-01 12:00,1\n");
    shell.ok("import rows.csv -d acme --thing t1", &[]).await;
    let times = column(&shell.all(METRICS).await, "timestamp");
    assert_eq!(times, json!(["2025-11-01T11:00:00Z"]));
    let line = "import rows.csv -d acme --thing off --dry-run";
    shell.fails(line, &["`disabled`"]).await;
}
