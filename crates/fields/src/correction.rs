//! A thing's corrections: calibrations, and replacements of a meter.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use series::{InputError, quote};
use utoipa::ToSchema;

use crate::settings::check_field_name;

const MAX_CORRECTIONS: usize = 200;
const MAX_NOTE_CHARS: usize = 256;
/// Numbers are 0, or within this range in size. So DynamoDB can store them, and a calibrated value
/// stays finite.
const MAGNITUDES: std::ops::RangeInclusive<f64> = 1e-18..=1e18;
const EITHER_KIND: &str = "a calibration has `from`, and `scale` or `offset`; a meter replacement \
                           has `at`, `old` and `new`";

/// A calibration, with `from`, `scale` and `offset`, or a meter replacement, with `at`, `old` and
/// `new`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub field: String,
    /// A calibration holds from this time until the field's next calibration.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub from: Option<Timestamp>,
    /// The calibrated value is `value * scale + offset`. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub scale: Option<Number>,
    /// The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub offset: Option<Number>,
    /// When the meter was replaced. A reading at this time or later comes from the new meter.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// What the old meter showed when it was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub old: Option<Number>,
    /// What the new meter showed when it was installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub new: Option<Number>,
    /// Free text, such as the new meter's serial number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// From `from` on, a field's value is `stored * scale + offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Calibration {
    pub from: Timestamp,
    pub scale: f64,
    pub offset: f64,
}

/// At `at`, a meter that showed `old` was replaced by a meter that showed `new`. Neither number is
/// calibrated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Replacement {
    pub at: Timestamp,
    pub old: f64,
    pub new: f64,
}

impl Calibration {
    /// Whether the calibration changes nothing. Such a calibration ends the one before it.
    pub fn is_neutral(&self) -> bool {
        self.scale == 1.0 && self.offset == 0.0
    }
}

impl Correction {
    /// `None` unless the correction is a complete calibration and nothing else.
    pub fn as_calibration(&self) -> Option<Calibration> {
        let has_formula = self.scale.is_some() || self.offset.is_some();
        let has_other_kind = self.at.is_some() || self.old.is_some() || self.new.is_some();
        (has_formula && !has_other_kind).then_some(Calibration {
            from: self.from?,
            scale: to_double(&self.scale).unwrap_or(1.0),
            offset: to_double(&self.offset).unwrap_or(0.0),
        })
    }

    /// `None` unless the correction is a complete meter replacement and nothing else.
    pub fn as_replacement(&self) -> Option<Replacement> {
        let has_other_kind = self.from.is_some() || self.scale.is_some() || self.offset.is_some();
        (!has_other_kind).then_some(Replacement {
            at: self.at?,
            old: to_double(&self.old)?,
            new: to_double(&self.new)?,
        })
    }

    /// `path` says where in the request the correction is.
    fn check(&self, path: &str) -> Result<(), InputError> {
        let refuse = |property: &str, detail: &str| {
            Err(InputError::for_field(&format!("{path}.{property}"), detail))
        };
        check_field_name(&format!("{path}.field"), &self.field)?;
        if self.as_calibration().is_none() && self.as_replacement().is_none() {
            return Err(InputError::for_field(path, EITHER_KIND));
        }
        let numbers = [
            ("scale", &self.scale),
            ("offset", &self.offset),
            ("old", &self.old),
            ("new", &self.new),
        ];
        for (property, number) in numbers {
            let size = to_double(number).unwrap_or(0.0).abs();
            if size != 0.0 && !MAGNITUDES.contains(&size) {
                return refuse(property, "this is 0, or from 1e-18 to 1e18 in size");
            }
        }
        if to_double(&self.scale) == Some(0.0) {
            return refuse(
                "scale",
                "0 would make all values equal; 1 leaves them as they are",
            );
        }
        let note_length = self.note.as_ref().map_or(0, |note| note.chars().count());
        if note_length > MAX_NOTE_CHARS {
            return refuse(
                "note",
                &format!("this has at most {MAX_NOTE_CHARS} characters"),
            );
        }
        Ok(())
    }
}

fn to_double(number: &Option<Number>) -> Option<f64> {
    number.as_ref()?.as_f64()
}

/// Validates the `corrections` of a thing.
pub fn check_corrections(corrections: &[Correction]) -> Result<(), InputError> {
    if corrections.len() > MAX_CORRECTIONS {
        let detail = format!("a thing has at most {MAX_CORRECTIONS} corrections");
        return Err(InputError::for_field("corrections", detail));
    }
    let mut seen = BTreeSet::new();
    for (index, correction) in corrections.iter().enumerate() {
        let path = format!("corrections[{index}]");
        correction.check(&path)?;
        if !seen.insert((&correction.field, correction.from, correction.at)) {
            let detail = format!(
                "{} already has a correction of this kind at this time",
                quote(&correction.field)
            );
            return Err(InputError::for_field(&path, detail));
        }
    }
    Ok(())
}
