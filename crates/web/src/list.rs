//! List replies that stay within Lambda's size limit.

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Paging, Problem, Result};

/// Lambda returns at most 6 MB, with the body either escaped as a JSON string or in base64.
const MOST_ESCAPED_BYTES: usize = 4 << 20;

/// One page of a list.
#[derive(Serialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page. Only null means the end.
    #[schema(required)]
    pub next: Option<String>,
    /// What the reply skipped or changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Ndjson,
}

impl Format {
    /// The first type in `Accept` that is one of ours, or else JSON, unless it asks for CSV alone.
    pub fn accepted(headers: &HeaderMap) -> Result<Self> {
        let accept = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let known = |entry: &str| match entry.split(';').next()?.trim() {
            "application/json" => Some(Self::Json),
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => Some(Self::Ndjson),
            _ => None,
        };
        if accept == "text/csv" {
            let detail = "ask for `application/json` or `application/x-ndjson`";
            return Err(Problem::new(StatusCode::NOT_ACCEPTABLE, "not_acceptable", detail));
        }
        Ok(accept.split(',').find_map(known).unwrap_or(Self::Json))
    }
}

/// Writes a [`List`], or its items as lines, as they come.
pub struct ListWriter {
    format: Format,
    body: Vec<u8>,
    escaped_bytes: usize,
    /// The size of buckets that the server chose.
    pub every: Option<series::Period>,
}

impl ListWriter {
    pub fn new(format: Format) -> Self {
        let body = if format == Format::Json { br#"{"items":["#.to_vec() } else { Vec::new() };
        Self { format, body, escaped_bytes: 0, every: None }
    }

    /// Adds the item, unless the reply is full.
    pub fn push(&mut self, item: &impl Serialize) -> bool {
        let start = self.body.len();
        if self.format == Format::Json && self.escaped_bytes > 0 {
            self.body.push(b',');
        }
        let written = serde_json::to_writer(&mut self.body, item).is_ok();
        if self.format == Format::Ndjson {
            self.body.push(b'\n');
        }
        let added = &self.body[start..];
        let size = added.len() + added.iter().filter(|byte| matches!(byte, b'"' | b'\\' | b'\n')).count();
        let fits = written && self.escaped_bytes + size <= MOST_ESCAPED_BYTES;
        if fits {
            self.escaped_bytes += size;
        } else {
            self.body.truncate(start);
        }
        fits
    }

    /// `next` is the position where the next page starts.
    pub fn finish(mut self, paging: &Paging, next: Option<&impl Serialize>, warnings: &[String]) -> Response {
        let cursor = next.map(|position| paging.cursor(position));
        let mut headers = HeaderMap::new();
        headers.extend(cursor.as_ref().and_then(|cursor| Some((header::LINK, paging.link(cursor).parse().ok()?))));
        let warnings = (!warnings.is_empty()).then(|| serde_json::json!(warnings).to_string());
        let media_type = match self.format {
            Format::Json => {
                let warnings = warnings.map(|list| format!(r#","warnings":{list}"#)).unwrap_or_default();
                let every = self.every.map(|every| format!(r#","every":"{every}""#)).unwrap_or_default();
                self.body.extend(format!(r#"],"next":{}{every}{warnings}}}"#, serde_json::json!(cursor)).bytes());
                "application/json"
            }
            Format::Ndjson => {
                if let Some(value) = warnings.and_then(|list| ascii(&list).parse().ok()) {
                    headers.insert("x-warnings", value);
                }
                if let Some(value) = self.every.and_then(|every| every.to_string().parse().ok()) {
                    headers.insert("x-every", value);
                }
                "application/x-ndjson"
            }
        };
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        (headers, self.body).into_response()
    }
}

/// The same JSON in printable ASCII, for a header.
fn ascii(json: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(unit).collect()
}
