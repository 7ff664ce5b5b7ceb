//! openapi.json and template.yaml match the code.

use std::collections::BTreeSet;

use store::schema::{EXPIRES, KeySchema, Table};

use crate::support::{
    gateway::Route,
    template::{self, DEFAULT_ROUTE, each},
    *,
};

#[test]
fn openapi_json_is_current() {
    let generated = thingstead::app::openapi().to_pretty_json().unwrap() + "\n";
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(
            repository("functions/support/console/openapi.json"),
            &generated,
        )
        .unwrap();
    } else {
        assert!(
            generated == thingstead_console::OPENAPI,
            "run the tests once with UPDATE_OPENAPI=1"
        );
    }
    let document: Value = serde_json::from_str(&generated).unwrap();
    for rest in generated.split("\"$ref\": \"#").skip(1) {
        let reference = rest.split('"').next().unwrap();
        assert!(
            document.pointer(reference).is_some(),
            "the document has no {reference}"
        );
    }
}

#[test]
fn the_template_builds_each_function_from_its_folder() {
    for (name, function) in template::functions() {
        let is_resource = ["users", "domains", "memberships", "things", "metrics"].contains(&name);
        let parent = if is_resource {
            "functions"
        } else {
            "functions/support"
        };
        let folder = format!("{parent}/{name}");
        assert_eq!(function["CodeUri"], folder);
        assert!(repository(&folder).join("Cargo.toml").exists(), "{folder}");
    }
}

/// Puts `name` in the place of each variable of a documented path.
fn fill_variables(pattern: &str, name: &str) -> String {
    let segments = pattern.split('/').map(|segment| {
        if segment.starts_with('{') {
            name
        } else {
            segment
        }
    });
    Vec::from_iter(segments).join("/")
}

#[test]
fn the_template_routes_each_documented_path_to_its_function_and_has_no_unused_route() {
    let mut unused =
        BTreeSet::from_iter(template::routes().into_iter().map(|(pattern, _)| pattern));
    assert!(unused.remove(DEFAULT_ROUTE));
    // A thing may be named `metrics`, so every literal segment of a route is tried as a name.
    let mut names = BTreeSet::from_iter(
        unused
            .iter()
            .copied()
            .flat_map(|pattern| pattern.split('/')),
    );
    names.retain(|segment| !segment.is_empty() && !segment.starts_with('{'));
    names.insert("x");

    let mut document = thingstead::app::openapi();
    for (pattern, _, operation) in web::openapi::operations(&mut document) {
        let function = operation.tags.take().unwrap().remove(0);
        for name in &names {
            let path = fill_variables(pattern, name);
            let route = Route::select(&path);
            assert_eq!(route.function, function, "{path}");
            assert_ne!(route.pattern, DEFAULT_ROUTE, "{path}");
            assert!(
                !route.is_greedy() || function == "console",
                "a greedy route loses %2F and %3F in {pattern}"
            );
            unused.remove(route.pattern);
        }
    }
    assert!(unused.is_empty(), "no documented path takes {unused:?}");
}

#[test]
fn the_console_route_takes_files_in_folders() {
    for path in [
        "/assets/v1/icon.svg",
        "/assets/v1/lib/api.js",
        "/assets/v1/views/things/list.js",
    ] {
        let route = Route::select(path);
        assert_eq!(
            (route.function, route.pattern),
            ("console", "/assets/{proxy+}")
        );
    }
}

#[test]
fn the_template_declares_the_tables_of_the_schema() {
    let key_schema = |keys: KeySchema| -> Value {
        keys.names()
            .zip(["HASH", "RANGE"])
            .map(|(name, kind)| json!({"AttributeName": name, "KeyType": kind}))
            .collect()
    };
    let declared: Vec<_> = template::resources("AWS::DynamoDB::Table").collect();
    assert_eq!(declared.len(), Table::ALL.len());
    for spec in Table::ALL.map(Table::spec) {
        let name = format!("${{TablePrefix}}{}", spec.name);
        let resource = declared
            .iter()
            .find(|table| table["Properties"]["TableName"] == name)
            .expect(&name);
        assert_eq!(resource["DeletionPolicy"], "RetainExceptOnCreate");
        let table = &resource["Properties"];
        let index = spec.index.map(|index| {
            let projection = json!({"ProjectionType": if index.keys_only { "KEYS_ONLY" } else { "ALL" }});
            json!([{"IndexName": index.name, "KeySchema": key_schema(index.keys), "Projection": projection}])
        });
        let expected = json!({
            "KeySchema": key_schema(spec.keys),
            "GlobalSecondaryIndexes": index,
            "TimeToLiveSpecification": spec.ttl.then(|| json!({"AttributeName": EXPIRES, "Enabled": true})),
            "StreamSpecification": spec.stream.then(|| json!({"StreamViewType": "NEW_IMAGE"})),
        });
        assert!(contains(table, &expected), "{name}: expected {expected}");
        assert!(
            each(&table["AttributeDefinitions"])
                .iter()
                .all(|attribute| attribute["AttributeType"] == "S")
        );
    }
}

#[test]
fn the_time_budgets_fit_the_lambda_timeouts() {
    let call_timeout = store::CALL_TIMEOUT.as_secs() as i64;
    let notify_timeout = alerting::notify::TIMEOUT.as_secs() as i64;
    let request_timeout = template::TEMPLATE["Globals"]["Function"]["Timeout"]
        .as_i64()
        .unwrap();
    let worker_timeout = template::functions()["worker"]["Timeout"].as_i64().unwrap();
    assert!(store::TimeBudget::REQUEST.hard_limit.as_secs() + call_timeout < request_timeout);
    assert!(store::TimeBudget::WORKER.hard_limit.as_secs() + call_timeout < worker_timeout);
    assert!(
        store::TimeBudget::WORKER.soft_limit.as_secs() + notify_timeout
            < store::TimeBudget::WORKER.hard_limit.as_secs()
    );
    assert!(worker_timeout < thingstead_worker::lease::LEASE_DURATION.as_secs());
}

/// Every test checks the converse through `support::proxy`: that the template allows each call.
#[tokio::test]
async fn every_grant_of_the_template_is_used() {
    let app = App::with_domain().await;
    change_members_and_fire_an_alert(&app).await;
    purge_users(&app).await;
    write_and_query_old_readings(&app).await;
    use_other_domains_and_purge_the_first(&app).await;

    let invited = crate::signin::invitations::join_both_ways().await;
    let signed_in_by_oidc = crate::signin::oidc::join_by_identity().await;
    let transferred = crate::transfers::use_every_grant().await;
    let aliased = crate::aliases::add_and_remove_aliases().await;
    let without_a_field = crate::delete_fields::delete_a_misspelled_field().await;
    let branded = crate::brand::logos::replace_and_remove_logos().await;
    let counted = crate::usage::count_earlier_readings_and_a_notice().await;
    let access_grid = crate::access::run_grid().await;
    let apps = access_grid.iter().chain([
        &app,
        &invited,
        &signed_in_by_oidc,
        &aliased,
        &without_a_field,
        &transferred,
        &branded,
        &counted,
    ]);
    let used: BTreeSet<_> = apps.flat_map(|app| app.proxy.used_grants()).collect();
    let granted = template::functions().into_keys().flat_map(|name| {
        template::grants(name)
            .iter()
            .map(move |grant| (name, grant))
    });
    let unused: Vec<_> = granted
        .filter(|(name, grant)| !used.contains(&(*name, (*grant).clone())))
        .collect();
    assert!(unused.is_empty(), "never used: {unused:?}");
}

async fn change_members_and_fire_an_alert(app: &App) {
    let members = "/v1/domains/acme/memberships";
    for username in ["a", "b"] {
        app.member("acme", username, "admin").await;
    }
    app.put(&format!("{members}/a"), json!({"role": "viewer"}))
        .await
        .is(200);
    app.patch("/v1/users/a", json!({"email": "a@example.com"}))
        .await
        .is(200);
    app.put(
        "/v1/domains/acme/channels/mail",
        json!({"kind": "email", "to": ["a"], "roles": ["editor"]}),
    )
    .await
    .is(201);
    app.put(
        "/v1/domains/acme/rules/r",
        json!({"field": "w", "above": 1, "channels": ["mail"]}),
    )
    .await
    .is(201);
    let many_fields = Vec::from_iter((0..300).map(|n| format!("f{n}=1"))).join(",");
    app.post("/write?db=acme", format!("m,host=t3 {many_fields}"))
        .await
        .is(204);
    let halves =
        ["a", "b"].map(|half| Value::from_iter((0..200).map(|n| (format!("{half}{n}"), 1))));
    app.post("/v1/domains/acme/things/t5/metrics", json!(halves))
        .await
        .is(200);
    for level in [2, 0] {
        app.post("/v1/domains/acme/things/t3/metrics", json!({"w": level}))
            .await
            .is(200);
        app.run_worker().await;
    }
}

async fn purge_users(app: &App) {
    app.put_item("users", json!({"username": "McDonald"})).await;
    thingstead_worker::username_index::index_if_due(
        &shared::access::System::new(app.store("worker")),
        thingstead_worker::username_index::INDEX_INTERVAL,
    )
    .await;
    app.delete("/v1/users/b").await.is(202);
    app.delete("/v1/users/a").await.is(202);
    app.advance(86_400);
    app.get("/query?q=SHOW+DATABASES").await.is(200);
    app.tick().await;
    app.advance(3_600);
    app.settle().await;
}

async fn write_and_query_old_readings(app: &App) {
    app.put_row("2025-11-01T00:00:00Z", json!({"v": 1})).await;
    app.run_worker().await;
    app.post(
        "/v1/domains/acme/things/t2/metrics",
        json!({"timestamp": "2025-11-01", "v": 1}),
    )
    .await
    .is(200);
    app.post(
        METRICS,
        readings("2025-10-01T00:00:00Z", 60, 20, |_| json!({"v": 1})),
    )
    .await
    .is(200);
    app.run_worker().await;
    app.post("/write?db=acme&precision=s", "m,host=t1 v=1 1759276800")
        .await
        .is(204);
    app.get("/query?db=acme&q=SELECT+count(v)+FROM+m")
        .await
        .is(200);
    let senml = app.with_header("content-type", "application/senml+json");
    senml
        .post(
            METRICS,
            json!([{"n": "v", "u": "A", "v": 1, "t": 1_761_955_200}]),
        )
        .await
        .is(200);
    app.patch(
        "/v1/domains/acme/things/t1/state",
        json!({"desired": {"on": true}}),
    )
    .await
    .is(200);
    app.patch("/v1/domains/acme/things/t1", json!({"retention": "1y"}))
        .await
        .is(200);
    app.run_worker().await;
}

async fn use_other_domains_and_purge_the_first(app: &App) {
    app.post("/v1/domains", json!({"domain": "example.com"}))
        .await
        .is(201);
    app.post("/v1/domains/example.com/things", json!({"thing": "t1"}))
        .await
        .is(201);
    app.post("/write?db=example.com", "m,host=t2 v=1")
        .await
        .is(204);
    app.post(
        "/v1/domains",
        json!({"domain": "indexed", "time_index": true}),
    )
    .await
    .is(201);
    app.get("/v1/domains/indexed/metrics?via=time_index")
        .await
        .is(200);
    app.delete("/v1/domains/acme").await.is(202);
    app.settle().await;
}
