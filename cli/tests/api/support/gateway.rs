//! A stand-in for API Gateway's HTTP API with payload format 2.0, in front of the functions' Lambda entry points.
//!
//! It takes its routes from template.yaml. Where AWS documents nothing, it follows captures that others made on AWS
//! (hotsock/voker's `ingress-paths.json`, and ministackorg/ministack's pull request 766). Where those are silent too,
//! it does the damage: gzip under a text type is read as UTF-8.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Extension, Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use lambda_http::{Context, LambdaEvent};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use store::Store;

use super::{App, courier, template};

/// Lambda's limit on an event, and on a reply.
const MAX_PAYLOAD_BYTES: usize = 6 << 20;

struct Function {
    store: Store,
    router: Router,
}

/// The installation as it answers on AWS.
pub fn router(app: &App) -> Router {
    let cors = "https://app.example.com".parse().unwrap();
    let mut functions = BTreeMap::new();
    for (name, routes) in thingstead::app::functions() {
        let store = app.store(name);
        let router = web::edge(web::function(routes.layer(Extension(courier())), Some(store.clone())), &cors);
        functions.insert(name, Function { store, router });
    }
    let functions = Arc::new(functions);
    Router::new().fallback(move |request: Request| async move { forward(&functions, request).await })
}

async fn forward(functions: &BTreeMap<&str, Function>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    if ["/ping", "/sping"].contains(&parts.uri.path()) {
        return "Healthy Connection".into_response();
    }
    let route = Route::of(parts.uri.path());
    let headers = join_headers(&parts.headers);
    let bytes = to_bytes(body, usize::MAX).await.unwrap();
    let text_types = ["text/", "application/json", "application/xml", "application/javascript"];
    let media_type = headers.get("content-type").map_or("", String::as_str);
    let is_text = text_types.iter().any(|prefix| media_type.starts_with(prefix));
    let body = if is_text { String::from_utf8_lossy(&bytes).into_owned() } else { STANDARD.encode(&bytes) };
    let decoded_path = decode(parts.uri.path());
    let raw_path = decoded_path.split('?').next().unwrap();
    let event = json!({
        "version": "2.0",
        "routeKey": route.key,
        "rawPath": raw_path,
        "rawQueryString": parts.uri.query().unwrap_or_default(),
        "headers": headers,
        "pathParameters": route.parameters,
        "requestContext": {"http": {"method": parts.method.as_str(), "path": raw_path}, "stage": "$default"},
        "body": (!bytes.is_empty()).then_some(body),
        "isBase64Encoded": !is_text && !bytes.is_empty(),
    });
    let event = event.to_string();
    if event.len() > MAX_PAYLOAD_BYTES {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    }
    let Function { store, router } = &functions[route.function];
    let reply = if route.function == "adapters" {
        let event = LambdaEvent::new(serde_json::from_str(&event).unwrap(), Context::default());
        json!(thingstead_adapters::handle(store, router, event).await.unwrap())
    } else {
        let event = LambdaEvent::new(serde_json::from_str(&event).unwrap(), Context::default());
        json!(web::gateway::handle(router, event).await.unwrap())
    };
    response_of(&reply)
}

fn response_of(reply: &Value) -> Response {
    assert!(reply.to_string().len() <= MAX_PAYLOAD_BYTES, "Lambda would refuse this reply");
    let mut response = Response::builder().status(reply["statusCode"].as_u64().unwrap() as u16);
    for (name, value) in reply["headers"].as_object().unwrap() {
        response = response.header(name, value.as_str().unwrap());
    }
    let body = reply["body"].as_str().unwrap();
    let bytes = if reply["isBase64Encoded"] == true { STANDARD.decode(body).unwrap() } else { body.into() };
    response.body(Body::from(bytes)).unwrap()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Each header's values, joined by commas.
pub fn join_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name| Vec::from_iter(headers.get_all(name).iter().map(|value| value.to_str().unwrap())).join(",");
    headers.keys().map(|name| (name.to_string(), joined(name))).collect()
}

struct Route {
    function: &'static str,
    key: String,
    parameters: Option<BTreeMap<&'static str, String>>,
}

impl Route {
    /// The most specific route that matches, or else the default one.
    fn of(path: &str) -> Self {
        let mut matches = Vec::new();
        for (function, properties) in template::functions() {
            let events = properties["Events"].as_object().unwrap().values();
            for event in events.filter(|event| event["Type"] == "HttpApi") {
                matches.extend(match event["Properties"]["Path"].as_str() {
                    Some(pattern) => Self::matching(function, pattern, path),
                    None => Some(Self { function, key: "$default".into(), parameters: None }),
                });
            }
        }
        matches.into_iter().min_by_key(|route| route.parameters.as_ref().map_or(usize::MAX, BTreeMap::len)).unwrap()
    }

    fn matching(function: &'static str, pattern: &'static str, path: &str) -> Option<Self> {
        if pattern.split('/').count() != path.split('/').count() {
            return None;
        }
        let mut parameters = BTreeMap::new();
        for (expected, segment) in pattern.split('/').zip(path.split('/')) {
            match expected.strip_prefix('{') {
                Some(name) if !segment.is_empty() => {
                    drop(parameters.insert(name.trim_end_matches('}'), decode(segment)))
                }
                None if expected == segment => {}
                _ => return None,
            }
        }
        Some(Self { function, key: format!("ANY {pattern}"), parameters: Some(parameters) })
    }
}
