//! The query parameters that several operations share.

use axum::http::HeaderMap;
use serde::Deserialize;
use shared::models::Label;
use store::Error;
use telemetry::{FieldFilter, ThingFilter};
use utoipa::IntoParams;
use web::{Format, ListWriter, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FieldParams {
    /// Only these fields, with commas between them.
    fields: Option<String>,
    /// One field, whose name may hold commas. Can be repeated.
    #[serde(default)]
    field: Vec<String>,
}

impl FieldParams {
    pub fn into_filter(self) -> FieldFilter {
        self.fields
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::to_owned)
            .chain(self.field)
            .collect()
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ThingsParams {
    /// Only these things, with commas between them.
    #[serde(default)]
    things: Vec<String>,
    /// Only things with this label, as `key:value`. If it is repeated, they must have all.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    label: Vec<Label>,
}

impl ThingsParams {
    pub fn into_filter(self) -> Result<ThingFilter> {
        let names = self
            .things
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::parse)
            .collect::<Result<_, String>>();
        Ok(ThingFilter {
            names: names.map_err(|why| Error::malformed("things", why))?,
            labels: self.label,
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParams {
    /// By default `Accept` decides. NDJSON and CSV have all rows unless `limit` is given. Their cursor is in `Link`,
    /// and their warnings are in `X-Warnings`.
    format: Option<Format>,
}

impl FormatParams {
    pub fn writer(&self, headers: &HeaderMap) -> ListWriter {
        ListWriter::new(
            self.format
                .unwrap_or_else(|| Format::from_accept_header(headers)),
        )
        .with_columns(["timestamp"])
    }
}
