//! What people are told: what, where, the value with its unit, and since when.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::time::{floor_second, from_second};
use shared::models::{Domain, Thing};
use store::{Name, random_id};

use crate::{Alert, CloseReason};

/// Of each piece of users' text, so that a message fits every kind of channel.
const MAX_CHARS: usize = 80;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoticeKind {
    Fired,
    Reminder,
    Resolved,
    /// Of an alert that was already over when its readings arrived.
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

/// Plain text in single lines. Each kind of channel escapes it in its own way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The same on every try.
    pub id: String,
    pub kind: NoticeKind,
    pub at: Timestamp,
    pub title: String,
    pub text: String,
    /// The alert, as JSON.
    pub data: String,
}

/// Short, on one line, and without the marks that turn the direction of text.
fn plain(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let kept = text
        .chars()
        .take(MAX_CHARS)
        .map(|c| if is_unsafe(c) { ' ' } else { c });
    kept.chain(text.chars().nth(MAX_CHARS).map(|_| '…'))
        .collect()
}

fn called(display: Option<&String>, name: &str) -> String {
    display.filter(|display| *display != name).map_or_else(
        || name.to_owned(),
        |display| format!("{} ({name})", plain(display)),
    )
}

impl Notice {
    /// `latest` is the value that ended the alert. `number` tells an alert's notices of one kind apart.
    pub(crate) fn for_alert(
        kind: NoticeKind,
        number: u32,
        alert: &Alert,
        (domain, thing): (&Domain, Option<&Thing>),
        latest: Option<&Value>,
        at: Timestamp,
    ) -> Self {
        let unit = thing
            .zip(alert.field.as_ref())
            .and_then(|(thing, field)| thing.units.get(field));
        let unit = unit
            .map(|unit| format!(" {}", plain(unit)))
            .unwrap_or_default();
        let local = |at| {
            domain
                .timezone
                .format(from_second(floor_second(at)))
                .replacen('T', " ", 1)
        };
        let field = alert.field.as_deref().unwrap_or_default();
        let since = format!("{} ({})", local(alert.since), domain.timezone);
        let limit = plain(
            alert
                .condition
                .strip_prefix(field)
                .unwrap_or(&alert.condition)
                .trim_start(),
        );
        let field = plain(field);
        let shown = |value: &Value| format!("{}{unit}", plain(&value.to_string()));
        let (problem, now) = match &alert.value {
            Value::Null if field.is_empty() => (limit, format!("No reading since {since}")),
            Value::Null => (
                format!("{field} {limit}"),
                format!("No {field} since {since}"),
            ),
            value => {
                let verb = if kind == NoticeKind::Fired {
                    "is"
                } else {
                    "was"
                };
                (
                    format!("{field} {limit}{unit}"),
                    format!(
                        "{field} {verb} {}, {limit}{unit} since {since}",
                        shown(value)
                    ),
                )
            }
        };
        let ended = local(alert.resolved_at.unwrap_or(at));
        let (label, news) = match (kind, alert.reason, latest) {
            (NoticeKind::Resolved, Some(reason), _) => (
                "Closed",
                format!("{} at {ended}. It began at {since}", reason.description()),
            ),
            (NoticeKind::Resolved, _, Some(value)) => (
                "Resolved",
                format!(
                    "{field} is {} at {ended}. It began at {since}",
                    shown(value)
                ),
            ),
            (NoticeKind::Resolved, ..) => (
                "Resolved",
                format!("Reporting again at {ended}. It was silent from {since}"),
            ),
            (NoticeKind::Late, ..) => (
                "Late alert",
                format!(
                    "{now}, until {ended}. This notice is late: the readings came at {}",
                    local(at)
                ),
            ),
            (NoticeKind::Reminder, ..) => ("Still firing", now),
            _ => ("Firing", now),
        };
        let display = thing.and_then(|thing| thing.name.as_ref());
        let place = format!(
            "{} in {}",
            called(display, &alert.thing),
            called(domain.name.as_ref(), &domain.domain)
        );
        Self {
            id: format!("msg_{}_{}{number}", alert.id, kind.as_str()),
            kind,
            at,
            title: format!(
                "{label}: {}: {problem}",
                plain(display.map_or(&*alert.thing, String::as_str))
            ),
            text: format!("{news}. Thing: {place}. Rule: {}.", alert.rule),
            data: json!(alert).to_string(),
        }
    }

    pub(crate) fn for_test(domain: &Domain, channel: &Name, at: Timestamp) -> Self {
        Self {
            id: format!("msg_{}_test", random_id()),
            kind: NoticeKind::Test,
            at,
            title: format!("Test of the channel {channel}"),
            text: format!(
                "Alerts of {} can reach you here.",
                called(domain.name.as_ref(), &domain.domain)
            ),
            data: json!({"domain": domain.domain, "channel": channel}).to_string(),
        }
    }
}

impl CloseReason {
    fn description(self) -> &'static str {
        match self {
            Self::RuleChanged => "The rule was changed",
            Self::RuleDeleted => "The rule was deleted",
            Self::NotCovered => "The rule ceased to cover the thing",
            Self::ThingDisabled => "The thing was disabled",
            Self::ThingDeleted => "The thing was deleted",
            Self::DomainSuspended => "The domain was suspended",
        }
    }
}
