//! Detects the format of a write's body, and parses the body into readings.

use formats::{Options, ParsedEntries, options::Duplicates, report::FileReport};
use jiff::Timestamp;
use series::InputError;
use shared::access::{Access, WriteReadings};
use store::{Error, Name};
use telemetry::{MetadataUpdates, OverwritePolicy};
use web::{Body, Problem, Result};

use crate::{senml, table::TableParams};

const ONLY_FOR_CSV: &str = "some parameters are for CSV, and this body is not `text/csv`";

/// Everything besides the body that decides how the body is parsed.
pub struct ParseSettings<'a> {
    /// The thing in the request's path, if the path names a thing.
    pub thing: Option<&'a Name>,
    /// The options that all formats share.
    pub options: Options,
    /// Whether `options.zone` comes from the request and not from the domain.
    pub zone_is_given: bool,
    pub table: TableParams,
    pub partial: bool,
    /// The time for readings that have no time of their own.
    pub arrival: Timestamp,
}

/// The readings of a body, and what else its format provides.
#[derive(Default)]
pub struct ParsedBody {
    pub entries: ParsedEntries,
    /// JSON: which repeated values to refuse. The CSV parser makes that check itself.
    pub overwrites: OverwritePolicy,
    /// CSV: the detected layout, and notes for the caller.
    pub report: Option<FileReport>,
    /// CSV: the `skip` for the next request, if rows remain.
    pub next_skip: Option<usize>,
    /// SenML: the units to save on the things after the readings are written.
    pub metadata: Option<MetadataUpdates>,
}

/// Takes the body by value, so that its memory is freed before the readings are written.
pub async fn parse_body(
    access: &Access<WriteReadings>,
    body: Body,
    settings: ParseSettings<'_>,
) -> Result<ParsedBody> {
    if let Some(bytes) = body.as_table() {
        parse_csv(bytes, settings)
    } else if senml::is_pack(&body) {
        parse_senml(access, &body, &settings).await
    } else {
        parse_json(&body, &settings)
    }
}

fn parse_csv(bytes: &[u8], settings: ParseSettings<'_>) -> Result<ParsedBody> {
    let skip = settings.table.skip;
    let options = settings
        .table
        .into_file_options(settings.options, settings.zone_is_given);
    let part = formats::file::parse_csv_part(bytes, &options, skip)?;
    let next_skip = match skip {
        Some(skip) if part.has_more => Some(skip + part.parsed.len()),
        _ => None,
    };
    Ok(ParsedBody {
        entries: part.parsed,
        report: Some(part.report),
        next_skip,
        ..ParsedBody::default()
    })
}

async fn parse_senml(
    access: &Access<WriteReadings>,
    body: &Body,
    settings: &ParseSettings<'_>,
) -> Result<ParsedBody> {
    if settings.table != TableParams::default() {
        return Err(invalid_params(ONLY_FOR_CSV));
    }
    let options = &settings.options;
    if options.precision.is_some() || options.time_field.is_some() || options.thing_field.is_some()
    {
        return Err(invalid_params(
            "SenML has no use for `precision`, `time_field` or `thing_field`",
        ));
    }
    let (entries, metadata) = senml::read(access, settings.thing, body, settings.arrival).await?;
    Ok(ParsedBody {
        entries,
        metadata: Some(metadata),
        ..ParsedBody::default()
    })
}

fn parse_json(body: &Body, settings: &ParseSettings<'_>) -> Result<ParsedBody> {
    if !settings.table.applies_to_json() {
        return Err(invalid_params(ONLY_FOR_CSV));
    }
    body.require_json()?;
    let is_ndjson = body.media_type.contains("ndjson") || body.media_type.contains("jsonl");
    let entries = formats::json::parse(
        &body.text()?,
        &settings.options,
        is_ndjson,
        settings.partial,
    )?;
    let overwrites = match settings.table.duplicates {
        Some(Duplicates::Last) => OverwritePolicy::Allow,
        Some(Duplicates::Refuse) => OverwritePolicy::RefuseAll,
        _ => OverwritePolicy::RefuseOtherSources,
    };
    Ok(ParsedBody {
        entries,
        overwrites,
        ..ParsedBody::default()
    })
}

fn invalid_params(detail: &str) -> Problem {
    Error::Invalid(vec![InputError::new(detail)]).into()
}
