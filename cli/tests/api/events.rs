//! Every file in events/ goes through its function's Lambda entry point.

use std::collections::BTreeSet;

use lambda_runtime::{Context, LambdaEvent};
use thingstead::demo::{self, Demo};

use crate::support::*;

fn read_event_file(name: &str) -> String {
    std::fs::read_to_string(repository("events").join(name)).unwrap()
}

/// Runs a function's Lambda entry point. Returns the HTTP status and the body. For a reply that is
/// not HTTP, returns null and the whole reply.
pub async fn invoke(app: &App, function: &str, event: &str) -> (Value, Value) {
    let Some((name, routes)) = thingstead::app::functions()
        .into_iter()
        .find(|(name, _)| *name == function)
    else {
        let event = LambdaEvent::new(serde_json::from_str(event).unwrap(), Context::default());
        return (
            Value::Null,
            thingstead_worker::handle(&app.worker, event).await.unwrap(),
        );
    };
    let service = web::with_server_middleware(
        web::with_request_middleware(routes, Some(app.store(name))),
        &web::Cors::default(),
    );
    let event = LambdaEvent::new(serde_json::from_str(event).unwrap(), Context::default());
    let reply = match name {
        "adapters" => json!(
            thingstead_adapters::handle(&app.store(name), &service, event)
                .await
                .unwrap()
        ),
        _ => {
            let request = LambdaEvent::new(
                serde_json::from_str(event.payload.get()).unwrap(),
                event.context,
            );
            json!(web::gateway::handle(&service, request).await.unwrap())
        }
    };
    if reply["statusCode"].is_null() {
        return (Value::Null, reply);
    }
    assert!(
        reply.to_string().len() < 6_000_000,
        "Lambda would refuse this reply"
    );
    let body = reply["body"].as_str().unwrap_or_default();
    (
        reply["statusCode"].clone(),
        serde_json::from_str(body).unwrap_or_default(),
    )
}

#[tokio::test]
async fn every_event_gets_its_expected_reply() {
    let app = App::new().await;
    Demo::accounts(&app.system(), app.router.clone())
        .await
        .unwrap();
    let mut replayed = BTreeSet::new();
    for case in serde_json::from_str::<Vec<Value>>(&read_event_file("expected.json")).unwrap() {
        let name = case["event"].as_str().unwrap();
        let function = name.split('/').next().unwrap();
        let event = read_event_file(name);
        let (status, body) = invoke(&app, function, &event).await;
        assert!(
            status == case["status"] && contains(&body, &case["has"]),
            "{name}: {status} {body}"
        );
        if !case["as_operator"].is_null() {
            let event = event.replace(demo::TOKEN, app.token.as_ref().unwrap());
            assert_eq!(
                invoke(&app, function, &event).await.0,
                case["as_operator"],
                "{name}"
            );
        }
        replayed.insert(repository("events").join(name));
    }
    let folders = template::functions()
        .into_keys()
        .map(|name| std::fs::read_dir(repository("events").join(name)).unwrap());
    assert_eq!(
        replayed,
        folders.flatten().map(|file| file.unwrap().path()).collect()
    );
}

#[tokio::test]
async fn the_public_token_reaches_only_the_demo_domains() {
    let app = App::with_domain().await;
    Demo::accounts(&app.system(), app.router.clone())
        .await
        .unwrap();
    let public = app.with_token(demo::TOKEN);
    assert_eq!(
        column(&public.all("/v1/domains").await, "domain"),
        json!(["demo-farm", "demo-store"])
    );
    public.get("/v1/domains/acme").await.is(404);
    public
        .patch("/v1/users/demo", json!({"operator": true}))
        .await
        .is(403);
    App::new()
        .await
        .with_token(demo::TOKEN)
        .get("/v1/me")
        .await
        .is(401);
}

#[tokio::test]
async fn a_reply_full_of_escaped_characters_stays_under_the_lambda_payload_limit() {
    let app = App::with_domain().await;
    for day in 1..=8 {
        let reading = json!({"timestamp": format!("2025-11-0{day}"), "text": "\"".repeat(300_000)});
        app.post(METRICS, reading).await.is(200);
    }
    let mut event: Value =
        serde_json::from_str(&read_event_file("metrics/read-range.json")).unwrap();
    event["rawPath"] = json!(METRICS);
    event["rawQueryString"] = json!("");
    event["headers"]["authorization"] = json!(format!("Bearer {}", app.token.as_ref().unwrap()));
    let (status, body) = invoke(&app, "metrics", &event.to_string()).await;
    assert!(status == 200 && body["next"].is_string());
    assert_eq!(app.all(METRICS).await.len(), 8);
}
