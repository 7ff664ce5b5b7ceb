//! Parses request bodies as leniently as ThingsBoard does, and reports invalid ones with its
//! status.

use axum::http::StatusCode;
use serde_json::value::{RawValue, to_raw_value};
use store::Error;
use web::{Body, Problem, Result};

const MAX_LENIENT_BYTES: usize = 1 << 20;
/// Limits nesting, because the JSON5 parser has no recursion limit of its own.
const MAX_LENIENT_BRACKETS: usize = 256;

/// Parses JSON, or else JSON5, because ThingsBoard's own examples have bare keys and single quotes.
pub fn lenient_json(body: &Body) -> Result<Box<RawValue>> {
    let text = body.text()?;
    serde_json::from_str(&text).or_else(|strict_error| {
        parse_json5(&text).ok_or_else(|| {
            Error::Malformed(formats::json::syntax_error(&text, &strict_error)).into()
        })
    })
}

fn parse_json5(text: &str) -> Option<Box<RawValue>> {
    if text.len() > MAX_LENIENT_BYTES || text.matches(['{', '[']).count() > MAX_LENIENT_BRACKETS {
        return None;
    }
    let parse = |text: &str| json5::from_str::<serde_json::Value>(text).ok();
    // The parser would silently turn NaN and Infinity into null. Misspelling them makes this trial
    // parse fail, unless they occur only inside strings or keys.
    parse(&text.replace("NaN", "nan").replace("Infinity", "inf"))?;
    to_raw_value(&parse(text)?).ok()
}

/// Turns a 422 into a 400, which is ThingsBoard's status for every invalid body.
pub fn as_bad_request(problem: Problem) -> Problem {
    match problem.status() {
        StatusCode::UNPROCESSABLE_ENTITY => {
            Problem::new(StatusCode::BAD_REQUEST, "invalid", problem.detail())
        }
        _ => problem,
    }
}
