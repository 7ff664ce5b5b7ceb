//! Users, domains, memberships and things that other tools wrote.

use aws_sdk_dynamodb::types::AttributeValue;

use crate::support::*;

async fn stored_thing(app: &App) -> Value {
    serde_dynamo::from_item(app.items("things").await.remove(0)).unwrap()
}

#[tokio::test]
async fn known_role_names_match_in_any_case_and_unknown_ones_grant_nothing() {
    let app = App::with_domain().await;
    for (username, attributes, role) in [
        ("a", json!({"role": "Admin"}), Some("admin")),
        ("b", json!({"Role": "EDITOR"}), Some("editor")),
        ("c", json!({}), Some("viewer")),
        ("d", json!({"role": "banned", "why": "spam"}), None),
        ("e", json!({"Role": "owner"}), None),
        ("f", json!({"role": 0}), None),
        // Release 0.1.0 left the other tool's `role` in place when an admin made the member a
        // viewer.
        (
            "g",
            json!({"role": "Admin", "$version": "1"}),
            Some("viewer"),
        ),
    ] {
        let user = app.user(username).await;
        let mut item = attributes;
        item["domain"] = json!("acme");
        item["username"] = json!(username);
        app.put_item("memberships", item).await;
        user.get("/v1/domains/acme")
            .await
            .is(if role.is_some() { 200 } else { 404 });
        let own = user.all(&format!("/v1/users/{username}/memberships")).await;
        assert_eq!(column(&own, "role"), Value::from_iter(role), "{username}");
    }
    let members = "/v1/domains/acme/memberships";
    assert_eq!(
        column(&app.all(members).await, "username"),
        json!(["a", "admin", "b", "c", "g"])
    );
    app.delete(&format!("{members}/admin")).await.is(204);
    app.put(&format!("{members}/d"), json!({"role": "viewer"}))
        .await
        .is(201);
    app.get(&format!("{members}/d"))
        .await
        .has(json!({"role": "viewer", "extra": {"why": "spam"}}));
    app.delete(&format!("{members}/e")).await.is(204);
    app.delete(&format!("{members}/e")).await.is(404);
}

#[tokio::test]
async fn an_attribute_of_another_tool_grants_no_rights_whatever_its_name() {
    let app = App::with_domain().await;
    app.put_item("users", json!({"username": "driver", "operator": true}))
        .await;
    let driver = app.key("/v1/users/driver/tokens", json!({})).await;
    // Becoming an admin and changing the profile both give the item a version. Neither may make the
    // attribute take effect.
    app.put(
        "/v1/domains/acme/memberships/driver",
        json!({"role": "admin"}),
    )
    .await
    .is(201);
    driver
        .patch("/v1/users/driver", json!({"name": "D"}))
        .await
        .is(200)
        .has(json!({"operator": false}));
    driver.get("/v1/users").await.is(403);
    app.patch("/v1/users/driver", json!({"operator": true}))
        .await
        .is(200);
    driver.get("/v1/users").await.is(200);

    let made = app.user("made").await;
    let update = app.dynamodb.update_item().table_name(app.table("users"));
    let update = update
        .key("username", AttributeValue::S("made".into()))
        .update_expression("SET #o = :t");
    let update = update.expression_attribute_names("#o", "operator");
    update
        .expression_attribute_values(":t", AttributeValue::Bool(true))
        .send()
        .await
        .unwrap();
    made.get("/v1/users").await.is(403);

    // This is how release 0.1.0 stored a hand-made user whom it had promoted to operator.
    app.put_item(
        "users",
        json!({"username": "old", "operator": true, "$version": "1"}),
    )
    .await;
    app.key("/v1/users/old/tokens", json!({}))
        .await
        .get("/v1/users")
        .await
        .is(200);

    app.put_item(
        "domains",
        json!({"domain": "other", "suspended": true, "earliest": "2030-01-01"}),
    )
    .await;
    app.put_item(
        "things",
        json!({"domain": "other", "thing": "t", "disabled": true}),
    )
    .await;
    app.put(
        "/v1/domains/other/rules/r",
        json!({"field": "v", "above": 1}),
    )
    .await
    .is(201);
    app.advance(5);
    app.post("/v1/domains/other/things/t/metrics", json!({"v": 1}))
        .await
        .is(200);
}

#[tokio::test]
async fn extra_is_for_admins_masked_and_removable() {
    let app = App::with_domain().await;
    let wifi = json!({"ssid": "plant", "Password": "hunter2"});
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "secret": "hunter2", "wifi": wifi}),
    )
    .await;
    app.put_item(
        "users",
        json!({"username": "u", "password": "hunter2", "apiKey": 7, "team": "a"}),
    )
    .await;
    let editor = app.member("acme", "e", "editor").await;
    let admin = app.member("acme", "a", "admin").await;

    editor.get(THING).await.is(200).has(json!({"extra": null}));
    editor
        .get("/v1/domains/acme/things")
        .await
        .has(json!({"items": [{"extra": null}]}));
    editor
        .patch(THING, json!({"name": "Pump"}))
        .await
        .is(200)
        .has(json!({"extra": null}));
    editor
        .patch(THING, json!({"extra": {"secret": null}}))
        .await
        .is(403);
    let shown = admin.get(THING).await;
    assert_eq!(
        shown["extra"],
        json!({"secret": "(hidden)", "wifi": {"ssid": "plant", "Password": "(hidden)"}})
    );
    admin.patch(THING, &shown.json).await.is(200);
    assert_eq!(stored_thing(&app).await["secret"], "hunter2");
    admin
        .patch(THING, json!({"extra": {"secret": "new"}}))
        .await
        .refuses(422, "null");
    admin
        .patch(
            THING,
            json!({"extra": {"secret": null, "thing": null, "$version": null}}),
        )
        .await
        .is(200);
    assert!(contains(
        &stored_thing(&app).await,
        &json!({"secret": null, "wifi": wifi})
    ));
    let audit = admin.get("/v1/domains/acme/audit").await;
    assert!(audit.text().contains("secret") && !audit.text().contains("hunter2"));

    app.key("/v1/users/u/tokens", json!({}))
        .await
        .get("/v1/users/u")
        .await
        .is(200)
        .has(json!({"extra": null}));
    let left = app
        .patch("/v1/users/u", json!({"extra": {"password": null}}))
        .await
        .is(200);
    assert_eq!(left["extra"], json!({"apiKey": "(hidden)", "team": "a"}));
}

#[tokio::test]
async fn secrets_are_masked_in_camel_case_names_urls_and_json_text() {
    let app = App::with_domain().await;
    let mut thing = json!({"domain": "acme", "thing": "t1", "simPin": 1234, "broker": "mqtt://u:p@host",
        "config": r#"{"wifi": {"password": "p"}}"#});
    let plain =
        json!({"shipping": "post", "manual": "https://host:8080/a@b", "limits": r#"{"max": 3}"#});
    thing
        .as_object_mut()
        .unwrap()
        .extend(plain.as_object().unwrap().clone());
    app.put_item("things", thing).await;
    let hidden = json!({"simPin": "(hidden)", "broker": "(hidden)", "config": "(hidden)"});
    app.get(THING)
        .await
        .has(json!({"extra": hidden}))
        .has(json!({"extra": plain}));
}

#[tokio::test]
async fn a_patch_changes_nothing_that_it_does_not_name() {
    let app = App::with_domain().await;
    let labels = json!({"floor": 2, "site": "oslo", "tags": ["a"]});
    let thing = json!({"domain": "acme", "thing": "t1", "labels": labels, "units": ["C"],
        "location": {"lat": 1, "lon": 2, "alt": 3}});
    let mut item: std::collections::HashMap<String, AttributeValue> =
        serde_dynamo::to_item(thing).unwrap();
    let exact = [
        (
            "serial".to_owned(),
            AttributeValue::N("12345678901234567890123".into()),
        ),
        ("ports".to_owned(), AttributeValue::Ss(vec!["a".into()])),
        ("firmware".to_owned(), AttributeValue::B(vec![1, 2].into())),
    ];
    item.insert("Attributes".into(), AttributeValue::M(exact.clone().into()));
    app.dynamodb
        .put_item()
        .table_name(app.table("things"))
        .set_item(Some(item))
        .send()
        .await
        .unwrap();

    let shown = json!({"labels": {"floor": "2", "site": "oslo"}, "attributes": {"serial": "12345678901234567890123"}});
    app.get("/v1/domains/acme/things?label=floor:2")
        .await
        .has(json!({"items": [shown]}));
    let patch =
        json!({"labels": {"room": "7"}, "attributes": {"model": "P"}, "location": {"lat": 5}});
    app.patch(THING, &patch)
        .await
        .is(200)
        .has(shown)
        .has(json!({"labels": {"room": "7"}}));
    app.patch(THING, json!({"units": {"t": "C"}}))
        .await
        .refuses(422, "extra.units");

    let mut item = app.items("things").await.remove(0);
    let attributes = item.remove("Attributes").unwrap();
    let attributes = attributes.as_m().unwrap();
    assert!(
        exact.iter().all(|(name, value)| attributes[name] == *value) && attributes.len() == 4,
        "{attributes:?}"
    );
    let rest: Value = serde_dynamo::from_item(item).unwrap();
    assert!(
        contains(
            &rest,
            &json!({"labels": labels, "units": ["C"], "location": {"lon": 2, "alt": 3}})
        ),
        "{rest}"
    );
}

#[tokio::test]
async fn property_names_are_read_in_any_case_and_written_where_they_are() {
    let app = App::new().await;
    let user = json!({"username": "u", "Name": "Pat", "Email": "pat@example.com", "Preferences": {"theme": "dark"},
        "JoinedDate": "2024-01-05"});
    app.put_item("users", user).await;
    let shown = json!({"name": "Pat", "email": "pat@example.com", "preferences": {"theme": "dark"},
        "joined": "2024-01-05", "extra": null});
    app.get("/v1/users/u").await.has(shown);
    app.patch("/v1/users/u", json!({"name": "Sam", "email": null}))
        .await
        .has(json!({"name": "Sam", "email": null}));
    let users: Vec<Value> = serde_dynamo::from_items(app.items("users").await).unwrap();
    assert!(
        users
            .iter()
            .any(|user| contains(user, &json!({"Name": "Sam", "name": null, "Email": null})))
    );
}

#[tokio::test]
async fn requests_that_need_an_invalid_time_zone_are_refused_until_it_is_fixed() {
    let app = App::new().await;
    app.put_item("domains", json!({"domain": "acme", "timezone": "PST"}))
        .await;
    app.post(
        METRICS,
        json!({"timestamp": "2025-08-11T15:00:00Z", "v": 1}),
    )
    .await
    .is(200);
    assert!(
        app.post(METRICS, json!({"timestamp": "2025-08-11 15:00", "v": 1}))
            .await
            .text()
            .contains("`timezone`")
    );
    app.get(&format!("{METRICS}?from=2025-08-11"))
        .await
        .refuses(400, "`timezone`");
    let daily = format!("{METRICS}/aggregate?every=1d");
    app.get(&daily).await.refuses(422, "PST");
    app.get(&format!("{daily}&tz=America/Los_Angeles"))
        .await
        .is(200);
    app.get(&format!("{METRICS}/aggregate?from=2025-08-11T00:00:00Z"))
        .await
        .has(json!({"items": [{"v.mean": 1}]}));

    app.patch("/v1/domains/acme", json!({"name": "Acme"}))
        .await
        .has(json!({"extra": {"timezone": "PST"}}));
    app.patch("/v1/domains/acme", json!({"timezone": "UTC"}))
        .await
        .has(json!({"timezone": "UTC", "extra": null}));
    app.advance(5);
    app.get(&daily).await.is(200);
}
