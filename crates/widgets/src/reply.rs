//! The reply that holds a widget's data.

use std::collections::BTreeMap;

use alerting::Alert;
use jiff::Timestamp;
use serde::Serialize;
use series::{Period, Value};
use shared::metrics::ThingReadings;
use store::Name;
use telemetry::{LatestValues, TimedValue};
use utoipa::ToSchema;

/// All that is needed to draw one widget.
#[derive(Default, Serialize, ToSchema)]
pub struct WidgetData {
    /// Buckets as the aggregate route gives them, things with their latest values, or alerts. The
    /// widget's kind decides which.
    #[schema(value_type = Vec<Object>)]
    pub(crate) items: Vec<Item>,
    /// Says what the reply leaves out or estimates, and why a formula has no value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    /// The start of the range.
    #[schema(format = DateTime)]
    pub(crate) from: String,
    /// The end of the range.
    #[schema(format = DateTime)]
    pub(crate) to: String,
    /// The domain's time zone.
    pub(crate) timezone: String,
    /// The size of the items' buckets. It is absent if the whole range is one bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) every: Option<String>,
    /// How the items are grouped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<String>,
    /// The values that the items have, in display order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<DataColumn>,
    /// The things in `items`, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) things: BTreeMap<String, ShownThing>,
    /// For a table with `totals`: the sum of each column of amounts, by the column's key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) totals: BTreeMap<String, Value>,
    /// For a `value` with one figure: how the figure moved within the range.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) trend: Vec<TrendPoint>,
    /// For a `value`: the time of the newest reading behind it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) latest_at: Option<Timestamp>,
    /// For a `line`: when rules fired within the range.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) alerts: Vec<AlertPeriod>,
    /// For a `map`: how many of its things have no position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) without_position: Option<usize>,
    /// For a `map`: whether there are so many things with a `location` that their readings were not read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) statuses_omitted: bool,
    /// For a `control`: whether the caller may change the desired state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) can_control: Option<bool>,
}

impl WidgetData {
    /// Adds the warnings that the reply does not have yet.
    pub(crate) fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// Adds the display name of a thing that is in the items.
    pub(crate) fn show_thing(&mut self, readings: &ThingReadings) {
        let thing = readings.thing();
        let name = thing.name.clone();
        self.things
            .insert(thing.thing.to_string(), ShownThing { name });
    }
}

/// One entry of `items`.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Item {
    Figures(BTreeMap<String, Value>),
    Latest(LatestValues),
    Status(Box<StatusItem>),
    Alert(Box<Alert>),
    Control(ControlItem),
}

/// Describes the values that the items have under one key.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = WidgetDataColumn)]
pub(crate) struct DataColumn {
    pub key: String,
    /// The heading.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(rename = "fn", skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// In place of `unit`, if the items differ in it: the unit for each thing or label value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
    /// How long one of the field's values stands for the present, if the field has this setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "1h")]
    pub hold: Option<Period>,
    /// Whether the sum of the column's values means something.
    #[serde(skip)]
    pub can_be_summed: bool,
}

/// What a widget shows of a thing.
#[derive(Serialize, ToSchema)]
pub(crate) struct ShownThing {
    /// The display name.
    pub name: Option<String>,
}

/// One bucket of a trend.
#[derive(Serialize, ToSchema)]
pub(crate) struct TrendPoint {
    #[schema(format = DateTime)]
    pub timestamp: String,
    #[schema(value_type = f64)]
    pub value: Value,
}

/// A time in which a rule fired.
#[derive(Serialize, ToSchema)]
pub(crate) struct AlertPeriod {
    /// Present if the chart has a series for each thing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thing: Option<Name>,
    pub rule: Name,
    /// Null for a silence rule.
    pub field: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    /// Null while the rule fires.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub to: Option<Timestamp>,
}

/// A thing in a grid of statuses or on a map.
#[derive(Serialize)]
pub(crate) struct StatusItem {
    pub thing: Name,
    /// `None` if it depends on readings that were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// The outer `None` means that the readings were not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<Option<Timestamp>>,
    pub fields: BTreeMap<String, TimedValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<FiringAlert>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<MapPosition>,
    /// Pairs of latitude and longitude, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub track: Vec<[f64; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Disabled,
    Alert,
    Never,
    Stale,
    Ok,
}

#[derive(Serialize)]
pub(crate) struct FiringAlert {
    pub rule: Name,
    pub condition: String,
    pub field: Option<String>,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct MapPosition {
    pub latitude: f64,
    pub longitude: f64,
    /// `None` for a thing's fixed `location`.
    pub timestamp: Option<Timestamp>,
}

/// One property of a thing's state.
#[derive(Serialize)]
pub(crate) struct ControlItem {
    pub thing: Name,
    pub desired: Option<serde_json::Value>,
    pub reported: Option<serde_json::Value>,
    pub state: ControlState,
    /// When the desired value was set, until the thing reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ControlState {
    Confirmed,
    Pending,
    Failed,
    Unknown,
}
