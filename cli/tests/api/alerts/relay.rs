//! A tick that falls behind. The receiver stands in for Lambda's Invoke.

use lambda_http::{Context, LambdaEvent};
use shared::{Budget, access::System};
use thingstead_worker::{Relay, Share, tick_share};

use super::*;

const THINGS: usize = 240;
const LAMBDA: [(&str, &str); 5] = [
    ("AWS_REGION", "eu-west-1"),
    ("AWS_LAMBDA_FUNCTION_NAME", "iot-worker"),
    ("AWS_ACCESS_KEY_ID", "dummy"),
    ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ("AWS_SESSION_TOKEN", "session"),
];

fn relay(more: (&str, &str)) -> Option<Relay> {
    Relay::new(|name| LAMBDA.iter().chain([&more]).find(|(own, _)| *own == name).map(|(_, value)| value.to_string()))
}

/// With a job due for each thing, of which one invocation gets through four a second.
async fn crowded(things: usize) -> App {
    let app = App::with_domain().await;
    for thing in 0..things {
        let task = json!({"kind": "checkpoint", "domain": "acme", "thing": format!("t{thing}")});
        let (job, shard) = (format!("checkpoint#acme#t{thing}"), (thing % 12).to_string());
        app.put_item("jobs", json!({"job": job, "token": "", "task": task, "shard": shard, "due": "2025"})).await;
    }
    let (advance, leases) = (app.mover(), Mutex::new(1..));
    app.wire.hook(move |call| {
        advance((call.is("UpdateItem", "jobs") && leases.lock().unwrap().next().unwrap() % 4 == 0).into());
        call.pass()
    });
    app
}

async fn lead(app: &App, lambda: &Receiver) -> usize {
    let (system, relay) =
        (System::new(app.worker.begin(Budget::WORKER)), relay(("AWS_ENDPOINT_URL_LAMBDA", &lambda.url)));
    tick_share(&system, &courier(), Share::All(relay.as_ref())).await.unwrap().ran
}

#[tokio::test]
async fn a_tick_that_falls_behind_gives_each_shard_an_invocation() {
    let (app, lambda) = (crowded(THINGS).await, Receiver::start().await);
    let mut ran = lead(&app, &lambda).await;
    assert!(ran < THINGS * 3 / 4);
    assert_eq!(lambda.heard().len(), 12);
    for Heard { path, headers, text, json } in lambda.heard() {
        assert_eq!(path, "/2015-03-31/functions/iot-worker/invocations");
        let signed =
            "/eu-west-1/lambda/aws4_request, SignedHeaders=host;x-amz-date;x-amz-invocation-type;x-amz-security-token,";
        assert!(
            headers["x-amz-invocation-type"] == "Event" && headers["authorization"].to_str().unwrap().contains(signed)
        );
        let is_its_own = |job: &&std::collections::HashMap<_, aws_sdk_dynamodb::types::AttributeValue>| {
            job["shard"].as_s().unwrap().parse().ok() == json["shard"].as_u64()
        };
        let waiting = app.items("jobs").await.iter().filter(is_its_own).count();
        let event = LambdaEvent::new(serde_json::from_str(&text).unwrap(), Context::default());
        assert_eq!(thingstead_worker::handle(&app.worker, event).await.unwrap(), json!({"ran": waiting, "failed": 0}));
        ran += waiting;
    }
    assert_eq!((ran, app.items("jobs").await.len()), (THINGS, 0));
}

#[tokio::test]
async fn a_tick_that_keeps_up_starts_no_other() {
    let (app, lambda) = (crowded(36).await, Receiver::start().await);
    assert_eq!((lead(&app, &lambda).await, lambda.heard().len()), (36, 0));
}

#[tokio::test]
async fn a_tick_goes_on_alone_if_lambda_refuses() {
    let (app, lambda) = (crowded(120).await, Receiver::start().await);
    lambda.statuses.lock().unwrap().extend([429; 12]);
    assert_eq!((lead(&app, &lambda).await, lambda.heard().len()), (120, 12));
}

#[test]
fn a_worker_on_an_emulator_s_tables_does_not_call_aws() {
    assert!(relay(("AWS_ENDPOINT_URL_DYNAMODB", "http://127.0.0.1:1")).is_none());
    assert!(relay(("AWS_ENDPOINT_URL", "http://127.0.0.1:1")).is_none());
}
