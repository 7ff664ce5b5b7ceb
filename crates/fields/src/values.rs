//! Turns stored values into corrected values. Every query and every rule goes through this code.

use std::collections::BTreeSet;

use series::{Fields, Range, Reading, frame::Frame};

use crate::{FieldModel, rounding};

/// Applies a thing's calibrations and expressions to the fields that one query selects.
///
/// The caller reads the selected fields and those that [`Self::is_input`] accepts, calls a `correct`
/// method, and then drops the fields that it did not select.
pub struct Corrector<'a> {
    model: &'a FieldModel,
    /// The fields that the selected computed fields use, directly or indirectly.
    inputs: BTreeSet<&'a str>,
    /// The selected fields and inputs that have an expression or a calibration.
    changed: BTreeSet<&'a str>,
}

impl<'a> Corrector<'a> {
    /// `None` if the selected fields are all as they are stored.
    pub fn new(model: &'a FieldModel, is_selected: impl Fn(&str) -> bool) -> Option<Self> {
        let inputs = model.computed.inputs_of(&is_selected);
        let computed = model.computed.in_order.iter().map(|(field, _)| field);
        let changed: BTreeSet<&str> = computed
            .chain(model.calibrations.keys())
            .map(String::as_str)
            .filter(|field| is_selected(field) || inputs.contains(field))
            .collect();
        (!changed.is_empty()).then_some(Self {
            model,
            inputs,
            changed,
        })
    }

    /// Whether a selected field is computed from this field.
    pub fn is_input(&self, field: &str) -> bool {
        self.inputs.contains(field)
    }

    /// Calibrates the stored fields, and then computes each computed field from corrected values. A
    /// computed field can have calibrations too.
    pub fn correct_frame(&self, frame: &mut Frame) {
        let computed = &self.model.computed.in_order;
        for field in &self.changed {
            if !computed.iter().any(|(other, _)| other == field) {
                self.calibrate(frame, field);
            }
        }
        for (field, expression) in computed {
            if !self.changed.contains(field.as_str()) {
                continue;
            }
            let inputs = expression.inputs().iter();
            let inputs: Option<Vec<_>> = inputs.map(|input| frame.numbers_by_row(input)).collect();
            if let Some(inputs) = inputs {
                let results = expression.evaluate(&inputs, &self.model.attributes);
                frame.add_missing_values(field, results);
            }
            self.calibrate(frame, field);
        }
    }

    /// Like [`Self::correct_frame`], for one reading.
    pub fn correct_reading(&self, reading: &mut Reading) {
        let is_involved = |field: &str| self.is_input(field) || self.changed.contains(field);
        let involved: Fields = reading
            .fields
            .extract_if(.., |field, _| is_involved(field))
            .collect();
        let mut frame = Frame::default();
        frame.push(Reading {
            at: reading.at,
            fields: involved,
        });
        self.correct_frame(&mut frame);
        for mut corrected in frame.readings(0..1) {
            reading.fields.append(&mut corrected.fields);
        }
    }

    fn calibrate(&self, frame: &mut Frame, field: &str) {
        let calibrations = self.model.calibrations(field);
        for (index, calibration) in calibrations.iter().enumerate() {
            let mut range = Range::ALL.since(calibration.from);
            if let Some(next) = calibrations.get(index + 1) {
                range = range.before(next.from);
            }
            let rows = frame.rows_in(range);
            if !rows.is_empty() && !calibration.is_neutral() {
                frame.calibrate(field, rows, |value| {
                    rounding::add(value * calibration.scale, calibration.offset)
                });
            }
        }
    }
}
