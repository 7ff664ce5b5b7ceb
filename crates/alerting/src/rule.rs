//! A rule, and what it makes of a value.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use series::{InputError, Period, Value, is_field_name};
use shared::models::Thing;
use store::{Name, entity::check_length};
use utoipa::ToSchema;

const MAX_CHANNELS: usize = 10;
const MAX_THINGS: usize = 1_000;
/// A hold is worked out from the rows of its whole length.
/// In seconds.
const MAX_HOLD_SECONDS: i64 = 7 * 86_400;
const MAX_WAIT_SECONDS: i64 = 366 * 86_400;

/// It has exactly one of `above`, `below`, `equals` and `silent_for`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[schema(value_type = String, read_only)]
    pub name: Name,
    /// The field that it watches. For `silent_for`, by default any reading will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub above: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub below: Option<Number>,
    /// A number, a boolean or a text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "15m")]
    pub silent_for: Option<Period>,
    /// The value that it must be back at to resolve. By default `above` or `below`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub clear_at: Option<Number>,
    /// How long it must hold before it fires.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "10m")]
    pub hold: Option<Period>,
    /// How long all must be well before it resolves.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub clear_for: Option<Period>,
    /// Notifies again this often, until the alert is acknowledged.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub repeat_every: Option<Period>,
    /// Only these things. With neither this nor `labels` it covers the whole domain.
    #[serde(default)]
    #[schema(value_type = Vec<Name>)]
    pub things: BTreeSet<Name>,
    /// Only things that have all these labels.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    #[schema(value_type = Vec<Name>)]
    pub channels: BTreeSet<Name>,
}

fn length(period: Option<Period>) -> Option<SignedDuration> {
    period.map(|period| SignedDuration::from_secs(period.seconds()))
}

/// Exact, also for integers that no double holds. `None` for what is no number.
fn compare(value: &Value, limit: &Number) -> Option<Ordering> {
    let limit = limit.as_i128().map_or_else(
        || limit.as_f64().map(series::Number::from_f64),
        |int| Some(series::Number::Int(int)),
    );
    Some(value.numeric()?.compare(&limit?))
}

/// Text that is a plain decimal number counts as that number, on either side.
fn equals_text(value: &Value, text: &str) -> bool {
    let wanted = Value::Text(text.to_owned());
    match (value.numeric(), wanted.numeric()) {
        (Some(number), Some(wanted)) => number.compare(&wanted) == Ordering::Equal,
        _ => *value == wanted,
    }
}

impl Rule {
    pub fn covers(&self, thing: &Thing) -> bool {
        (self.things.is_empty() || self.things.contains(&thing.thing))
            && self
                .labels
                .iter()
                .all(|(key, value)| thing.labels.get(key) == Some(value))
    }

    pub fn silence_duration(&self) -> Option<SignedDuration> {
        length(self.silent_for)
    }

    pub fn repeat_interval(&self) -> Option<SignedDuration> {
        length(self.repeat_every)
    }

    /// How long values must speak against the present state before it changes.
    pub fn transition_delay(&self, is_firing: bool) -> SignedDuration {
        length(if is_firing { self.clear_for } else { self.hold }).unwrap_or_default()
    }

    /// Whether the value speaks against the present state. `None` if it says nothing, as a word does to `above`.
    pub fn would_change_state(&self, is_firing: bool, value: &Value) -> Option<bool> {
        let beyond = |limit: &Number, side| {
            let limit = self
                .clear_at
                .as_ref()
                .filter(|_| is_firing)
                .unwrap_or(limit);
            Some(compare(value, limit)? == side)
        };
        let is_wrong = match (&self.above, &self.below, &self.equals) {
            (Some(limit), ..) => beyond(limit, Ordering::Greater)?,
            (_, Some(limit), _) => beyond(limit, Ordering::Less)?,
            (.., Some(serde_json::Value::String(text))) => equals_text(value, text),
            (.., Some(serde_json::Value::Number(number))) => {
                compare(value, number) == Some(Ordering::Equal)
            }
            (.., Some(flag)) => {
                compare(value, &u8::from(*flag == true).into()) == Some(Ordering::Equal)
            }
            (None, None, None) => false,
        };
        Some(is_wrong != is_firing)
    }

    /// What it holds to be wrong, such as `above 8`.
    pub fn threshold_text(&self) -> String {
        let named = [
            self.above.as_ref().map(|limit| format!("above {limit}")),
            self.below.as_ref().map(|limit| format!("below {limit}")),
            self.equals.as_ref().map(|value| format!("equals {value}")),
            self.silent_for.map(|period| format!("silent for {period}")),
        ];
        Vec::from_iter(named.into_iter().flatten()).join(" and ")
    }

    /// Such as `temp above 8`. An alert lasts only as long as its rule has the same.
    pub fn condition(&self) -> String {
        self.field.as_ref().map_or_else(
            || self.threshold_text(),
            |field| format!("{field} {}", self.threshold_text()),
        )
    }

    pub(crate) fn check(&self) -> Result<(), InputError> {
        let kinds = [
            self.above.is_some(),
            self.below.is_some(),
            self.equals.is_some(),
            self.silent_for.is_some(),
        ];
        if kinds.iter().filter(|is_given| **is_given).count() != 1 {
            return Err(InputError::new(
                "a rule has exactly one of `above`, `below`, `equals` and `silent_for`; for a band, make two rules",
            ));
        }
        let number = |number: &Option<Number>| number.as_ref().and_then(Number::as_f64);
        let above = number(&self.above);
        let below = number(&self.below);
        let clear_at = number(&self.clear_at);
        let outside = |period: Option<Period>, range: std::ops::RangeInclusive<i64>| {
            period.is_some_and(|period| !range.contains(&period.seconds()))
        };
        let faults = [
            (
                self.field.is_none() && self.silent_for.is_none(),
                "field",
                "this is required: the field to watch",
            ),
            (
                self.field
                    .as_ref()
                    .is_some_and(|field| !is_field_name(field)),
                "field",
                "no field can have this name",
            ),
            (
                self.equals
                    .as_ref()
                    .is_some_and(|it| it.is_array() || it.is_object()),
                "equals",
                "this is a number, a boolean or a text",
            ),
            (
                clear_at.is_some() && above.or(below).is_none(),
                "clear_at",
                "this is only for `above` and `below`",
            ),
            (
                above.is_some() && clear_at > above,
                "clear_at",
                "this is at most `above`",
            ),
            (
                clear_at.is_some() && clear_at < below,
                "clear_at",
                "this is at least `below`",
            ),
            (
                self.hold.is_some() && self.silent_for.is_some(),
                "for",
                "`silent_for` is the wait already; make that longer",
            ),
            (
                outside(self.hold, 0..=MAX_HOLD_SECONDS),
                "for",
                "this is at most 7d",
            ),
            (
                outside(self.clear_for, 0..=MAX_HOLD_SECONDS),
                "clear_for",
                "this is at most 7d",
            ),
            (
                outside(self.silent_for, 1..=MAX_WAIT_SECONDS),
                "silent_for",
                "this is from 1s to 1y",
            ),
            (
                outside(self.repeat_every, 1..=MAX_WAIT_SECONDS),
                "repeat_every",
                "this is from 1s to 1y",
            ),
            (
                self.things.len() > MAX_THINGS,
                "things",
                "a rule names at most 1,000 things; give them a label",
            ),
            (
                self.channels.len() > MAX_CHANNELS,
                "channels",
                "a rule has at most 10 channels",
            ),
        ];
        if let Some((_, field, detail)) = faults.into_iter().find(|(is_wrong, ..)| *is_wrong) {
            return Err(InputError::for_field(field, detail));
        }
        check_length("field", self.field.as_deref(), 4_096)?;
        check_length(
            "equals",
            self.equals.as_ref().and_then(serde_json::Value::as_str),
            256,
        )
    }
}
