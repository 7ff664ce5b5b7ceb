//! Error replies, as RFC 9457 problems. Each error gets its status here and nowhere else.

use axum::{
    Extension, Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use formats::BodyError;
use serde::Serialize;
use series::InputError;
use store::Error;
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// How many `errors` a reply lists. Its `detail` or `rejected` counts them all.
pub const MAX_ERRORS: usize = 100;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Problem {
    status: u16,
    title: &'static str,
    /// Stable, for programs.
    code: &'static str,
    /// The cause and the way out.
    detail: String,
    /// The first 100 faults of the input.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
    #[serde(skip)]
    wait: Option<i64>,
}

/// On a reply that refuses a request, whatever its status and shape: why.
#[derive(Clone)]
pub struct RefusalReason(pub(crate) String);

/// One fault of the input.
#[derive(ToSchema)]
pub struct ErrorEntry {
    /// From 1.
    pub line: Option<usize>,
    /// From 0, in an array.
    pub index: Option<usize>,
    pub field: Option<String>,
    /// Stable, for programs: `past_retention`, `too_early`, `too_far_ahead`, `unknown_thing`, `disabled`,
    /// `being_deleted`, `too_large`, or `invalid` for any other fault.
    pub code: String,
    pub detail: String,
}

impl Problem {
    /// The code of the one 503 that waiting does not cure.
    pub const STORE_DAMAGED: &str = "store_damaged";

    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            status: status.as_u16(),
            title,
            code,
            detail: detail.to_string(),
            errors: Vec::new(),
            wait: None,
        }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// The seconds to wait before trying again, where that can help.
    pub fn retry_after(&self) -> HeaderValue {
        self.wait.unwrap_or(2).into()
    }

    /// For a reply of another shape that stands for this problem. `None` if the request was not to blame.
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
            Error::Malformed(flaw) => Self {
                errors: vec![flaw],
                ..problem
            },
            Error::Invalid(flaws) => Self {
                errors: flaws.into_iter().take(MAX_ERRORS).collect(),
                ..problem
            },
            Error::RateLimited { wait, .. } => Self {
                wait: Some((wait.as_secs_f64().ceil() as i64).max(1)),
                ..problem
            },
            _ => problem,
        }
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Malformed(flaw) => Error::Malformed(flaw).into(),
            BodyError::Unclear(flaw) => Error::Invalid(vec![flaw]).into(),
            BodyError::TooLarge(detail) => Error::TooLarge(detail).into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status();
        let wait = self.retry_after();
        let cause = self.refusal_reason();
        let is_lasting = self.code == Self::STORE_DAMAGED;
        let mut response = (
            status,
            cause,
            [(header::CONTENT_TYPE, "application/problem+json")],
            Json(self),
        )
            .into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE if !is_lasting => {
                Some((header::RETRY_AFTER, wait))
            }
            _ => None,
        };
        response.headers_mut().extend(extra);
        response
    }
}
