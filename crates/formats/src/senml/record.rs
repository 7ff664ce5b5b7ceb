//! Resolves one SenML record against the base fields in force.

use jiff::Timestamp;
use series::{
    InputError, Number, Value, is_field_name, quote,
    time::{Precision, from_nanos, parse_epoch},
};

use super::{name, pack::Labels};
use crate::limits;

/// RFC 8428 takes a time below 2^28 seconds as relative to now.
const RELATIVE_TIME_LIMIT_NANOS: i128 = (1 << 28) * 1_000_000_000;

/// One value of a pack, with its base fields applied.
#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    /// The index of the record in the pack.
    pub index: usize,
    pub thing: Option<String>,
    pub field: String,
    pub at: Timestamp,
    /// Whether the record has a time. If it has none, `at` is the time of arrival.
    pub has_time: bool,
    pub unit: Option<String>,
    pub value: Value,
}

/// One record, together with the base fields that apply to it.
pub(super) struct Record<'a> {
    pub base: &'a Labels,
    pub own: &'a Labels,
}

impl Record<'_> {
    fn get(&self, label: &str) -> Option<&Value> {
        self.own
            .get(label)
            .or_else(|| self.base.get(label))
            .filter(|value| **value != Value::Null)
    }

    fn text(&self, label: &str) -> Result<Option<&str>, InputError> {
        match self.get(label) {
            None => Ok(None),
            Some(Value::Text(text))
                if label.starts_with('v') || text.len() <= limits::MAX_FIELD_NAME_BYTES =>
            {
                Ok(Some(text))
            }
            Some(_) => Err(InputError::for_field(
                label,
                "this must be text, and a name or a unit has at most 512 bytes",
            )),
        }
    }

    fn number(&self, label: &str) -> Result<Option<&Number>, InputError> {
        match self.get(label) {
            None => Ok(None),
            Some(Value::Number(number)) => Ok(Some(number)),
            Some(_) => Err(InputError::for_field(label, "this must be a finite number")),
        }
    }

    /// The sum of the numbers under the labels `base` and `own`.
    fn base_plus_own(&self, base: &str, own: &str) -> Result<Option<Value>, InputError> {
        let total = match (self.number(base)?, self.number(own)?) {
            (None, None) => return Ok(None),
            (Some(only), None) | (None, Some(only)) => Ok(only.clone()),
            (Some(Number::Int(base)), Some(Number::Int(own))) => {
                base.saturating_add(*own).to_string().parse()
            }
            // Round to 15 digits, so that 0.1 plus 0.2 is 0.3.
            (Some(base), Some(own)) => format!("{:.14e}", base.to_f64() + own.to_f64()).parse(),
        };
        total
            .map(|total| Some(Value::Number(total)))
            .map_err(|cause| InputError::for_field(own, cause))
    }

    /// `None` if the record has no time. The RFC treats the time 0 in the same way.
    fn time(&self, now: Timestamp) -> Result<Option<Timestamp>, InputError> {
        let mut nanos = 0;
        for label in ["bt", "t"] {
            let part = self
                .number(label)?
                .map(|seconds| parse_epoch(&seconds.to_string(), Some(Precision::S)));
            let part = part.transpose().map_err(|error| {
                InputError::for_field(label, format!("{error}: SenML times are in seconds"))
            })?;
            nanos += part.map_or(0, Timestamp::as_nanosecond);
        }
        Ok((nanos != 0).then(|| {
            from_nanos(if nanos < RELATIVE_TIME_LIMIT_NANOS {
                now.as_nanosecond() + nanos
            } else {
                nanos
            })
        }))
    }

    fn value(&self) -> Result<Option<Value>, InputError> {
        let given: Vec<_> = ["v", "vs", "vb", "vd"]
            .into_iter()
            .filter(|label| self.get(label).is_some())
            .collect();
        match given[..] {
            [] if self.own.contains_key("n") && self.get("s").is_none() => {
                self.base_plus_own("bv", "v")
            }
            [] => Ok(None),
            ["v"] => self.base_plus_own("bv", "v"),
            ["vb"] if matches!(self.get("vb"), Some(Value::Bool(_))) => Ok(self.get("vb").cloned()),
            ["vb"] => Err(InputError::for_field("vb", "this must be true or false")),
            [label] => Ok(self.text(label)?.map(|text| Value::Text(text.to_owned()))),
            _ => Err(InputError::new(
                "a record has only one of `v`, `vs`, `vb` and `vd`",
            )),
        }
    }

    /// The record's value and its sum, as far as it has them. A record that only sets base fields
    /// gives no measure.
    pub fn resolve(
        &self,
        index: usize,
        many_things: bool,
        now: Timestamp,
    ) -> Result<Vec<Measure>, InputError> {
        let value = self.value()?;
        let is_named = self.own.contains_key("n");
        let has_sum = self.get("s").is_some() || is_named || value.is_some();
        let sum = if has_sum {
            self.base_plus_own("bs", "s")?
        } else {
            None
        };
        if value.is_none() && sum.is_none() {
            return if is_named {
                Err(InputError::new("the record has no value"))
            } else {
                Ok(Vec::new())
            };
        }
        let (thing, field) = self.thing_and_field(many_things)?;
        let time = self.time(now)?;
        let unit = self.text("u")?.or(self.text("bu")?);
        let measure = |field, unit, value| Measure {
            index,
            thing: thing.clone(),
            field,
            at: time.unwrap_or(now),
            has_time: time.is_some(),
            unit,
            value,
        };
        let value = value.map(|value| measure(field.clone(), unit.map(str::to_owned), value));
        let sum = sum.map(|sum| {
            measure(
                format!("{field}.sum"),
                unit.map(|unit| format!("{unit}·s")),
                sum,
            )
        });
        Ok(value.into_iter().chain(sum).collect())
    }

    /// Splits the record's full name into the thing and the field. Without `many_things`, all of it
    /// is the field.
    fn thing_and_field(&self, many_things: bool) -> Result<(Option<String>, String), InputError> {
        let base_name = self.text("bn")?.unwrap_or_default();
        let own_name = self.text("n")?.unwrap_or_default();
        let full_name = [base_name, own_name].concat();
        check_name(&full_name)?;
        let (thing, field) = if !many_things {
            (None, full_name.as_str())
        } else if !base_name.is_empty() && !name::is_only_a_scheme(base_name, &full_name) {
            (Some(base_name), own_name)
        } else if let Some((thing, field)) = name::split(&full_name) {
            (Some(thing), field)
        } else {
            return Err(InputError::for_field(
                "bn",
                "name the thing here, or post to the thing's own path",
            ));
        };
        let thing = thing.map(|thing| thing.trim_end_matches([':', '/', '.', '_', '-']).to_owned());
        let field = match field.trim_start_matches([':', '/']) {
            "" => "value",
            field => field,
        };
        if !is_field_name(field) {
            return Err(InputError::for_field(
                "n",
                format!("{} cannot be a field's name", quote(field)),
            ));
        }
        Ok((thing, field.to_owned()))
    }
}

fn check_name(full_name: &str) -> Result<(), InputError> {
    let is_valid = full_name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && full_name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ":./_-".contains(c));
    if !is_valid || full_name.len() > limits::MAX_FIELD_NAME_BYTES - 32 {
        let rule = "has up to 480 letters, digits or `:./_-`, and starts with a letter or digit";
        return Err(InputError::for_field(
            "n",
            format!(
                "{} is not a valid name: `bn` followed by `n` {rule}",
                quote(full_name)
            ),
        ));
    }
    Ok(())
}
