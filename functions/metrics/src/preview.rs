//! How a body was read, for a dry run.

use formats::{ParsedEntries, report::FileReport};
use jiff::Timestamp;
use serde::Serialize;
use series::Fields;
use utoipa::ToSchema;

const SHOWN: usize = 5;
const MAX_BYTES_SHOWN: usize = 32 * 1024;

#[derive(Serialize, ToSchema)]
pub struct Preview {
    /// How many would be stored.
    pub readings: usize,
    /// Of CSV: its delimiter, encoding and header, in words.
    format: Option<String>,
    /// Of CSV: where its times are and how they are written, in words.
    time: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    earliest: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    latest: Option<Timestamp>,
    /// The first five.
    first: Vec<Sample>,
}

#[derive(Serialize, ToSchema)]
struct Sample {
    #[schema(value_type = Option<String>, format = DateTime)]
    timestamp: Option<Timestamp>,
    thing: Option<String>,
    #[schema(value_type = Object)]
    fields: Fields,
}

impl Preview {
    pub fn of(parsed: &ParsedEntries, report: Option<&FileReport>) -> Self {
        let times = || parsed.iter().flatten().filter_map(|entry| entry.at);
        let size = |fields: &Fields| {
            fields
                .iter()
                .map(|(name, value)| name.len() + value.stored_size())
                .sum::<usize>()
        };
        let first = parsed
            .iter()
            .flatten()
            .take(SHOWN)
            .filter(|entry| size(&entry.fields) <= MAX_BYTES_SHOWN);
        let first = first
            .map(|entry| Sample {
                timestamp: entry.at,
                thing: entry.thing.clone(),
                fields: entry.fields.clone(),
            })
            .collect();
        let (format, time) = report
            .map(|report| (report.format.clone(), report.time.clone()))
            .unzip();
        Self {
            readings: 0,
            format,
            time,
            earliest: times().min(),
            latest: times().max(),
            first,
        }
    }
}
