//! Translates between API Gateway's payload format 2.0 and a router.
//!
//! `lambda_http` is not used for this. It parses the decoded path as a URL again, so that `pump#2` names `pump`. It
//! also panics on a query that is no valid URI, and keeps only the first value of a repeated reply header.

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

/// What a URI cannot have in its query. The query arrives encoded, so `%` stays.
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');
/// What a URI cannot have in one segment of its path. The path arrives decoded, so `%` stands for itself.
const SEGMENT: &AsciiSet = &QUERY
    .add(b'%')
    .add(b'/')
    .add(b'?')
    .add(b'\\')
    .add(b'`')
    .add(b'{')
    .add(b'}');

/// A request, as the gateway hands it to a function.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Such as `ANY /v1/domains/{domain}`, or `$default`.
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

/// A reply, as the gateway takes it from a function.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    status_code: u16,
    headers: BTreeMap<String, String>,
    body: String,
    is_base64_encoded: bool,
}

/// Answers one event. Every HTTP function's Lambda runs this.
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
    Reply::of(response).await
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
            uri.extend(utf8_percent_encode(query, QUERY));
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
            if let Some(damaged) = BodyDamage::find(&body) {
                request = request.extension(damaged);
            }
            body.into_bytes()
        };
        request
            .body(bytes.into())
            .map_err(|error| malformed(&error))
    }

    /// The decoded segments of the path.
    ///
    /// `rawPath` cannot show that a `/` was sent as `%2F`, and it ends before a `?` that was sent as `%3F`. The matched
    /// route with its parameters can, so that is used where it agrees with `rawPath`.
    fn segments(&self) -> Vec<&str> {
        let agrees = |segments: &Vec<&str>| {
            let path = segments.join("/");
            path.strip_prefix(&self.raw_path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('?'))
        };
        self.segments_of_route()
            .filter(agrees)
            .unwrap_or_else(|| self.raw_path.split('/').collect())
    }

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
    utf8_percent_encode(segment, SEGMENT).to_string()
}

fn malformed(cause: &dyn std::fmt::Display) -> Problem {
    store::Error::Malformed(InputError::new(format!(
        "this is not a valid HTTP request: {cause}"
    )))
    .into()
}

impl Reply {
    async fn of(response: Response) -> Result<Self, Error> {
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

fn is_text(headers: &HeaderMap) -> bool {
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or("text/plain");
    let is_json = media_type.starts_with("application/json") || media_type.ends_with("+json");
    let is_textual = is_json || media_type.starts_with("text/") || media_type.ends_with("+xml");
    is_textual && !headers.contains_key(header::CONTENT_ENCODING)
}

/// The format has one value for each header. Only `Set-Cookie` cannot be joined, and no reply has that.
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
