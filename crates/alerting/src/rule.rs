//! An alert rule: its settings, their validation, and the test of a value against the rule.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use series::{InputError, Period, Value, is_field_name};
use shared::models::Thing;
use store::{Name, entity::check_length, records};
use utoipa::ToSchema;

use crate::escalation::{self, EscalationStep};
use crate::exceptions::{RuleWindow, Unless, to_duration};

const MAX_CHANNELS: usize = 10;
const MAX_THINGS: usize = 1_000;
const MAX_WINDOWS: usize = 20;
/// The longest `for`, `clear_for`, `resolve_after` and `at_most`. An evaluation reads all the rows
/// of such a period.
const MAX_HOLD_SECONDS: i64 = 7 * 86_400;
/// The longest `silent_for` and `repeat_every`.
const MAX_WAIT_SECONDS: i64 = 366 * 86_400;

/// An alert rule. Give exactly one of `above`, `below`, `outside`, `equals` and `silent_for`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[schema(value_type = String, read_only)]
    pub name: Name,
    /// The field to watch. Optional with `silent_for`, where by default any reading counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Fire when the value is greater than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub above: Option<Number>,
    /// Fire when the value is less than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub below: Option<Number>,
    /// Fire when the value is less than the first of these two numbers, or greater than the second.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<f64>>, example = json!([2, 8]))]
    pub outside: Option<Vec<Number>>,
    /// Fire when the value equals this number, boolean or text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<serde_json::Value>,
    /// Fire when no reading has arrived for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "15m")]
    pub silent_for: Option<Period>,
    /// The value that the field must return to before the alert resolves. By default `above` or
    /// `below`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub clear_at: Option<Number>,
    /// How long the condition must hold before the alert fires.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "10m")]
    pub hold: Option<Period>,
    /// How long the readings must be back to normal before the alert resolves.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub clear_for: Option<Period>,
    /// For a sensor that only reports events: resolve this long after the last value that met the
    /// condition.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub resolve_after: Option<Period>,
    /// Fire only within these windows. A breach that lasts until a window opens fires then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<Vec<RuleWindow>>,
    /// Do not fire while another field has a certain value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unless: Option<Unless>,
    /// Send a reminder this often, until the alert is acknowledged.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub repeat_every: Option<Period>,
    /// Cover only these things. Without `things` and `labels`, the rule covers the whole domain.
    #[serde(default)]
    #[schema(value_type = Vec<Name>)]
    pub things: BTreeSet<Name>,
    /// Cover only things that have all these labels.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The channels to notify. A caller who has a scope gets an empty list.
    #[serde(default)]
    #[schema(value_type = Vec<Name>)]
    pub channels: BTreeSet<Name>,
    /// More channels to notify while nobody acknowledges the alert, in order of `after`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub escalate: Vec<EscalationStep>,
}

/// Compares exactly, even for integers that do not fit an `f64`. `None` if `value` is not numeric.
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

/// Whether a reading's value matches the `equals` of a rule or of its `unless`.
pub(crate) fn is_equal(value: &Value, wanted: &serde_json::Value) -> bool {
    match wanted {
        serde_json::Value::String(text) => equals_text(value, text),
        serde_json::Value::Number(number) => compare(value, number) == Some(Ordering::Equal),
        flag => compare(value, &u8::from(*flag == true).into()) == Some(Ordering::Equal),
    }
}

impl Rule {
    pub fn etag(&self) -> String {
        records::etag(self)
    }

    /// Whether the two rules are equal apart from `channels`, `escalate` and `repeat_every`.
    pub(crate) fn differs_only_in_notices(&self, other: &Self) -> bool {
        *self
            == Self {
                channels: self.channels.clone(),
                repeat_every: self.repeat_every,
                escalate: self.escalate.clone(),
                ..other.clone()
            }
    }

    /// The rule's own channels, and those of its escalation steps.
    pub(crate) fn all_channels(&self) -> BTreeSet<Name> {
        let escalated = self.escalate.iter().flat_map(|step| &step.channels);
        self.channels.iter().chain(escalated).cloned().collect()
    }

    /// Whether the rule's `things` and `labels` select the thing.
    pub fn covers(&self, thing: &Thing) -> bool {
        (self.things.is_empty() || self.things.contains(&thing.thing))
            && thing.has_labels(&self.labels)
    }

    /// `None` unless this is a silence rule.
    pub fn silence_duration(&self) -> Option<SignedDuration> {
        to_duration(self.silent_for)
    }

    pub fn repeat_interval(&self) -> Option<SignedDuration> {
        to_duration(self.repeat_every)
    }

    /// How long a value that meets the condition counts. `None` if it counts until the next value.
    pub(crate) fn event_duration(&self) -> Option<SignedDuration> {
        to_duration(self.resolve_after)
    }

    /// The low and the high limit of `outside`.
    fn band(&self) -> Option<&[Number; 2]> {
        self.outside.as_deref()?.try_into().ok()
    }

    /// How long values must call for a transition before it is made: `clear_for` while the rule is
    /// firing, and `for` otherwise.
    pub fn transition_delay(&self, is_firing: bool) -> SignedDuration {
        to_duration(if is_firing { self.clear_for } else { self.hold }).unwrap_or_default()
    }

    /// Whether the value would make the rule fire or, if it is firing, resolve. `None` if the value
    /// cannot be compared, such as text against `above`.
    pub fn would_change_state(&self, is_firing: bool, value: &Value) -> Option<bool> {
        let is_beyond = |limit: &Number, side| {
            let limit = self
                .clear_at
                .as_ref()
                .filter(|_| is_firing)
                .unwrap_or(limit);
            Some(compare(value, limit)? == side)
        };
        let is_breach = match (&self.above, &self.below, &self.equals) {
            (Some(limit), ..) => is_beyond(limit, Ordering::Greater)?,
            (_, Some(limit), _) => is_beyond(limit, Ordering::Less)?,
            (.., Some(wanted)) => is_equal(value, wanted),
            (None, None, None) => {
                let [low, high] = self.band()?;
                is_beyond(low, Ordering::Less)? || is_beyond(high, Ordering::Greater)?
            }
        };
        Some(is_breach != is_firing)
    }

    /// The condition without its field, such as `above 8`.
    fn threshold_text(&self) -> String {
        let parts = [
            self.above.as_ref().map(|limit| format!("above {limit}")),
            self.below.as_ref().map(|limit| format!("below {limit}")),
            self.band()
                .map(|[low, high]| format!("outside {low} to {high}")),
            self.equals.as_ref().map(|value| format!("equals {value}")),
            self.silent_for.map(|period| format!("silent for {period}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" and ")
    }

    /// The condition as text, such as `temp above 8`. An alert is closed when this text changes.
    pub fn condition(&self) -> String {
        self.field.as_ref().map_or_else(
            || self.threshold_text(),
            |field| format!("{field} {}", self.threshold_text()),
        )
    }

    /// Validates a rule that a user has sent, and returns the first error.
    pub(crate) fn check(&self) -> Result<(), InputError> {
        self.check_condition()?;
        self.check_band()?;
        self.check_clear_at()?;
        self.check_windows()?;
        self.check_unless()?;
        self.check_periods()?;
        escalation::check(&self.escalate)?;
        self.check_sizes()
    }

    fn check_condition(&self) -> Result<(), InputError> {
        let conditions = [
            self.above.is_some(),
            self.below.is_some(),
            self.outside.is_some(),
            self.equals.is_some(),
            self.silent_for.is_some(),
        ];
        if conditions.iter().filter(|is_given| **is_given).count() != 1 {
            return Err(InputError::new(
                "a rule has exactly one of `above`, `below`, `outside`, `equals` and `silent_for`; for a band, use `outside`",
            ));
        }
        if self.field.is_none() && self.silent_for.is_none() {
            return invalid("field", "this is required: the field to watch");
        }
        if self
            .field
            .as_ref()
            .is_some_and(|field| !is_field_name(field))
        {
            return invalid("field", "no field can have this name");
        }
        if self
            .equals
            .as_ref()
            .is_some_and(|value| value.is_array() || value.is_object())
        {
            return invalid("equals", "this is a number, a boolean or a text");
        }
        Ok(())
    }

    fn check_band(&self) -> Result<(), InputError> {
        let is_ordered = |[low, high]: &[Number; 2]| low.as_f64() < high.as_f64();
        if self.outside.is_some() && !self.band().is_some_and(is_ordered) {
            return invalid(
                "outside",
                "this is a low and a higher limit, such as [2, 8]",
            );
        }
        Ok(())
    }

    fn check_windows(&self) -> Result<(), InputError> {
        let Some(windows) = &self.during else {
            return Ok(());
        };
        if !(1..=MAX_WINDOWS).contains(&windows.len()) {
            return invalid(
                "during",
                "this has 1 to 20 windows; leave it out to fire at any time",
            );
        }
        for (index, window) in windows.iter().enumerate() {
            if let Err(cause) = window.to_weekly() {
                return invalid(&format!("during[{index}]"), &cause);
            }
        }
        Ok(())
    }

    fn check_unless(&self) -> Result<(), InputError> {
        let Some(unless) = &self.unless else {
            return Ok(());
        };
        if self.silent_for.is_some() {
            return invalid(
                "unless",
                "this is not for `silent_for`, since a silent thing cannot report that the state has ended",
            );
        }
        if !is_field_name(&unless.field) {
            return invalid("unless.field", "no field can have this name");
        }
        if unless.equals.is_null() || unless.equals.is_array() || unless.equals.is_object() {
            return invalid("unless.equals", "this is a number, a boolean or a text");
        }
        if !(1..=MAX_HOLD_SECONDS).contains(&unless.max_duration().as_secs()) {
            return invalid("unless.at_most", "this is from 1s to 7d");
        }
        if unless.grace_duration() >= unless.max_duration() {
            return invalid(
                "unless.grace",
                "this must be shorter than `at_most`, which includes it and is 2h by default",
            );
        }
        check_length("unless.field", Some(unless.field.as_str()), 4_096)?;
        check_length("unless.equals", unless.equals.as_str(), 256)
    }

    fn check_clear_at(&self) -> Result<(), InputError> {
        let to_float = |number: &Option<Number>| number.as_ref().and_then(Number::as_f64);
        let Some(clear_at) = to_float(&self.clear_at) else {
            return Ok(());
        };
        match (to_float(&self.above), to_float(&self.below)) {
            (None, None) => invalid("clear_at", "this is only for `above` and `below`"),
            (Some(above), _) if clear_at > above => invalid("clear_at", "this is at most `above`"),
            (_, Some(below)) if clear_at < below => invalid("clear_at", "this is at least `below`"),
            _ => Ok(()),
        }
    }

    fn check_periods(&self) -> Result<(), InputError> {
        if self.hold.is_some() && self.silent_for.is_some() {
            return invalid("for", "`silent_for` is the wait already; make that longer");
        }
        if let Some(period) = self.resolve_after {
            if self.silent_for.is_some() {
                return invalid(
                    "resolve_after",
                    "this is not for `silent_for`, which resolves when readings arrive",
                );
            }
            if !(1..=MAX_HOLD_SECONDS).contains(&period.seconds()) {
                return invalid("resolve_after", "this is from 1s to 7d");
            }
        }
        for (field, period) in [("for", self.hold), ("clear_for", self.clear_for)] {
            if period.is_some_and(|period| !(0..=MAX_HOLD_SECONDS).contains(&period.seconds())) {
                return invalid(field, "this is at most 7d");
            }
        }
        for (field, period) in [
            ("silent_for", self.silent_for),
            ("repeat_every", self.repeat_every),
        ] {
            if period.is_some_and(|period| !(1..=MAX_WAIT_SECONDS).contains(&period.seconds())) {
                return invalid(field, "this is from 1s to 1y");
            }
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<(), InputError> {
        if self.things.len() > MAX_THINGS {
            return invalid(
                "things",
                "a rule names at most 1,000 things; give them a label",
            );
        }
        if self.channels.len() > MAX_CHANNELS {
            return invalid("channels", "a rule has at most 10 channels");
        }
        check_length("field", self.field.as_deref(), 4_096)?;
        let equals = self.equals.as_ref().and_then(serde_json::Value::as_str);
        check_length("equals", equals, 256)
    }
}

fn invalid(field: &str, detail: &str) -> Result<(), InputError> {
    Err(InputError::for_field(field, detail))
}
