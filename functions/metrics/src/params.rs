//! The query parameters that several operations share.

use axum::http::HeaderMap;
use serde::Deserialize;
use series::{Range, Zone, time::parse_bound};
use shared::{Error, access::Access, metrics::Choice, things::Label};
use telemetry::Selection;
use utoipa::IntoParams;
use web::{Format, ListWriter, Result};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RangeParams {
    /// Inclusive: an RFC 3339 instant, a date or local time in `tz`, an epoch number, `now`, or an offset such as `-24h`.
    pub from: Option<String>,
    /// Exclusive, written as `from` is.
    pub to: Option<String>,
    /// The zone of local times and of buckets. By default the domain's.
    #[param(value_type = Option<String>, example = "Europe/Berlin")]
    tz: Option<Zone>,
}

impl RangeParams {
    pub fn zone<N>(&self, access: &Access<N>) -> Zone {
        self.tz.as_ref().unwrap_or(&access.domain().timezone).clone()
    }

    pub fn range<N>(&self, access: &Access<N>) -> Result<Range> {
        let (zone, now) = (self.zone(access), access.now());
        let bound = |name, text: &Option<String>, default| {
            text.as_ref()
                .map_or(Ok(default), |text| parse_bound(text, &zone, now).map_err(|why| Error::malformed(name, why)))
        };
        let range =
            Range { from: bound("from", &self.from, Range::ALL.from)?, to: bound("to", &self.to, Range::ALL.to)? };
        if range.from > range.to {
            return Err(Error::invalid("from", format!("{} is after `to`, {}", range.from, range.to)).into());
        }
        Ok(range)
    }
}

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
    pub fn selection(self) -> Selection {
        self.fields.iter().flat_map(|list| list.split(',')).map(str::to_owned).chain(self.field).collect()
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
    pub fn choice(self) -> Result<Choice> {
        let names = self.things.iter().flat_map(|list| list.split(',')).map(str::parse).collect::<Result<_, String>>();
        Ok(Choice { names: names.map_err(|why| Error::malformed("things", why))?, labels: self.label })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParams {
    /// By default `Accept` decides. NDJSON and CSV have their cursor in `Link` and their warnings in `X-Warnings`.
    format: Option<Format>,
}

impl FormatParams {
    pub fn writer(&self, headers: &HeaderMap) -> ListWriter {
        ListWriter::new(self.format.unwrap_or_else(|| Format::accepted(headers))).with_columns(["timestamp"])
    }
}
