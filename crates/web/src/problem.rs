//! Error replies in the format of RFC 9457 (problem details), and the HTTP status of each
//! [`Error`].

use axum::{
    Extension, Json,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use formats::BodyError;
use serde::Serialize;
use series::InputError;
use store::Error;
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// The maximum number of `errors` that a reply lists. Its `detail` or `rejected` gives the full
/// count.
pub const MAX_ERRORS: usize = 100;

/// An error reply, in the format of RFC 9457.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Problem {
    status: u16,
    title: &'static str,
    /// A stable identifier of the error, for programs to match on.
    code: &'static str,
    /// What went wrong, and how to fix it.
    detail: String,
    /// The first 100 errors in the input.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
    #[serde(skip)]
    retry_after_seconds: Option<i64>,
}

/// A response extension that says why the request was refused. The middleware needs it because
/// foreign protocols report refusals with their own statuses and bodies.
#[derive(Clone)]
pub struct RefusalReason(pub(crate) String);

/// One error in the input.
#[derive(ToSchema)]
pub struct ErrorEntry {
    /// The line number, counted from 1.
    pub line: Option<usize>,
    /// The position in an array, counted from 0.
    pub index: Option<usize>,
    /// The property, parameter or field that has the error.
    pub field: Option<String>,
    /// A stable identifier of the error: `past_retention`, `too_early`, `too_far_ahead`,
    /// `unknown_thing`, `disabled`, `being_deleted`, `too_large`, or `invalid` for any other error.
    pub code: String,
    pub detail: String,
}

impl Problem {
    /// The code of the only 503 reply for which a retry does not help.
    pub const STORE_DAMAGED: &str = "store_damaged";

    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            status: status.as_u16(),
            title,
            code,
            detail: detail.to_string(),
            errors: Vec::new(),
            retry_after_seconds: None,
        }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// The value for a `Retry-After` header, in seconds.
    pub fn retry_after(&self) -> HeaderValue {
        self.retry_after_seconds.unwrap_or(2).into()
    }

    /// The extension to add to any response that reports this problem, in any format. Returns
    /// `None` unless the problem is a client error.
    pub fn refusal_reason(&self) -> Option<Extension<RefusalReason>> {
        self.status()
            .is_client_error()
            .then(|| Extension(RefusalReason(self.detail.clone())))
    }

    pub fn unsupported_media_type(detail: impl ToString) -> Self {
        Self::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "unsupported_media_type",
            detail,
        )
    }

    pub(crate) fn internal() -> Self {
        let detail = "the server failed; its log has the cause, under this reply's `X-Request-Id`";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Error::Forbidden { code, .. } => (StatusCode::FORBIDDEN, *code),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::Conflict { code, .. } => (StatusCode::CONFLICT, *code),
            Error::PreconditionFailed => (StatusCode::PRECONDITION_FAILED, "stale"),
            Error::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
            Error::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
            Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Error::QueryTooLarge(_) => (StatusCode::UNPROCESSABLE_ENTITY, "too_much"),
            Error::RateLimited { .. } => (StatusCode::TOO_MANY_REQUESTS, "too_fast"),
            Error::Unavailable(_) if error.is_store_damage() => {
                (StatusCode::SERVICE_UNAVAILABLE, Self::STORE_DAMAGED)
            }
            Error::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Error::Storage(cause) => {
                // SDK errors can name tables and accounts, so the cause goes only to the log.
                tracing::error!(cause, "storage failed");
                return Self::internal();
            }
        };
        let problem = Self::new(status, code, &error);
        match error {
            Error::Malformed(input_error) => Self {
                errors: vec![input_error],
                ..problem
            },
            Error::Invalid(input_errors) => Self {
                errors: input_errors.into_iter().take(MAX_ERRORS).collect(),
                ..problem
            },
            Error::RateLimited { wait, .. } => Self {
                retry_after_seconds: Some((wait.as_secs_f64().ceil() as i64).max(1)),
                ..problem
            },
            _ => problem,
        }
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Malformed(input_error) => Error::Malformed(input_error).into(),
            BodyError::Unclear(input_error) => Error::Invalid(vec![input_error]).into(),
            BodyError::TooLarge(detail) => Error::TooLarge(detail).into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let mut headers = HeaderMap::new();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        match status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
                if self.code != Self::STORE_DAMAGED =>
            {
                headers.insert(header::RETRY_AFTER, self.retry_after());
            }
            _ => {}
        }
        (status, self.refusal_reason(), headers, Json(self)).into_response()
    }
}
