//! Replays stored readings against a rule that has not been saved, and changes nothing.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use series::{Range, Zone, time::just_after};
use shared::{
    access::{Access, Edit},
    metrics::{Order, ThingReadings},
};
use store::{Error, Name, Result};
use telemetry::{FieldFilter, ReadingScan, abbreviated_list};
use utoipa::ToSchema;

use super::{limits::MAX_PAGE_SIZE, replay::Replay, samples::Sample, suppression::Suppression};
use crate::{rule::Rule, sampled_things::SampledThings, transition::Verdict};

const PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_THINGS: usize = 20;
/// Enough for a reading each minute.
const MAX_READINGS_PER_THING: usize = 50_000;
const MAX_LISTED_ALERTS: usize = 100;

/// The alerts that a rule would have raised in the last 30 days.
#[derive(Default, Serialize, ToSchema)]
pub struct RulePreview {
    /// How many things were replayed.
    pub things: usize,
    /// How many alerts these things would have had.
    pub count: usize,
    /// The newest 100 of those alerts, newest first.
    pub alerts: Vec<PreviewedAlert>,
    /// What the preview left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// An alert that a rule would have raised.
#[derive(Serialize, ToSchema)]
pub struct PreviewedAlert {
    pub thing: Name,
    #[schema(value_type = String, format = DateTime)]
    pub fired_at: Timestamp,
    /// Null if the alert would still be firing.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resolved_at: Option<Timestamp>,
    /// The value when the alert would have fired.
    pub value: serde_json::Value,
}

/// One thing's values of the fields that a rule names.
#[derive(Default)]
struct History {
    values: Vec<Sample>,
    /// The values of the field of `unless`.
    states: Vec<Sample>,
    /// Whether a limit kept older readings from being read.
    is_cut_short: bool,
}

/// Finds when the rule would have fired, if every reading had arrived at the time that it carries.
pub async fn preview(access: &Access<Edit>, rule: &Rule) -> Result<RulePreview> {
    rule.check().map_err(|error| Error::Invalid(vec![error]))?;
    if rule.silent_for.is_some() {
        return Err(Error::invalid(
            "silent_for",
            "a silence cannot be previewed, because old readings do not show when they arrived",
        ));
    }
    let sampled = SampledThings::read(access, rule, MAX_THINGS).await?;
    access.store().raise_limits_for_things(sampled.things.len());
    let mut preview = RulePreview {
        warnings: sampled.warnings(),
        ..RulePreview::default()
    };
    let zone = &access.stored_domain().value.timezone;
    let mut is_complete = sampled.is_complete;
    let mut cut_short = Vec::new();
    for thing in sampled.things {
        if access.store().is_budget_spent() {
            is_complete = false;
            break;
        }
        let readings = ThingReadings::for_caller(access, thing);
        let history = History::read(rule, &readings).await?;
        if history.is_cut_short {
            cut_short.push(readings.thing().thing.clone());
        }
        preview.add(history.replay(rule, zone, &readings));
    }
    if !is_complete {
        let count = preview.things;
        let warning = format!("only the rule's first {count} things were replayed");
        preview.warnings.push(warning);
    }
    if !cut_short.is_empty() {
        let names = abbreviated_list(&cut_short);
        let warning = format!("things with too many readings, whose oldest were left out: {names}");
        preview.warnings.push(warning);
    }
    Ok(preview)
}

impl RulePreview {
    /// Adds the alerts of one thing.
    fn add(&mut self, alerts: Vec<PreviewedAlert>) {
        self.things += 1;
        self.count += alerts.len();
        self.alerts.extend(alerts);
        self.alerts
            .sort_by_key(|alert| std::cmp::Reverse(alert.fired_at));
        self.alerts.truncate(MAX_LISTED_ALERTS);
    }
}

impl History {
    async fn read(rule: &Rule, readings: &ThingReadings) -> Result<Self> {
        let now = readings.now();
        let period = Range {
            from: now - PERIOD,
            to: just_after(now),
        };
        let state_field = rule.unless.as_ref().map(|unless| &unless.field);
        let fields = FieldFilter::from_iter(rule.field.iter().chain(state_field).cloned());
        let range = period.intersection(readings.retained_range());
        let mut scan = ReadingScan::new(readings, range, Order::Desc, &fields);
        let mut history = Self::default();
        let mut count = 0;
        while let Some(page) = scan.next_readings(MAX_PAGE_SIZE).await? {
            count += page.len();
            for reading in page {
                if state_field.is_some_and(|field| reading.fields.contains_key(field)) {
                    let state = Sample::new(state_field, reading.clone(), SignedDuration::ZERO);
                    history.states.push(state);
                }
                let sample = Sample::new(rule.field.as_ref(), reading, SignedDuration::ZERO);
                if sample.would_change_state(rule, false).is_some() {
                    history.values.push(sample);
                }
            }
            if count >= MAX_READINGS_PER_THING || readings.is_budget_spent() {
                history.is_cut_short = !scan.is_done();
                break;
            }
        }
        Ok(history)
    }

    fn replay(self, rule: &Rule, zone: &Zone, readings: &ThingReadings) -> Vec<PreviewedAlert> {
        let suppression = Suppression::new(rule, zone, self.states);
        let now = readings.now();
        let mut replay = Replay::new(rule, self.values, suppression, Timestamp::MIN, now);
        let mut alerts = Vec::new();
        while let Verdict::Transition(start) = replay.next_transition(false, Timestamp::MIN) {
            alerts.push(PreviewedAlert {
                thing: readings.thing().thing.clone(),
                fired_at: start.at,
                resolved_at: replay.end_of_breach(),
                value: start.value_as_json().unwrap_or_default(),
            });
        }
        alerts
    }
}
