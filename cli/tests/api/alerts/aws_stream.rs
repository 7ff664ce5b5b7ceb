//! How `serve --aws` consumes the DynamoDB stream. The real program runs against the embedded
//! store's DynamoDB port.

use std::time::Duration;

use shared::access::System;
use store::{Clock, Store};
use thingstead_worker::stream_state;

use super::{ALERTS, Receiver};
use crate::{
    serve::{Server, program},
    support::*,
};

/// Starts `serve --aws`. Only DynamoDB's endpoint points at the store, so the program must use that
/// endpoint for the stream too.
async fn serve_aws(app: &App) -> Server {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = program(&[
        "serve",
        "--aws",
        "--listen",
        "127.0.0.1:0",
        "--allow-private-webhooks",
    ]);
    command.env(
        "AWS_ENDPOINT_URL_DYNAMODB",
        format!("http://{}", listener.local_addr().unwrap()),
    );
    tokio::spawn(
        app.proxy
            .embedded
            .clone()
            .serve(listener, std::future::pending()),
    );
    Server::start(command)
}

async fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..1_200 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("it did not happen");
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_consumes_the_stream_and_resumes_after_a_kill() {
    let app = App::with_domain().await;
    let receiver = Receiver::start().await;
    app.put(
        "/v1/domains/acme/channels/ops",
        json!({"kind": "webhook", "url": receiver.url}),
    )
    .await
    .is(201);
    app.put(
        "/v1/domains/acme/rules/r",
        json!({"field": "temp", "above": 8, "channels": ["ops"]}),
    )
    .await
    .is(201);
    // Finish the jobs that a new rule queues, so that only a stream record can make the rule fire.
    app.settle().await;
    let token = app.token.clone().unwrap();

    let server = serve_aws(&app).await;
    server
        .call(&token, "POST", METRICS, &json!({"temp": 9}))
        .unwrap();
    eventually(|| !receiver.notifications().is_empty()).await;
    while app
        .items("jobs")
        .await
        .iter()
        .any(|job| job["job"].as_s().unwrap().starts_with("deliver#"))
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    drop(server);

    app.put_row(&jiff::Timestamp::now().to_string(), json!({"temp": 4}))
        .await;
    let server = serve_aws(&app).await;
    eventually(|| receiver.notifications().len() > 1).await;
    assert_eq!(receiver.notifications(), ["fired t1", "resolved t1"]);
    let alerts = server.call(&token, "GET", ALERTS, &Value::Null).unwrap();
    assert!(
        contains(&alerts, &json!({"items": [{"state": "resolved"}]})),
        "{alerts}"
    );
}

#[tokio::test]
async fn a_deployed_worker_is_detected_until_its_ticks_stop() {
    let app = App::new().await;
    app.tick().await;
    assert!(
        !stream_state::has_deployed_worker(&app.system())
            .await
            .unwrap()
    );
    for _ in 0..30 {
        crate::events::invoke(&app, "worker", "{}").await;
        app.advance(60);
        assert!(
            stream_state::has_deployed_worker(&app.system())
                .await
                .unwrap()
        );
    }
    app.advance(12 * 60);
    assert!(
        !stream_state::has_deployed_worker(&app.system())
            .await
            .unwrap()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn serve_leaves_the_stream_to_a_deployed_worker() {
    let app = App::with_domain().await;
    let system = System::new(Store::new(
        app.proxy.client("test"),
        &app.proxy.prefix,
        Clock::system(),
    ));
    stream_state::send_heartbeat(&system).await.unwrap();
    // If the server consumed the stream, it would register this row's thing.
    app.put_row(NOW, json!({"temp": 4})).await;
    let server = serve_aws(&app).await;
    let token = app.token.clone().unwrap();
    // A rule on two seconds of silence fires only after the server could have polled the stream
    // several times.
    server
        .call(
            &token,
            "POST",
            "/v1/domains/acme/things",
            &json!({"thing": "other"}),
        )
        .unwrap();
    server
        .call(
            &token,
            "PUT",
            "/v1/domains/acme/rules/r",
            &json!({"silent_for": "2s"}),
        )
        .unwrap();
    eventually(|| server.call(&token, "GET", ALERTS, &Value::Null).unwrap()["items"] != json!([]))
        .await;
    assert_eq!(app.items("things").await.len(), 1);
}
