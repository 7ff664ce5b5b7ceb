//! The text of notifications: what happened, to which thing, with what value, and since when.

use std::collections::BTreeMap;

use fields::{FieldModel, FieldSettings};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};
use series::time::{floor_second, from_second};
use shared::models::{Domain, Thing};
use store::{Error, Name, Result, random_id};

use crate::alert::{Alert, CloseReason};

/// The limit on each piece of user-supplied text, so that a message fits every kind of channel.
const MAX_CHARS: usize = 80;
/// A double holds about this many digits.
const MAX_DECIMALS: u8 = 15;
/// A larger number is shown as it is, because a double could change its last digits.
const MAX_ROUNDED: f64 = 1e15;

/// The event that a notice reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoticeKind {
    Fired,
    Reminder,
    Resolved,
    /// An alert that was already over when its readings arrived.
    Late,
    Test,
}

impl NoticeKind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Fired => "fired",
            Self::Reminder => "reminder",
            Self::Resolved => "resolved",
            Self::Late => "late",
            Self::Test => "test",
        }
    }
}

/// One notification. Its title and text are single lines of plain text, which each kind of channel
/// escapes in its own way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Stays the same across retries, so that a receiver can detect duplicates.
    pub id: String,
    pub kind: NoticeKind,
    pub at: Timestamp,
    pub title: String,
    pub text: String,
    /// The alert as JSON. For a test, the names of the domain and the channel.
    pub data: String,
}

/// Truncates user-supplied text, and replaces control characters, line breaks and bidirectional
/// overrides with spaces.
fn sanitize(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let kept = text
        .chars()
        .take(MAX_CHARS)
        .map(|c| if is_unsafe(c) { ' ' } else { c });
    kept.chain(text.chars().nth(MAX_CHARS).map(|_| '…'))
        .collect()
}

/// `Display name (name)`, or only the name if there is no different display name.
fn full_name(display_name: Option<&String>, name: &str) -> String {
    match display_name {
        Some(display_name) if display_name != name => {
            format!("{} ({name})", sanitize(display_name))
        }
        _ => name.to_owned(),
    }
}

/// Formats a number with `decimals` decimals. It adds more if the result would be on another side of
/// a threshold than the number is, so that no notice says "8.0, above 8".
fn round(number: &Number, decimals: u8, thresholds: &[f64]) -> String {
    let Some(exact) = number.as_f64().filter(|exact| exact.abs() < MAX_ROUNDED) else {
        return number.to_string();
    };
    let sides =
        |value: f64| Vec::from_iter(thresholds.iter().map(|limit| value.partial_cmp(limit)));
    for decimals in decimals..=MAX_DECIMALS {
        // `format!` alone would round a half to the even digit. Adding zero turns -0 into 0.
        let scale = 10_f64.powi(decimals.into());
        let rounded = (exact * scale).round() / scale + 0.0;
        if sides(rounded) == sides(exact) {
            return format!("{rounded:.*}", usize::from(decimals));
        }
    }
    number.to_string()
}

/// An event of an alert, with everything that its notice mentions.
pub(crate) struct AlertEvent<'a> {
    pub kind: NoticeKind,
    pub at: Timestamp,
    pub alert: &'a Alert,
    /// The number of reminders so far, which gives each reminder its own id.
    pub reminders: u32,
    pub domain: &'a Domain,
    pub thing: Option<&'a Thing>,
    pub field_model: &'a FieldModel,
    /// The value that resolved the alert.
    pub resolving_value: Option<&'a Value>,
}

impl AlertEvent<'_> {
    pub fn to_notice(&self) -> Notice {
        let Self { alert, domain, .. } = self;
        let display_name = self.thing.and_then(|thing| thing.name.as_ref());
        let short_name = sanitize(display_name.map_or(&*alert.thing, String::as_str));
        let thing_name = full_name(display_name, &alert.thing);
        let domain_name = full_name(domain.name.as_ref(), &domain.domain);
        Notice {
            id: format!("msg_{}_{}{}", alert.id, self.kind.as_str(), self.reminders),
            kind: self.kind,
            at: self.at,
            title: format!("{}: {short_name}: {}", self.label(), self.condition()),
            text: format!(
                "{}. Thing: {thing_name} in {domain_name}. Rule: {}.",
                self.summary(),
                alert.rule
            ),
            data: json!(alert).to_string(),
        }
    }

    fn label(&self) -> &'static str {
        match self.kind {
            NoticeKind::Resolved if self.alert.reason.is_some() => "Closed",
            NoticeKind::Resolved => "Resolved",
            NoticeKind::Late => "Late alert",
            NoticeKind::Reminder => "Still firing",
            NoticeKind::Fired | NoticeKind::Test => "Firing",
        }
    }

    /// The condition for the title, such as `temp above 8 °C`.
    fn condition(&self) -> String {
        let field = self.field();
        let threshold = self.threshold();
        match self.alert.value {
            Value::Null if field.is_empty() => threshold,
            Value::Null => format!("{field} {threshold}"),
            _ => format!("{field} {threshold}{}", self.unit_suffix()),
        }
    }

    /// The start of the notice's text, which says what happened.
    fn summary(&self) -> String {
        let since = self.start_time();
        let ended = self.local_time(self.alert.resolved_at.unwrap_or(self.at));
        match (self.kind, self.alert.reason, self.resolving_value) {
            (NoticeKind::Resolved, Some(reason), _) => {
                format!("{} at {ended}. It began at {since}", reason.description())
            }
            (NoticeKind::Resolved, None, Some(value)) => format!(
                "{} is {} at {ended}. It began at {since}",
                self.field(),
                self.with_unit(value)
            ),
            (NoticeKind::Resolved, None, None) if !self.alert.value.is_null() => format!(
                "No further report of {} by {ended}. It began at {since}",
                self.condition()
            ),
            (NoticeKind::Resolved, None, None) => {
                format!("Reporting again at {ended}. It was silent from {since}")
            }
            (NoticeKind::Late, ..) => format!(
                "{}, until {ended}. This notice is late: the readings came at {}",
                self.breach(),
                self.local_time(self.at)
            ),
            _ => self.breach(),
        }
    }

    /// Describes the breach and when it began. A silence alert has no value.
    fn breach(&self) -> String {
        let field = self.field();
        let since = self.start_time();
        match &self.alert.value {
            Value::Null if field.is_empty() => format!("No reading since {since}"),
            Value::Null => format!("No {field} since {since}"),
            value => {
                let verb = if self.kind == NoticeKind::Fired {
                    "is"
                } else {
                    "was"
                };
                let value = self.with_unit(value);
                let threshold = self.threshold();
                let unit = self.unit_suffix();
                format!("{field} {verb} {value}, {threshold}{unit} since {since}")
            }
        }
    }

    fn field_settings(&self) -> Option<&FieldSettings> {
        self.field_model.settings(self.alert.field.as_ref()?)
    }

    /// The field's display name, or else its name.
    fn field(&self) -> String {
        let display_name = self
            .field_settings()
            .and_then(|settings| settings.name.as_ref())
            .filter(|name| !name.trim().is_empty());
        let name = display_name.or(self.alert.field.as_ref());
        sanitize(name.map_or("", String::as_str))
    }

    /// The alert's condition without its field, such as `above 8`.
    fn threshold(&self) -> String {
        let field = self.alert.field.as_deref().unwrap_or_default();
        let condition = &self.alert.condition;
        sanitize(
            condition
                .strip_prefix(field)
                .unwrap_or(condition)
                .trim_start(),
        )
    }

    /// A space and the field's unit. Empty if the field has no unit.
    fn unit_suffix(&self) -> String {
        let field = self.alert.field.as_ref();
        field
            .and_then(|field| self.field_model.unit(field))
            .filter(|unit| !unit.is_empty())
            .map(|unit| format!(" {}", sanitize(unit)))
            .unwrap_or_default()
    }

    fn with_unit(&self, value: &Value) -> String {
        let decimals = self.field_settings().and_then(|settings| settings.decimals);
        let condition = self.threshold();
        let words = condition.split(' ');
        let thresholds: Vec<f64> = words.filter_map(|word| word.parse().ok()).collect();
        let text = match (value, decimals) {
            (Value::Number(number), Some(decimals)) => round(number, decimals, &thresholds),
            _ => value.to_string(),
        };
        format!("{}{}", sanitize(&text), self.unit_suffix())
    }

    /// When the breach began, followed by the name of the time zone.
    fn start_time(&self) -> String {
        format!(
            "{} ({})",
            self.local_time(self.alert.since),
            self.domain.timezone
        )
    }

    /// Formats a time in the domain's time zone, to the second.
    fn local_time(&self, at: Timestamp) -> String {
        let whole_second = from_second(floor_second(at));
        self.domain
            .timezone
            .format(whole_second)
            .replacen('T', " ", 1)
    }
}

impl Notice {
    /// The alert that the notice is about. This fails for a test.
    pub(crate) fn alert(&self) -> Result<Alert> {
        serde_json::from_str(&self.data).map_err(Error::storage)
    }

    /// The start of the title, such as `Firing`.
    fn label(&self) -> &str {
        self.title.split(':').next().unwrap_or_default()
    }

    pub(crate) fn for_test(domain: &Domain, channel: &Name, at: Timestamp) -> Self {
        Self {
            id: format!("msg_{}_test", random_id()),
            kind: NoticeKind::Test,
            at,
            title: format!("Test of the channel {channel}"),
            text: format!(
                "Alerts of {} can reach you here.",
                full_name(domain.name.as_ref(), &domain.domain)
            ),
            data: json!({"domain": domain.domain, "channel": channel}).to_string(),
        }
    }
}

/// The title of a message. For several notices it is a count, such as
/// `5 notifications in Acme (acme): 4 firing, 1 resolved`.
pub(crate) fn title_of(notices: &[Notice], domain: &Domain) -> String {
    if let [notice] = notices {
        return notice.title.clone();
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for notice in notices {
        *counts.entry(notice.label().to_lowercase()).or_default() += 1;
    }
    let counts = counts
        .iter()
        .map(|(label, count)| format!("{count} {label}"));
    format!(
        "{} notifications in {}: {}",
        notices.len(),
        full_name(domain.name.as_ref(), &domain.domain),
        Vec::from_iter(counts).join(", ")
    )
}

impl CloseReason {
    fn description(self) -> &'static str {
        match self {
            Self::RuleChanged => "The rule was changed",
            Self::RuleDeleted => "The rule was deleted",
            Self::NotCovered => "The rule ceased to cover the thing",
            Self::ThingDisabled => "The thing was disabled",
            Self::ThingDeleted => "The thing was deleted",
            Self::ThingTransferred => "The thing was renamed, moved or absorbed",
            Self::DomainSuspended => "The domain was suspended",
            Self::ScopeEnded => "Your access ended",
        }
    }
}
