//! The query parameters that several operations share.

use axum::http::HeaderMap;
use serde::Deserialize;
use telemetry::FieldFilter;
pub use telemetry::ThingsParams;
use utoipa::IntoParams;
use web::{Format, ListWriter};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FieldParams {
    /// Only these fields, separated by commas.
    fields: Option<String>,
    /// Only this field. Use it for a name that contains a comma. Can be repeated.
    #[serde(default)]
    field: Vec<String>,
    /// Use the values as they are stored, without corrections and without computed fields.
    #[serde(default)]
    raw: bool,
}

impl FieldParams {
    /// The first field in `fields`, or else the first `field`.
    pub fn first(&self) -> Option<&str> {
        let listed = self.fields.as_ref().and_then(|list| list.split(',').next());
        listed.or(self.field.first().map(String::as_str))
    }

    pub fn into_filter(self) -> FieldFilter {
        self.fields
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::to_owned)
            .chain(self.field)
            .collect::<FieldFilter>()
            .raw_if(self.raw)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParams {
    /// The format of the reply. By default the `Accept` header decides. NDJSON and CSV replies have
    /// all rows unless `limit` is given. They carry the next cursor in the `Link` header, and
    /// warnings in the `X-Warnings` header.
    format: Option<Format>,
}

impl FormatParams {
    /// A writer for the requested format. In CSV, `timestamp` is the first column.
    pub fn writer(&self, headers: &HeaderMap) -> ListWriter {
        let format = self
            .format
            .unwrap_or_else(|| Format::from_accept_header(headers));
        ListWriter::new(format).with_columns(["timestamp"])
    }
}
