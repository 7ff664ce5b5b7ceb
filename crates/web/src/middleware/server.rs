//! What a whole server has once: CORS, compression, and the replies of last resort.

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

/// The origins whose pages may call the API: none, `*`, or a list with commas.
#[derive(Debug, Clone, Default)]
pub struct Cors(Vec<HeaderValue>);

impl FromStr for Cors {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let origin = |text: &str| {
            let host = text.split_once("://").map(|(_, host)| host);
            let is_origin = text == "*"
                || host.is_some_and(|host| !host.is_empty() && !host.contains(['/', '*', ' ']));
            let value = text.to_ascii_lowercase().parse().ok().filter(|_| is_origin);
            value.ok_or_else(|| {
                format!(
                    "{} is not an origin such as https://app.example.com, or *",
                    quote(text)
                )
            })
        };
        let origins = list
            .split(',')
            .map(|text| text.trim().trim_end_matches('/'))
            .filter(|text| !text.is_empty());
        origins.map(origin).collect::<Result<_, _>>().map(Self)
    }
}

impl Cors {
    fn layer(&self) -> CorsLayer {
        let any = self.0.iter().any(|origin| origin == "*");
        let exposed = [
            "etag",
            "link",
            "retry-after",
            "x-capacity",
            "x-every",
            "x-request-id",
            "x-warnings",
        ];
        CorsLayer::new()
            .allow_origin(if any {
                AllowOrigin::any()
            } else {
                AllowOrigin::list(self.0.clone())
            })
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
            .expose_headers(exposed.map(HeaderName::from_static))
            .max_age(std::time::Duration::from_secs(3_600))
    }
}

/// Wraps one [`crate::function`], or several that were merged.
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
