//! Existing tables in states and shapes that Thingstead would not have made.

use aws_sdk_dynamodb::types::{
    AttributeDefinition, CreateGlobalSecondaryIndexAction, GlobalSecondaryIndexUpdate,
    KeySchemaElement, KeyType, Projection, ProjectionType, ScalarAttributeType,
};
use axum::http::StatusCode;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn init_says_to_wait_while_a_ttl_an_index_or_a_table_is_changing() {
    let aws = Aws::start().await;
    aws.tamper(|operation, status, reply| {
        if operation == "UpdateTimeToLive" {
            *status = StatusCode::BAD_REQUEST;
            *reply = json!({"__type": "ValidationException", "message": "modified multiple times"});
        }
    });
    assert_contains_all(
        &stderr_of_failure(aws.init("")),
        &[
            "TTL of iot-metrics cannot be turned on (modified multiple times)",
            "wait",
        ],
    );
    let counts = aws.table_counts().await;

    let changes = [
        (
            "/TimeToLiveDescription/TimeToLiveStatus",
            "DISABLING",
            "TTL of iot-metrics is still being turned off",
        ),
        (
            "/Table/GlobalSecondaryIndexes/0/IndexStatus",
            "DELETING",
            "username_index of iot-memberships is DELETING",
        ),
        (
            "/Table/TableStatus",
            "DELETING",
            "the table iot-users is DELETING",
        ),
    ];
    for (pointer, state, obstacle) in changes {
        aws.tamper(move |_, _, reply| {
            if let Some(status) = reply.pointer_mut(pointer) {
                *status = json!(state);
            }
        });
        assert_contains_all(
            &stderr_of_failure(aws.init("")),
            &["nothing was changed", obstacle, "wait"],
        );
    }
    assert_eq!(aws.table_counts().await, counts);
    aws.tamper(|_, _, _| {});
    assert_contains_all(&output(aws.init("")), &["A new token"]);
}

/// Adds a `username_index` that has no sort key and projects only keys.
async fn add_username_index(account: &Account) {
    let key = KeySchemaElement::builder()
        .attribute_name("username")
        .key_type(KeyType::Hash)
        .build()
        .unwrap();
    let index = CreateGlobalSecondaryIndexAction::builder()
        .index_name("username_index")
        .key_schema(key)
        .projection(
            Projection::builder()
                .projection_type(ProjectionType::KeysOnly)
                .build(),
        );
    let username = AttributeDefinition::builder()
        .attribute_name("username")
        .attribute_type(ScalarAttributeType::S);
    let update = account.port().update_table().table_name("iot-memberships");
    let update = update.attribute_definitions(username.build().unwrap());
    let create = GlobalSecondaryIndexUpdate::builder()
        .create(index.build().unwrap())
        .build();
    update
        .global_secondary_index_updates(create)
        .send()
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_username_index_with_only_a_hash_key_is_accepted_and_gives_correct_results() {
    let mut account = Account::hand_made().await;
    add_username_index(&account).await;
    assert!(!account.init(&[]).contains("username_index"));
    account.app.sign_in().await;
    let app = &account.app;
    // DynamoDB promises no order without a sort key, and can end a page early.
    app.proxy.hook(|mut call| async move {
        if call.is("Query", "memberships/index/username_index") {
            call.body["Limit"] = json!(3);
            let mut answer = call.forward().await;
            answer.body["Items"].as_array_mut().unwrap().reverse();
            return answer;
        }
        call.forward().await
    });
    let pat = app.user("pat").await;
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    for domain in names.into_iter().rev() {
        app.post("/v1/domains", json!({"domain": domain}))
            .await
            .is(201);
        app.put(
            &format!("/v1/domains/{domain}/memberships/pat"),
            json!({"role": "admin"}),
        )
        .await
        .is(201);
    }
    for limit in [1, 2, 7, 100] {
        for path in ["/v1/domains", "/v1/users/pat/memberships"] {
            assert_eq!(
                column(&pat.all(&format!("{path}?limit={limit}")).await, "domain"),
                json!(names),
                "{limit}"
            );
        }
    }
    app.post("/v1/domains", json!({"domain": "own", "admin": "pat"}))
        .await
        .is(201);
    app.delete("/v1/users/pat").await.refuses(409, "only admin");
    app.put(
        "/v1/domains/own/memberships/admin",
        json!({"role": "admin"}),
    )
    .await
    .is(201);
    app.put("/v1/domains/a/memberships/pat", json!({"role": "editor"}))
        .await
        .is(200);
    app.delete("/v1/users/pat").await.is(202);
    app.settle().await;
    assert!(
        app.items("memberships")
            .await
            .iter()
            .all(|item| item["username"].as_s().unwrap() == "admin")
    );
    // The purge logs the role, which this index does not hold.
    let log = app.all("/v1/domains/a/audit").await;
    assert!(log[0].to_string().contains("editor"), "{}", log[0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hand_written_time_index_is_filled_once_init_confirms_it() {
    let mut account = Account::hand_made().await;
    account
        .app
        .put_item("domains", json!({"domain": "acme", "time_index": true}))
        .await;
    account
        .app
        .put_item("things", json!({"domain": "acme", "thing": "t1"}))
        .await;
    account
        .app
        .put_row("2025-08-11T15:00:00Z", json!({"v": 1}))
        .await;
    account.init(&["--settings", "apply"]);
    account.app.sign_in().await;
    let app = &account.app;
    let by_index = "/v1/domains/acme/metrics?via=time_index";
    app.get(by_index).await.refuses(409, "being filled");
    app.advance(jiff::Timestamp::now().as_second() - app.now().as_second());
    app.settle().await;
    assert_eq!(column(&app.all(by_index).await, "v"), json!([1]));
}
