//! The middleware that wraps a whole server: CORS, compression, and the replies to unknown paths
//! and to panics.

use std::str::FromStr;

use axum::{
    Router,
    http::{HeaderName, HeaderValue, Method, StatusCode, header},
    response::IntoResponse,
};
use series::quote;
use tower_http::{
    CompressionLevel,
    catch_panic::CatchPanicLayer,
    compression::{CompressionLayer, predicate::SizeAbove},
    cors::{AllowOrigin, CorsLayer},
};

use crate::Problem;

/// The origins whose web pages may call the API. It is parsed from `*` or from a comma-separated
/// list, which may be empty.
#[derive(Debug, Clone, Default)]
pub struct Cors(Vec<HeaderValue>);

impl FromStr for Cors {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        list.split(',')
            .map(|text| text.trim().trim_end_matches('/'))
            .filter(|text| !text.is_empty())
            .map(parse_origin)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn parse_origin(text: &str) -> Result<HeaderValue, String> {
    let has_valid_host = text
        .split_once("://")
        .is_some_and(|(_, host)| !host.is_empty() && !host.contains(['/', '*', ' ']));
    match text.to_ascii_lowercase().parse() {
        Ok(origin) if text == "*" || has_valid_host => Ok(origin),
        _ => Err(format!(
            "{} is not an origin such as https://app.example.com, or *",
            quote(text)
        )),
    }
}

impl Cors {
    fn layer(&self) -> CorsLayer {
        let origins = if self.0.iter().any(|origin| origin == "*") {
            AllowOrigin::any()
        } else {
            AllowOrigin::list(self.0.clone())
        };
        let exposed_headers = [
            "etag",
            "link",
            "retry-after",
            "x-capacity",
            "x-every",
            "x-request-id",
            "x-warnings",
        ];
        CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([
                Method::GET,
                Method::POST,
                Method::PUT,
                Method::PATCH,
                Method::DELETE,
            ])
            .allow_headers([
                header::AUTHORIZATION,
                header::CONTENT_TYPE,
                header::CONTENT_ENCODING,
                header::IF_MATCH,
            ])
            .expose_headers(exposed_headers.map(HeaderName::from_static))
            .max_age(std::time::Duration::from_secs(3_600))
    }
}

/// Wraps the router that [`crate::with_request_middleware`] made for one function, or several such
/// routers merged.
pub fn with_server_middleware(functions: Router, cors: &Cors) -> Router {
    let no_route = || async {
        Problem::new(
            StatusCode::NOT_FOUND,
            "no_route",
            "no such path; /openapi.json lists them all",
        )
    };
    let router = functions
        .fallback(no_route)
        .layer(CatchPanicLayer::custom(|_| {
            Problem::internal().into_response()
        }))
        .layer(
            CompressionLayer::new()
                .quality(CompressionLevel::Precise(2))
                .compress_when(SizeAbove::new(1_024)),
        );
    if cors.0.is_empty() {
        router
    } else {
        router.layer(cors.layer())
    }
}
