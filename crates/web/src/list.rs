//! Writes list replies as JSON, NDJSON or CSV, within Lambda's limit on the size of a response.

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use formats::table::write::CsvWriter;
use serde::Serialize;
use serde_json::json;
use store::{Error, Page};
use utoipa::ToSchema;

use crate::{Format, Pagination, Result};

/// The limit on a reply's size after escaping. Lambda returns at most 6 MB, in which the body is
/// either an escaped JSON string or base64.
const MAX_ESCAPED_BYTES: usize = 4 << 20;
/// The higher limit for a reply with one item. A 400 KB row can take 5.6 MB as JSON if its numbers
/// are short to store and long to print. A page that could not hold that row would be empty, and
/// its cursor would never advance.
const MAX_SINGLE_ITEM_BYTES: usize = 5_800_000;

/// One page of a list.
#[derive(Serialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `cursor` for the next page, or null at the end of the list. A short or empty page can
    /// still have a next page.
    #[schema(required)]
    pub next: Option<String>,
    /// Notes on data that this reply skipped or changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A JSON reply that cannot end early. If it is too large, it is refused with `advice`.
pub fn whole_reply(body: &impl Serialize, advice: &str) -> Result<Response> {
    let json = serde_json::to_vec(body).map_err(Error::storage)?;
    if ListWriter::new(Format::Json).escaped_size(&json) > MAX_ESCAPED_BYTES {
        let detail = format!("the reply would be larger than 4 MiB; {advice}");
        return Err(Error::QueryTooLarge(detail).into());
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

/// Builds a list reply item by item, until the reply is full. In JSON, the reply is a [`List`].
pub struct ListWriter {
    pub format: Format,
    /// The output so far. For CSV this holds NDJSON, because the columns are not known until the
    /// end.
    body: Vec<u8>,
    /// The size of `body` after escaping.
    escaped_bytes: usize,
    csv_writer: CsvWriter,
    rows: usize,
    /// Whether an item was left out because it did not fit.
    pub is_full: bool,
    /// The bucket size to report, if the server chose it.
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
            csv_writer: CsvWriter::default(),
            rows: 0,
            is_full: false,
            every: None,
        }
    }

    /// Sets the first columns of a CSV reply. They appear even if no item has them.
    #[must_use]
    pub fn with_columns<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.csv_writer.add_columns(names);
        self
    }

    /// Adds the item. Returns `false` if it does not fit.
    pub fn push(&mut self, item: &impl Serialize) -> bool {
        self.push_all([item])
    }

    /// Adds all the items. Returns `false`, and adds none, if they do not all fit.
    pub fn push_all(&mut self, items: impl IntoIterator<Item = impl Serialize>) -> bool {
        let old_length = self.body.len();
        let old_width = self.csv_writer.width();
        let mut rows = self.rows;
        let mut all_appended = true;
        for item in items {
            all_appended &= self.append(&item, rows == 0);
            rows += 1;
        }
        let escaped_bytes = self.escaped_bytes + self.escaped_size(&self.body[old_length..]);
        // CSV has a comma for each cell, even an empty cell.
        let commas = if self.format == Format::Csv {
            rows * self.csv_writer.width()
        } else {
            0
        };
        let max_bytes = if rows == 1 {
            MAX_SINGLE_ITEM_BYTES
        } else {
            MAX_ESCAPED_BYTES
        };
        let fits = all_appended && escaped_bytes + commas <= max_bytes;
        if fits {
            self.escaped_bytes = escaped_bytes;
            self.rows = rows;
        } else {
            self.body.truncate(old_length);
            self.csv_writer.truncate(old_width);
            self.is_full = true;
        }
        fits
    }

    /// Appends the item to `body`, whatever its size. Returns `false` if it cannot be serialized.
    fn append(&mut self, item: &impl Serialize, is_first: bool) -> bool {
        if self.format == Format::Json && !is_first {
            self.body.push(b',');
        }
        let start = self.body.len();
        let mut is_ok = serde_json::to_writer(&mut self.body, item).is_ok();
        if self.format == Format::Csv {
            let line = String::from_utf8_lossy(&self.body[start..]);
            is_ok &= self.csv_writer.add(&line).is_ok();
        }
        if self.format != Format::Json {
            self.body.push(b'\n');
        }
        is_ok
    }

    /// Estimates the size of `json` in the JSON string that Lambda returns.
    fn escaped_size(&self, json: &[u8]) -> usize {
        // CSV doubles a quote, and then both quotes are escaped.
        let growth_per_escape = if self.format == Format::Csv { 3 } else { 1 };
        let escapes = json
            .iter()
            .filter(|byte| matches!(byte, b'"' | b'\\' | b'\n'))
            .count();
        json.len() + growth_per_escape * escapes
    }

    fn to_csv(&self) -> Vec<u8> {
        let mut csv = Vec::new();
        self.csv_writer.write_header(&mut csv);
        for line in String::from_utf8_lossy(&self.body).lines() {
            // This cannot fail, because `append` has already parsed the line.
            _ = self.csv_writer.write_row(line, &mut csv);
        }
        csv
    }

    /// Like [`Self::finish`], but fails if there is a next page and the client [expects all
    /// rows](Pagination::wants_all).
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

    /// Builds the response. `next` is the position at which the next page starts.
    pub fn finish(
        mut self,
        pagination: &Pagination,
        next: Option<&impl Serialize>,
        warnings: &[String],
    ) -> Response {
        let cursor = next.map(|position| pagination.encode_cursor(position));
        let mut headers = HeaderMap::new();
        if let Some(cursor) = &cursor
            && let Ok(link) = pagination.link(cursor).parse()
        {
            headers.insert(header::LINK, link);
        }
        let media_type = match self.format {
            Format::Json => {
                self.close_json(cursor.as_deref(), warnings);
                "application/json"
            }
            Format::Ndjson => {
                self.add_metadata_headers(&mut headers, warnings);
                "application/x-ndjson"
            }
            Format::Csv => {
                self.add_metadata_headers(&mut headers, warnings);
                self.body = self.to_csv();
                "text/csv; charset=utf-8"
            }
        };
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        (headers, self.body).into_response()
    }

    /// Ends the array of items, and writes the list's other properties.
    fn close_json(&mut self, cursor: Option<&str>, warnings: &[String]) {
        let mut tail = format!(r#"],"next":{}"#, json!(cursor));
        if let Some(every) = self.every {
            tail += &format!(r#","every":"{every}""#);
        }
        if !warnings.is_empty() {
            tail += &format!(r#","warnings":{}"#, json!(warnings));
        }
        tail.push('}');
        self.body.extend(tail.bytes());
    }

    /// NDJSON and CSV have no place in the body for the warnings and the bucket size.
    fn add_metadata_headers(&self, headers: &mut HeaderMap, warnings: &[String]) {
        if !warnings.is_empty()
            && let Ok(value) = escape_to_ascii(&json!(warnings).to_string()).parse()
        {
            headers.insert("x-warnings", value);
        }
        if let Some(value) = self.every.and_then(|every| every.to_string().parse().ok()) {
            headers.insert("x-every", value);
        }
    }
}

impl Pagination {
    /// Replies with a page as JSON. If the items do not all fit, the next page starts at the first
    /// item that was left out.
    pub fn reply<T: Serialize>(&self, page: Page<T>) -> Response {
        let mut writer = ListWriter::new(Format::Json);
        let first_left_out = page
            .items
            .iter()
            .position(|listed| !writer.push(&listed.item));
        let next = match first_left_out {
            Some(index) => Some(page.items[index.saturating_sub(1)].position.clone()),
            None => page.next,
        };
        let mut warnings = Vec::new();
        if page.unreadable > 0 {
            warnings.push(format!(
                "{} items are left out because their keys are not valid names",
                page.unreadable
            ));
        }
        writer.finish(self, next.as_ref(), &warnings)
    }
}

/// Escapes all of `json` that is not printable ASCII, so that it is valid in a header.
fn escape_to_ascii(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
