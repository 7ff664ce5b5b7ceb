//! The definition of a widget.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::ToSchema;

use crate::{WidgetQuery, schema::extensible_schema};

/// What a widget shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WidgetKind {
    Value,
    Status,
    Line,
    Bar,
    Table,
    Map,
    Alerts,
    Text,
    Control,
}

/// One tile of a dashboard.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Widget {
    /// Identifies the widget within its dashboard.
    pub id: Name,
    pub kind: WidgetKind,
    /// The heading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The place on a wide screen. Without it, the widget takes the next free place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// Replaces the dashboard's `range` for this widget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The widget's query. With `queries`, each of them inherits what it does not set itself.
    #[serde(flatten)]
    #[schema(schema_with = extensible_schema::<WidgetQuery>)]
    pub query: WidgetQuery,
    /// For `value`, `bar` and `table`: the queries that formulas use by name. Each has one field and
    /// one function.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub queries: BTreeMap<String, WidgetQuery>,
    /// An expression over `queries` and the dashboard's `constants`, such as `kwh * price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// For `table`: one formula for each column, in place of `formula`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Column>,
    /// Replaces the field's unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Replaces the field's number of decimals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
    /// Colours values, and draws a line across a chart. The first limit that a value passes wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// For `value`: shows the figure on a gauge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gauge: Option<Gauge>,
    /// For `bar`: stacks the series.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stacked: bool,
    /// For `table`: adds a row of totals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub totals: bool,
    /// For `text`: the note. It is plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// For `map`: the fields that hold a moving thing's position. By default the usual names are
    /// looked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    /// For `map`: draws where the things have been within the range.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tracks: bool,
    /// For `control`: what it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
}

impl Widget {
    /// A widget with the default value in every other property.
    pub(crate) fn new(id: Name, kind: WidgetKind) -> Self {
        Self {
            id,
            kind,
            title: None,
            layout: None,
            range: None,
            query: WidgetQuery::default(),
            queries: BTreeMap::new(),
            formula: None,
            columns: Vec::new(),
            unit: None,
            decimals: None,
            limits: Vec::new(),
            gauge: None,
            stacked: false,
            totals: false,
            text: None,
            position: None,
            tracks: false,
            control: None,
        }
    }

    /// The queries that the widget runs, each with what it inherits. A note runs none.
    pub fn effective_queries(&self) -> Vec<WidgetQuery> {
        if self.kind == WidgetKind::Text {
            return Vec::new();
        }
        if self.queries.is_empty() {
            return vec![self.query.clone()];
        }
        let named = self.queries.values();
        named.map(|query| query.inheriting(&self.query)).collect()
    }

    /// The widget's `formula`, or the formulas of its `columns`.
    pub(crate) fn formulas(&self) -> impl Iterator<Item = &String> {
        let columns = self.columns.iter().map(|column| &column.formula);
        self.formula.iter().chain(columns)
    }
}

/// A rectangle on a grid of 12 columns.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// The first column, from 0.
    pub x: u8,
    /// The first row, from 0.
    pub y: u16,
    /// The number of columns.
    pub width: u8,
    /// The number of rows.
    pub height: u8,
}

impl Layout {
    pub(crate) const COLUMNS: u8 = 12;
}

/// A computed column of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// The heading.
    pub title: String,
    /// An expression over the widget's `queries` and the dashboard's `constants`.
    pub formula: String,
    /// The unit of the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// How many decimals people see.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
}

/// A bound on values. It has either `above` or `below`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// Greater values pass the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<f64>,
    /// Smaller values pass the limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<f64>,
    /// The default is `red`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<LimitColor>,
    /// What passing the limit means, such as "Too warm".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// The colour of values that pass a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitColor {
    Red,
    Amber,
    Green,
    Blue,
}

/// The ends of a gauge.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Gauge {
    pub min: f64,
    pub max: f64,
}

/// The fields of a position, in degrees.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub latitude: String,
    pub longitude: String,
}

/// An input that changes one property of a thing's desired state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub input: ControlInput,
    /// The property of the state.
    pub state: String,
    /// What a switch sets when it is turned on, and what a button sets. The default is `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on: Option<serde_json::Value>,
    /// What a switch sets when it is turned off. The default is `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub off: Option<serde_json::Value>,
    /// A slider's lowest value. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// A slider's highest value. The default is 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// A slider's step. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<f64>,
    /// A change has failed if the thing has not reported it after this long. The default is `1m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
}

/// The kind of input that a control shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ControlInput {
    Switch,
    Slider,
    Button,
}
