//! A SenML pack as a list of records, before base fields are applied.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use series::{InputError, InputLocation, Value};

use crate::{BodyError, json};

const MAX_RECORDS: usize = 100_000;

/// The values of one record, by their JSON labels.
pub(super) type Labels = BTreeMap<String, Value>;

pub(super) fn check_record_count(records: usize) -> Result<(), BodyError> {
    if records > MAX_RECORDS {
        return Err(BodyError::TooLarge(format!(
            "a SenML pack has at most {MAX_RECORDS} records; send several packs"
        )));
    }
    Ok(())
}

pub(super) fn json_records(text: &str) -> Result<Vec<Labels>, BodyError> {
    let pack: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|error| BodyError::Malformed(json::syntax_error(text, &error)))?;
    check_record_count(pack.len())?;
    let record = |(index, raw)| match json::parse_exact(raw) {
        Ok(Value::Map(labels)) => Ok(labels),
        Ok(_) => Err(BodyError::Malformed(
            InputError::new("a record is an object").at(InputLocation::Index(index)),
        )),
        Err(error) => Err(BodyError::Unclear(error.at(InputLocation::Index(index)))),
    };
    pack.into_iter().enumerate().map(record).collect()
}
