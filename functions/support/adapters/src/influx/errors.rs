//! Error replies in the format of each InfluxDB version. The status tells a client whether to
//! resend its batch or drop it.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use series::{InputError, InputLocation};
use web::{MAX_ERRORS, Problem};

/// The major version of the InfluxDB API that a request uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
    Three,
}

impl Version {
    /// The reply to a request that failed as a whole.
    pub fn error_response(self, problem: &Problem) -> Response {
        let (status, text) = match problem.status() {
            // Telegraf's output for InfluxDB 1 drops a batch on a 4xx status. Every client keeps
            // the batch on a 503.
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                (StatusCode::SERVICE_UNAVAILABLE, problem.detail().to_owned())
            }
            StatusCode::UNPROCESSABLE_ENTITY => {
                (StatusCode::BAD_REQUEST, problem.detail().to_owned())
            }
            status @ StatusCode::UNAUTHORIZED => (
                status,
                "authorization failed: send a valid Thingstead key as the token or the password"
                    .to_owned(),
            ),
            status @ StatusCode::NOT_FOUND => {
                (status, format!("database not found: {}", problem.detail()))
            }
            status => (status, problem.detail().to_owned()),
        };
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE)
            .then(|| [(header::RETRY_AFTER, problem.retry_after())]);
        (
            status,
            retry_after,
            problem.refusal_reason(),
            Json(self.body(status, text)),
        )
            .into_response()
    }

    fn body(self, status: StatusCode, text: String) -> Value {
        let code = match status.as_u16() {
            401 => "unauthorized",
            403 => "forbidden",
            404 => "not found",
            413 => "request too large",
            400..500 => "invalid",
            503 => "unavailable",
            _ => "internal error",
        };
        if self == Self::Two {
            json!({"code": code, "message": text})
        } else {
            json!({"error": text})
        }
    }

    /// The reply to a write with invalid lines, on which clients drop the batch.
    ///
    /// `stored` is the number of readings that were stored, or `None` for an all-or-nothing write.
    pub fn line_errors_response(
        self,
        body: &[u8],
        errors: &[InputError],
        stored: Option<usize>,
    ) -> Response {
        let bad_lines = bad_lines(body, errors);
        let reply = if self == Self::Three {
            let mut data = bad_lines.map(|line| {
                json!({
                    "original_line": line.excerpt(20),
                    "line_number": line.number,
                    "error_message": line.error.detail,
                })
            });
            match stored {
                Some(_) => {
                    json!({"error": "partial write of line protocol occurred", "data": Vec::from_iter(data)})
                }
                None => {
                    json!({"error": "parsing failed for write_lp endpoint", "data": data.next()})
                }
            }
        } else {
            let causes = bad_lines
                .take(10)
                .map(|line| format!("unable to parse '{}': {}", line.excerpt(200), line.error));
            let causes = Vec::from_iter(causes).join("\n");
            let prefix = if stored > Some(0) {
                "partial write: "
            } else {
                ""
            };
            let text = format!("{prefix}{causes} dropped={}", errors.len());
            self.body(StatusCode::BAD_REQUEST, text)
        };
        (StatusCode::BAD_REQUEST, Json(reply)).into_response()
    }
}

/// An error, with the line of the body that caused it.
struct BadLine<'a> {
    error: &'a InputError,
    /// Counted from 1, or 0 if the error names no line.
    number: usize,
    text: &'a [u8],
}

impl BadLine<'_> {
    fn excerpt(&self, max_bytes: usize) -> String {
        String::from_utf8_lossy(&self.text[..self.text.len().min(max_bytes)]).into_owned()
    }
}

/// Finds the lines of the first [`MAX_ERRORS`] errors in one pass. `errors` must be in line order.
fn bad_lines<'a>(body: &'a [u8], errors: &'a [InputError]) -> impl Iterator<Item = BadLine<'a>> {
    let mut lines = body.split(|byte| *byte == b'\n');
    let mut lines_read = 0;
    errors.iter().take(MAX_ERRORS).map(move |error| {
        let number = match error.location {
            Some(InputLocation::Line(number)) => number,
            _ => 0,
        };
        let text = number
            .checked_sub(lines_read + 1)
            .and_then(|skipped| lines.nth(skipped))
            .unwrap_or_default();
        lines_read = lines_read.max(number);
        BadLine {
            error,
            number,
            text,
        }
    })
}
