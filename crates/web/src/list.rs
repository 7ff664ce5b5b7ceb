//! List replies that stay within Lambda's size limit.

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use formats::table::write::CsvWriter;
use serde::{Deserialize, Serialize};
use store::Error;
use utoipa::ToSchema;

use crate::{Pagination, Result};

/// Lambda returns at most 6 MB, with the body either escaped as a JSON string or in base64.
const MAX_ESCAPED_BYTES: usize = 4 << 20;
/// A row of 400 KB can take up to 5.6 MB as JSON, where its numbers are short to store and long to print. A page
/// that could not hold it would be empty, and lead to itself.
const MAX_SINGLE_ITEM_BYTES: usize = 5_800_000;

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
    Csv,
}

impl Format {
    /// The first type in `Accept` that is one of ours, or else JSON.
    pub fn from_accept_header(headers: &HeaderMap) -> Self {
        let accept = headers
            .get(header::ACCEPT)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let known = |entry: &str| match entry.split(';').next()?.trim() {
            "application/json" => Some(Self::Json),
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => {
                Some(Self::Ndjson)
            }
            "text/csv" => Some(Self::Csv),
            _ => None,
        };
        accept.split(',').find_map(known).unwrap_or(Self::Json)
    }
}

/// Writes a [`List`], or its items as lines, as they come.
pub struct ListWriter {
    pub format: Format,
    /// For CSV it is NDJSON until the end, when all columns are known.
    body: Vec<u8>,
    escaped_bytes: usize,
    sheet: CsvWriter,
    rows: usize,
    /// Whether an item was declined for lack of room.
    pub is_full: bool,
    /// The size of buckets that the server chose.
    pub every: Option<series::Period>,
}

impl ListWriter {
    pub fn new(format: Format) -> Self {
        let body = if format == Format::Json {
            br#"{"items":["#.to_vec()
        } else {
            Vec::new()
        };
        Self {
            format,
            body,
            escaped_bytes: 0,
            sheet: CsvWriter::default(),
            rows: 0,
            is_full: false,
            every: None,
        }
    }

    /// Columns that CSV starts with, whether or not an item has them.
    #[must_use]
    pub fn with_columns<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.sheet.add_columns(names);
        self
    }

    /// Adds the item, unless the reply is full.
    pub fn push(&mut self, item: &impl Serialize) -> bool {
        self.push_all([item])
    }

    /// Adds all the items, or none if they would overfill the reply.
    pub fn push_all(&mut self, items: impl IntoIterator<Item = impl Serialize>) -> bool {
        let start = self.body.len();
        let width = self.sheet.width();
        let mut rows = self.rows;
        let mut written = true;
        for item in items {
            self.body
                .extend((self.format == Format::Json && rows > 0).then_some(b','));
            let line = self.body.len();
            written &= serde_json::to_writer(&mut self.body, &item).is_ok();
            written &= self.format != Format::Csv
                || self
                    .sheet
                    .add(&String::from_utf8_lossy(&self.body[line..]))
                    .is_ok();
            self.body
                .extend((self.format != Format::Json).then_some(b'\n'));
            rows += 1;
        }
        // CSV doubles its quotes, and has a comma for each empty cell.
        let (escape, commas) = if self.format == Format::Csv {
            (3, rows * self.sheet.width())
        } else {
            (1, 0)
        };
        let added = &self.body[start..];
        let size = added.len()
            + escape
                * added
                    .iter()
                    .filter(|byte| matches!(byte, b'"' | b'\\' | b'\n'))
                    .count();
        let max_bytes = if rows == 1 {
            MAX_SINGLE_ITEM_BYTES
        } else {
            MAX_ESCAPED_BYTES
        };
        let fits = written && (self.escaped_bytes + size + commas <= max_bytes);
        if fits {
            (self.escaped_bytes, self.rows) = (self.escaped_bytes + size, rows);
        } else {
            self.body.truncate(start);
            self.sheet.truncate(width);
            self.is_full = true;
        }
        fits
    }

    fn csv(&self) -> Vec<u8> {
        let mut csv = Vec::new();
        self.sheet.write_header(&mut csv);
        // Each line has parsed once already.
        String::from_utf8_lossy(&self.body)
            .lines()
            .for_each(|line| _ = self.sheet.write_row(line, &mut csv));
        csv
    }

    /// As [`Self::finish`], but refuses a file that would look whole and is not.
    pub fn finish_or_refuse(
        self,
        pagination: &Pagination,
        next: Option<&impl Serialize>,
        warnings: &[String],
    ) -> Result<Response> {
        if next.is_some() && pagination.wants_all(self.format) {
            let detail = "the rows do not fit one reply; ask for fewer, give a `limit` and follow the `Link` header, \
                          or use `thingstead export`";
            return Err(Error::QueryTooLarge(detail.into()).into());
        }
        Ok(self.finish(pagination, next, warnings))
    }

    /// `next` is the position where the next page starts.
    pub fn finish(
        mut self,
        pagination: &Pagination,
        next: Option<&impl Serialize>,
        warnings: &[String],
    ) -> Response {
        let cursor = next.map(|position| pagination.encode_cursor(position));
        let mut headers = HeaderMap::new();
        headers.extend(
            cursor
                .as_ref()
                .and_then(|cursor| Some((header::LINK, pagination.link(cursor).parse().ok()?))),
        );
        let warnings = (!warnings.is_empty()).then(|| serde_json::json!(warnings).to_string());
        let media_type = match self.format {
            Format::Json => {
                let warnings = warnings
                    .map(|list| format!(r#","warnings":{list}"#))
                    .unwrap_or_default();
                let every = self
                    .every
                    .map(|every| format!(r#","every":"{every}""#))
                    .unwrap_or_default();
                self.body.extend(
                    format!(
                        r#"],"next":{}{every}{warnings}}}"#,
                        serde_json::json!(cursor)
                    )
                    .bytes(),
                );
                "application/json"
            }
            Format::Ndjson | Format::Csv => {
                if let Some(value) = warnings.and_then(|list| ascii(&list).parse().ok()) {
                    headers.insert("x-warnings", value);
                }
                if let Some(value) = self.every.and_then(|every| every.to_string().parse().ok()) {
                    headers.insert("x-every", value);
                }
                if self.format == Format::Csv {
                    self.body = self.csv();
                    "text/csv; charset=utf-8"
                } else {
                    "application/x-ndjson"
                }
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
