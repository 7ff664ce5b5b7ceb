//! An HTTP client that calls a router directly, and assertions on its replies.

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request},
};
use serde_json::Value;
use tower::ServiceExt;

/// Sends requests to a router without a socket, with an optional bearer token.
#[derive(Clone)]
pub struct Client {
    pub router: Router,
    pub token: Option<String>,
    headers: Vec<(&'static str, String)>,
}

/// A complete HTTP response. `reply["name"]` is a property of the JSON body. The assertion methods
/// return the reply, so they can be chained.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Client {
    /// A client with no token.
    pub fn new(router: Router) -> Self {
        Self {
            router,
            token: None,
            headers: Vec::new(),
        }
    }

    /// A copy of this client that sends `token` as its bearer token.
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: Some(token.into()),
            ..self.clone()
        }
    }

    /// A copy of this client that sends no bearer token.
    pub fn without_token(&self) -> Self {
        Self {
            token: None,
            ..self.clone()
        }
    }

    /// A copy of this client that adds a header to every request.
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.into()));
        client
    }

    /// Sends a request and reads the whole reply. No content type is set by default.
    pub async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Reply {
        let mut request = Request::builder().method(method).uri(path);
        let token = self
            .token
            .iter()
            .map(|token| ("authorization", format!("Bearer {token}")));
        for (name, value) in token.chain(self.headers.clone()) {
            request = request.header(name, value);
        }
        let (parts, body) = self
            .router
            .clone()
            .oneshot(request.body(body.into()).unwrap())
            .await
            .unwrap()
            .into_parts();
        let bytes = to_bytes(body, usize::MAX).await.unwrap();
        let json = serde_json::from_slice(&bytes).unwrap_or_default();
        Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            bytes,
            json,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, ()).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, ()).await
    }

    /// Sends a POST. As for `put` and `patch`, the body is a JSON value or any text.
    pub async fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn put(&self, path: &str, body: impl ToString) -> Reply {
        self.send("PUT", path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: impl ToString) -> Reply {
        self.send("PATCH", path, body.to_string()).await
    }

    /// Returns the items of every page of a list, by following the `Link` header.
    pub async fn all(&self, path: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut path = path.to_owned();
        loop {
            let reply = self.get(&path).await.is(200);
            items.extend(reply.items().to_vec());
            assert_eq!(reply["next"].is_null(), !reply.headers.contains_key("link"));
            if reply["next"].is_null() {
                return items;
            }
            path = reply
                .header("link")
                .strip_prefix('<')
                .unwrap()
                .strip_suffix(">; rel=\"next\"")
                .unwrap()
                .to_owned();
        }
    }
}

impl Reply {
    /// The body as text.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{:.600}", self.text());
        self
    }

    /// Asserts that the JSON body [`contains`] `part`.
    #[track_caller]
    pub fn has(self, part: Value) -> Self {
        assert!(
            contains(&self.json, &part),
            "expected {part}\nin {:.2000}",
            self.text()
        );
        self
    }

    /// Asserts that the reply is a problem document with this status, and that its `detail`
    /// contains `cause`.
    #[track_caller]
    pub fn refuses(self, status: u16, cause: &str) -> Self {
        let reply = self.is(status);
        assert_eq!(reply.header("content-type"), "application/problem+json");
        assert!(
            reply["status"] == status && reply["title"].is_string() && reply["code"].is_string(),
            "{}",
            reply.json
        );
        assert!(
            reply["detail"].as_str().unwrap().contains(cause),
            "expected {cause:?} in {}",
            reply.json
        );
        reply
    }

    /// Asserts that the reply's `warnings` contain the text `part`.
    #[track_caller]
    pub fn warns(self, part: &str) -> Self {
        assert!(
            self["warnings"].to_string().contains(part),
            "expected a warning with {part:?} in {:.600}",
            self.text()
        );
        self
    }

    /// A header's value. Panics if the header is missing.
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("no {name} header"))
            .to_str()
            .unwrap()
    }

    /// The `items` of one page of a list. Panics if the body has none.
    #[track_caller]
    pub fn items(&self) -> &[Value] {
        self["items"]
            .as_array()
            .unwrap_or_else(|| panic!("no list: {:.600}", self.text()))
    }

    /// The request's read units, write units and DynamoDB calls, from the `x-capacity` header.
    pub fn cost(&self) -> [f64; 3] {
        let parts = self
            .header("x-capacity")
            .split(", ")
            .map(|part| part.split_once('=').unwrap().1.parse().unwrap());
        Vec::from_iter(parts).try_into().unwrap()
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.json[name]
    }
}

/// Whether `whole` equals `part`, ignoring object properties that `part` does not have, at any
/// depth. Arrays must have the same length.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(part)) => {
            part.iter().all(|(name, part)| contains(&whole[name], part))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole
                    .iter()
                    .zip(part)
                    .all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
