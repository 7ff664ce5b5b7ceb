//! What a widget asks of the readings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::ToSchema;

/// Selects things and fields, and says how to aggregate them. The properties mean the same as the
/// parameters of the aggregate route.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WidgetQuery {
    /// Only these things.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub things: Vec<Name>,
    /// Only things with all these labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Only these fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The functions, separated by commas. Without any, `value`, `table` and `status` show the
    /// latest values, and charts show means.
    #[serde(rename = "fn", skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The size of a bucket, such as `1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// Groups by `thing`, or by labels as in `label:flat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Moves the edges of the buckets by local clock time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    /// Only these weekly windows count, such as `mon-fri,08:00-15:00`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub during: Vec<String>,
    /// Only this many groups, highest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<i64>,
    /// Only this many groups, lowest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottom: Option<i64>,
    /// The value that `time_above` and `time_below` compare with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// What an empty bucket shows: `none`, `null` or `previous`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<String>,
    /// How a value moves until the next value: `linear` or `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<String>,
    /// The longest time that one value stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// What a fall means for `increase`: `resets`, `meter` or `net`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counter: Option<String>,
    /// A meter's fastest real growth, in units an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rate: Option<f64>,
    /// Whether the dashboard's variables leave this query as it is, as suits a main meter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_variables: bool,
}
