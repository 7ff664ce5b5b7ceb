//! A stand-in for API Gateway's HTTP API with payload format 2.0, in front of the functions' Lambda
//! entry points.
//!
//! The routes come from template.yaml. Where AWS documents nothing, the stand-in follows captures
//! that others made on AWS (hotsock/voker's `ingress-paths.json`, and ministackorg/ministack's pull
//! request 766). Where those are silent too, the stand-in assumes that gzip under a text type is
//! decoded as UTF-8, and that path parameters keep `%2F` and `%3F`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::{
    Extension, Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{HeaderMap, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use lambda_runtime::{Context, LambdaEvent};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use store::Store;

use super::{
    app::{App, loopback_notifier},
    template::{self, DEFAULT_ROUTE},
};

/// Lambda's limit on an event, and on a reply.
const MAX_PAYLOAD_BYTES: usize = 6 << 20;

/// The media types whose bodies the gateway decodes as UTF-8. All other bodies are passed on in
/// base64.
const TEXT_TYPES: [&str; 4] = [
    "text/",
    "application/json",
    "application/xml",
    "application/javascript",
];

struct Function {
    store: Store,
    router: Router,
}

/// A router that passes each request to the functions as API Gateway would.
pub fn router(app: &App) -> Router {
    let cors = "https://app.example.com".parse().unwrap();
    let mut functions = BTreeMap::new();
    for (name, routes) in thingstead::app::functions() {
        let store = app.store(name);
        let router = web::with_server_middleware(
            web::with_request_middleware(
                routes.layer(Extension(loopback_notifier())),
                Some(store.clone()),
            ),
            &cors,
        );
        functions.insert(name, Function { store, router });
    }
    let functions = Arc::new(functions);
    Router::new()
        .fallback(move |request: Request| async move { forward(&functions, request).await })
}

async fn forward(functions: &BTreeMap<&str, Function>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    // The gateway reserves these paths for its own health checks.
    if ["/ping", "/sping"].contains(&parts.uri.path()) {
        return "Healthy Connection".into_response();
    }
    let route = Route::select(parts.uri.path());
    let bytes = to_bytes(body, usize::MAX).await.unwrap();
    let event = event_of(&parts, &bytes, &route).to_string();
    if event.len() > MAX_PAYLOAD_BYTES {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    }
    let Function { store, router } = &functions[route.function];
    let reply = if route.function == "adapters" {
        let event = LambdaEvent::new(serde_json::from_str(&event).unwrap(), Context::default());
        json!(
            thingstead_adapters::handle(store, router, event)
                .await
                .unwrap()
        )
    } else {
        let event = LambdaEvent::new(serde_json::from_str(&event).unwrap(), Context::default());
        json!(web::gateway::handle(router, event).await.unwrap())
    };
    response_of(&reply)
}

/// The Lambda event that the gateway builds from a request.
fn event_of(request: &Parts, bytes: &[u8], route: &Route) -> Value {
    let headers = join_headers(&request.headers);
    let media_type = headers.get("content-type").map_or("", String::as_str);
    let is_text = TEXT_TYPES
        .iter()
        .any(|prefix| media_type.starts_with(prefix));
    let body = if is_text {
        String::from_utf8_lossy(bytes).into_owned()
    } else {
        STANDARD.encode(bytes)
    };
    let decoded_path = decode(request.uri.path());
    let raw_path = decoded_path.split('?').next().unwrap();
    json!({
        "version": "2.0",
        "routeKey": route.key(),
        "rawPath": raw_path,
        "rawQueryString": request.uri.query().unwrap_or_default(),
        "headers": headers,
        "pathParameters": route.parameters,
        "requestContext": {"http": {"method": request.method.as_str(), "path": raw_path}, "stage": "$default"},
        "body": (!bytes.is_empty()).then_some(body),
        "isBase64Encoded": !is_text && !bytes.is_empty(),
    })
}

/// The HTTP response that the gateway builds from a function's reply.
fn response_of(reply: &Value) -> Response {
    assert!(
        reply.to_string().len() <= MAX_PAYLOAD_BYTES,
        "Lambda would refuse this reply"
    );
    let mut response = Response::builder().status(reply["statusCode"].as_u64().unwrap() as u16);
    for (name, value) in reply["headers"].as_object().unwrap() {
        response = response.header(name, value.as_str().unwrap());
    }
    let body = reply["body"].as_str().unwrap();
    let bytes = if reply["isBase64Encoded"] == true {
        STANDARD.decode(body).unwrap()
    } else {
        body.into()
    };
    response.body(Body::from(bytes)).unwrap()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Each header's values, joined by commas.
pub fn join_headers(headers: &HeaderMap) -> BTreeMap<String, String> {
    let joined = |name| {
        Vec::from_iter(
            headers
                .get_all(name)
                .iter()
                .map(|value| value.to_str().unwrap()),
        )
        .join(",")
    };
    headers
        .keys()
        .map(|name| (name.to_string(), joined(name)))
        .collect()
}

/// A route of the template that matches a request's path.
pub struct Route {
    pub function: &'static str,
    /// The route's path, such as `/v1/domains/{domain}`, or `$default`.
    pub pattern: &'static str,
    parameters: Option<BTreeMap<&'static str, String>>,
}

impl Route {
    /// Selects a route as API Gateway's guide describes under "Routing API requests": a full match
    /// wins over a greedy variable, which wins over the default route, and a literal segment wins
    /// over a variable.
    ///
    /// Panics if the choice would depend on an order that the guide leaves open.
    pub fn select(path: &str) -> Self {
        let routes = template::routes().into_iter();
        let mut matches = Vec::from_iter(
            routes.filter_map(|(pattern, function)| Self::parse(function, pattern, path)),
        );
        matches.sort_by_key(|route| {
            let variables = route.pattern.matches('{').count();
            (route.pattern == DEFAULT_ROUTE, route.is_greedy(), variables)
        });
        let selected = matches.remove(0);
        for other in &matches {
            assert!(
                selected.wins_over(other),
                "{path} matches both {} and {}",
                selected.pattern,
                other.pattern
            );
        }
        selected
    }

    pub fn is_greedy(&self) -> bool {
        self.pattern.ends_with("+}")
    }

    fn key(&self) -> String {
        match self.pattern {
            DEFAULT_ROUTE => DEFAULT_ROUTE.to_owned(),
            pattern => format!("ANY {pattern}"),
        }
    }

    fn wins_over(&self, other: &Self) -> bool {
        if other.pattern == DEFAULT_ROUTE {
            return true;
        }
        if other.is_greedy() {
            return !self.is_greedy();
        }
        let literals = self.literal_positions();
        let other_literals = other.literal_positions();
        literals.is_superset(&other_literals) && literals != other_literals
    }

    fn literal_positions(&self) -> BTreeSet<usize> {
        let literals = self
            .pattern
            .split('/')
            .enumerate()
            .filter(|(_, segment)| !segment.starts_with('{'));
        literals.map(|(position, _)| position).collect()
    }

    /// Reads the pattern's variables from the path. Returns `None` if the path does not match.
    fn parse(function: &'static str, pattern: &'static str, path: &str) -> Option<Self> {
        let mut route = Self {
            function,
            pattern,
            parameters: None,
        };
        if pattern == DEFAULT_ROUTE {
            return Some(route);
        }
        let length = pattern.split('/').count();
        // A greedy variable takes the rest of the path.
        let max_segments = if route.is_greedy() {
            length
        } else {
            usize::MAX
        };
        let segments = Vec::from_iter(path.splitn(max_segments, '/'));
        if segments.len() != length {
            return None;
        }
        let mut parameters = BTreeMap::new();
        for (expected, segment) in pattern.split('/').zip(segments) {
            match expected.strip_prefix('{') {
                Some(name) if !segment.is_empty() => {
                    parameters.insert(name.trim_end_matches(['+', '}']), decode(segment));
                }
                None if expected == segment => {}
                _ => return None,
            }
        }
        route.parameters = Some(parameters);
        Some(route)
    }
}
