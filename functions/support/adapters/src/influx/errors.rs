//! Refusals in the shape of each version, with the status that makes its clients do the right thing.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use series::{InputError, InputLocation};
use web::{MAX_ERRORS, Problem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One,
    Two,
    Three,
}

impl Version {
    pub fn error_response(self, problem: &Problem) -> Response {
        let (status, text) = match problem.status() {
            // Telegraf's first output drops a batch on a 4xx, and every client keeps it on 503.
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
        let wait = (status == StatusCode::SERVICE_UNAVAILABLE)
            .then(|| [(header::RETRY_AFTER, problem.retry_after())]);
        (
            status,
            wait,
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

    /// `stored` is `None` if one bad line was to stop them all. Clients drop the batch on this reply.
    pub fn line_errors_response(
        self,
        body: &[u8],
        flaws: &[InputError],
        stored: Option<usize>,
    ) -> Response {
        let mut lines = body.split(|byte| *byte == b'\n');
        let mut passed = 0;
        // The flaws are in the order of the body.
        let described = flaws.iter().take(MAX_ERRORS).map(|flaw| {
            let number = if let Some(InputLocation::Line(number)) = flaw.location {
                number
            } else {
                0
            };
            let line = number
                .checked_sub(passed + 1)
                .and_then(|skipped| lines.nth(skipped))
                .unwrap_or_default();
            passed = passed.max(number);
            (flaw, number, line)
        });
        let start = |line: &[u8], most: usize| {
            String::from_utf8_lossy(&line[..line.len().min(most)]).into_owned()
        };
        let reply = if self == Self::Three {
            let mut data = described.map(|(flaw, number, line)| {
                json!({"original_line": start(line, 20), "line_number": number, "error_message": flaw.detail})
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
            let causes = described
                .take(10)
                .map(|(flaw, _, line)| format!("unable to parse '{}': {flaw}", start(line, 200)));
            let partial = if stored > Some(0) {
                "partial write: "
            } else {
                ""
            };
            let text = format!(
                "{partial}{} dropped={}",
                Vec::from_iter(causes).join("\n"),
                flaws.len()
            );
            self.body(StatusCode::BAD_REQUEST, text)
        };
        (StatusCode::BAD_REQUEST, Json(reply)).into_response()
    }
}
