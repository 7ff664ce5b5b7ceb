//! The part of a dry run's reply that shows how the body was parsed.

use formats::{ParsedEntries, report::FileReport};
use jiff::Timestamp;
use serde::Serialize;
use series::Fields;
use utoipa::ToSchema;

const MAX_SAMPLES: usize = 5;
/// A larger reading is left out of the samples, to keep the reply small.
const MAX_SAMPLE_BYTES: usize = 32 * 1024;

/// With `dry_run=true`: how the body was parsed.
#[derive(Serialize, ToSchema)]
pub struct Preview {
    /// The number of readings that would be stored.
    pub readings: usize,
    /// For CSV: a description of the delimiter, the encoding and the header.
    format: Option<String>,
    /// For CSV: a description of which columns hold the time, and in which format.
    time: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    earliest: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    latest: Option<Timestamp>,
    /// The first five readings. A reading over 32 KiB is left out.
    first: Vec<Sample>,
}

/// One reading as it was parsed.
#[derive(Serialize, ToSchema)]
struct Sample {
    #[schema(value_type = Option<String>, format = DateTime)]
    timestamp: Option<Timestamp>,
    thing: Option<String>,
    #[schema(value_type = Object)]
    fields: Fields,
}

impl Preview {
    /// Leaves `readings` at 0, because that number is known only after all checks.
    pub fn of(parsed: &ParsedEntries, report: Option<&FileReport>) -> Self {
        let entries = || parsed.iter().flatten();
        let times = || entries().filter_map(|entry| entry.at);
        let first = entries()
            .take(MAX_SAMPLES)
            .filter(|entry| stored_size(&entry.fields) <= MAX_SAMPLE_BYTES)
            .map(|entry| Sample {
                timestamp: entry.at,
                thing: entry.thing.clone(),
                fields: entry.fields.clone(),
            })
            .collect();
        Self {
            readings: 0,
            format: report.map(|report| report.format.clone()),
            time: report.map(|report| report.time.clone()),
            earliest: times().min(),
            latest: times().max(),
            first,
        }
    }
}

fn stored_size(fields: &Fields) -> usize {
    fields
        .iter()
        .map(|(name, value)| name.len() + value.stored_size())
        .sum()
}
