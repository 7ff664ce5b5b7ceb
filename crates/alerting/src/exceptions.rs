//! The settings that keep a rule from firing at some times: `during` and `unless`.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use series::{Period, quote, weekly::WeeklyWindow};
use utoipa::ToSchema;

const DEFAULT_AT_MOST: SignedDuration = SignedDuration::from_hours(2);
const DAY_NAMES: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

pub(crate) fn to_duration(period: Option<Period>) -> Option<SignedDuration> {
    period.map(|period| SignedDuration::from_secs(period.seconds()))
}

/// The same hours on some days of the week, in the domain's time zone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleWindow {
    /// The days on which the window opens, from `mon` to `sun`. By default every day.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = json!(["mon", "tue"]))]
    pub days: Option<Vec<String>>,
    /// When the window opens. By default `00:00`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "07:00")]
    pub from: Option<String>,
    /// When the window closes. A time before `from` is on the next day. By default `24:00`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "21:00")]
    pub to: Option<String>,
}

impl RuleWindow {
    /// The error says why the window is not valid.
    pub(crate) fn to_weekly(&self) -> Result<WeeklyWindow, String> {
        if self.days.as_ref().is_some_and(Vec::is_empty) {
            return Err("`days` is empty; leave it out for every day".into());
        }
        let mut parts = self.days.clone().unwrap_or_default();
        if let Some(day) = parts.iter().find(|day| !DAY_NAMES.contains(&day.as_str())) {
            let known = DAY_NAMES.join(", ");
            return Err(format!("{} is not a day; the days are {known}", quote(day)));
        }
        let from = self.from.as_deref().unwrap_or("00:00");
        let to = self.to.as_deref().unwrap_or("24:00");
        for time in [from, to] {
            let is_clock_time = time.starts_with(|first: char| first.is_ascii_digit())
                && time.chars().all(|c| c.is_ascii_digit() || c == ':');
            if !is_clock_time {
                return Err(format!("{} is not a time such as 07:00", quote(time)));
            }
        }
        parts.push(format!("{from}-{to}"));
        parts.join(",").parse()
    }
}

/// A state of the thing, such as a defrost cycle, in which the rule does not fire.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Unless {
    /// The field that shows the state. Its value holds until its next value arrives.
    pub field: String,
    /// The number, boolean or text that the field has in that state.
    pub equals: serde_json::Value,
    /// How long the rule still does not fire after the state has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "20m")]
    pub grace: Option<Period>,
    /// The longest that the state and its `grace` together keep the rule from firing. By default 2
    /// hours.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "2h")]
    pub at_most: Option<Period>,
}

impl Unless {
    pub(crate) fn grace_duration(&self) -> SignedDuration {
        to_duration(self.grace).unwrap_or_default()
    }

    pub(crate) fn max_duration(&self) -> SignedDuration {
        to_duration(self.at_most).unwrap_or(DEFAULT_AT_MOST)
    }
}
