//! Converts API Gateway's events (payload format 2.0) to HTTP requests, and HTTP responses back.
//!
//! The `lambda_http` crate is not used, for three reasons. It parses the decoded path as a URL
//! again, so that `pump#2` becomes `pump`. It panics on a query that is not valid in a URI. And it
//! keeps only the first value of a repeated response header.

use std::collections::BTreeMap;

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{HeaderMap, Request, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use lambda_runtime::{Error, LambdaEvent};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use series::InputError;
use tower::ServiceExt;

use crate::{Problem, Result, body::BodyDamage, middleware::request::RequestId};

/// The characters to percent-encode in a query. The query arrives encoded, so `%` is left alone.
const ESCAPED_IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');
/// The characters to percent-encode in a path segment. The path arrives decoded, so `%` is encoded
/// too.
const ESCAPED_IN_SEGMENT: &AsciiSet = &ESCAPED_IN_QUERY
    .add(b'%')
    .add(b'/')
    .add(b'?')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

/// A request in the form in which API Gateway passes it to a function.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// The matched route, such as `ANY /v1/domains/{domain}` or `$default`.
    route_key: Option<String>,
    /// Despite its name, this is percent-decoded.
    raw_path: String,
    raw_query_string: Option<String>,
    path_parameters: Option<BTreeMap<String, String>>,
    headers: Option<BTreeMap<String, String>>,
    request_context: RequestContext,
    body: Option<String>,
    #[serde(default)]
    is_base64_encoded: bool,
}

#[derive(Deserialize)]
struct RequestContext {
    http: HttpContext,
}

#[derive(Deserialize)]
struct HttpContext {
    method: String,
}

/// A response in the form that API Gateway expects from a function.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    status_code: u16,
    headers: BTreeMap<String, String>,
    body: String,
    is_base64_encoded: bool,
}

/// Answers one event with the router. This is the Lambda handler of every HTTP function.
pub async fn handle(router: &Router, event: LambdaEvent<Event>) -> Result<Reply, Error> {
    let response = match event.payload.into_request() {
        Ok(mut request) => {
            request
                .extensions_mut()
                .insert(RequestId(event.context.request_id));
            router.clone().oneshot(request).await?
        }
        Err(problem) => problem.into_response(),
    };
    Reply::from_response(response).await
}

impl Event {
    fn into_request(self) -> Result<Request<Body>> {
        let mut uri = Vec::from_iter(self.segments().into_iter().map(encode_segment)).join("/");
        if let Some(query) = self
            .raw_query_string
            .as_deref()
            .filter(|query| !query.is_empty())
        {
            uri.push('?');
            uri.extend(utf8_percent_encode(query, ESCAPED_IN_QUERY));
        }
        let mut request = Request::builder()
            .method(self.request_context.http.method.as_str())
            .uri(uri);
        for (name, value) in self.headers.unwrap_or_default() {
            request = request.header(name, value);
        }
        let body = self.body.unwrap_or_default();
        let bytes = if self.is_base64_encoded {
            STANDARD.decode(body).map_err(|error| malformed(&error))?
        } else {
            if let Some(damage) = BodyDamage::find(&body) {
                request = request.extension(damage);
            }
            body.into_bytes()
        };
        request
            .body(bytes.into())
            .map_err(|error| malformed(&error))
    }

    /// The decoded segments of the path.
    ///
    /// `rawPath` loses information: a `%2F` becomes a separator, and the path is cut off at a
    /// `%3F`. The matched route and its parameters keep both characters, so they are used whenever
    /// they agree with `rawPath`.
    fn segments(&self) -> Vec<&str> {
        let matches_raw_path = |segments: &Vec<&str>| {
            let path = segments.join("/");
            path.strip_prefix(&self.raw_path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('?'))
        };
        self.segments_of_route()
            .filter(matches_raw_path)
            .unwrap_or_else(|| self.raw_path.split('/').collect())
    }

    /// The segments of the matched route, with each `{parameter}` replaced by its value.
    fn segments_of_route(&self) -> Option<Vec<&str>> {
        let (_, pattern) = self.route_key.as_ref()?.split_once(' ')?;
        let parameters = self.path_parameters.as_ref()?;
        let segments = pattern
            .split('/')
            .map(|segment| match segment.strip_prefix('{') {
                Some(name) => parameters
                    .get(name.trim_end_matches('}'))
                    .map(String::as_str),
                None => Some(segment),
            });
        segments.collect()
    }
}

fn encode_segment(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED_IN_SEGMENT).to_string()
}

fn malformed(cause: &dyn std::fmt::Display) -> Problem {
    store::Error::Malformed(InputError::new(format!(
        "this is not a valid HTTP request: {cause}"
    )))
    .into()
}

impl Reply {
    async fn from_response(response: Response) -> Result<Self, Error> {
        let (parts, body) = response.into_parts();
        let bytes: Bytes = to_bytes(body, usize::MAX).await?;
        let text = std::str::from_utf8(&bytes)
            .ok()
            .filter(|_| is_text(&parts.headers));
        Ok(Self {
            status_code: parts.status.as_u16(),
            headers: join_repeated(&parts.headers),
            body: text.map_or_else(|| STANDARD.encode(&bytes), str::to_owned),
            is_base64_encoded: text.is_none(),
        })
    }
}

/// Whether the response can go to the gateway as text, instead of in base64.
fn is_text(headers: &HeaderMap) -> bool {
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or("text/plain");
    let is_json = media_type.starts_with("application/json") || media_type.ends_with("+json");
    let is_textual = is_json || media_type.starts_with("text/") || media_type.ends_with("+xml");
    is_textual && !headers.contains_key(header::CONTENT_ENCODING)
}

/// Joins repeated headers with commas, because the payload format has one value for each header.
/// That would be wrong only for `Set-Cookie`, which no response has.
fn join_repeated(headers: &HeaderMap) -> BTreeMap<String, String> {
    let mut joined = BTreeMap::<String, String>::new();
    for (name, value) in headers {
        let list = joined.entry(name.as_str().to_owned()).or_default();
        if !list.is_empty() {
            list.push_str(", ");
        }
        list.push_str(&String::from_utf8_lossy(value.as_bytes()));
    }
    joined
}
