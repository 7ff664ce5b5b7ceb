//! Derives corrected latest values from a checkpoint, which holds stored values.

use std::collections::BTreeMap;

use fields::{Corrector, FieldModel};
use jiff::Timestamp;
use series::{Fields, Reading, Value};

/// The newest value of each field, with its time.
pub(super) type NewestByField = BTreeMap<String, (Timestamp, Value)>;

/// What a checkpoint shows about the corrected values of its readings.
pub(super) struct CorrectedCheckpoint {
    pub fields: NewestByField,
    /// The computed fields whose newest value only the readings can show. Each has the latest time
    /// at which it can have a value.
    pub undecided: BTreeMap<String, Timestamp>,
}

/// A computed field has no value after the newest value of any of its inputs. If all inputs were
/// last seen in one reading, as they usually are, the checkpoint has all that is needed.
pub(super) fn correct(
    model: &FieldModel,
    corrector: &Corrector<'_>,
    stored: NewestByField,
) -> CorrectedCheckpoint {
    let stored_times: BTreeMap<String, Timestamp> = stored
        .iter()
        .map(|(field, (at, _))| (field.clone(), *at))
        .collect();
    let mut fields = correct_by_time(corrector, stored);
    let mut undecided = BTreeMap::new();
    let mut last_possible = stored_times.clone();
    // The checkpoint cannot show whether such a field was stored or computed in an earlier reading.
    let mut has_stored_values = false;
    for (field, inputs) in model.computed_fields() {
        let input_times = inputs.iter().map(|input| last_possible.get(input).copied());
        let last_computable = input_times.min().flatten();
        let last_stored = stored_times.get(field).copied();
        let Some(last) = last_computable.max(last_stored) else {
            continue;
        };
        last_possible.insert(field.clone(), last);
        let is_found = fields.get(field).is_some_and(|(at, _)| *at == last);
        if !is_found || has_stored_values {
            fields.remove(field);
            undecided.insert(field.clone(), last);
        }
        has_stored_values |= last_stored.is_some();
    }
    CorrectedCheckpoint { fields, undecided }
}

/// Corrects the values of each instant together, and keeps each field's newest result.
fn correct_by_time(corrector: &Corrector<'_>, stored: NewestByField) -> NewestByField {
    let mut by_time = BTreeMap::<Timestamp, Fields>::new();
    for (field, (at, value)) in stored {
        by_time.entry(at).or_default().insert(field, value);
    }
    let mut corrected = NewestByField::new();
    for (at, fields) in by_time {
        let mut reading = Reading { at, fields };
        corrector.correct_reading(&mut reading);
        for (field, value) in reading.fields {
            corrected.insert(field, (at, value));
        }
    }
    corrected
}
