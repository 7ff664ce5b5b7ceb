//! The definition of a dashboard.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::ToSchema;

use crate::Widget;

/// A saved page of widgets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Dashboard {
    /// The name in the path.
    pub name: Name,
    /// The heading. The default is the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The time that the widgets show: a span up to now such as `-7d`, or `today`, `yesterday`,
    /// `this_week`, `last_week`, `this_month`, `last_month`, `this_year` or `last_year`. The default
    /// is `-1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<String>,
    /// The keys of the labels by which a reader can narrow the widgets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Values that formulas can use by name. Each is a list of changes, oldest first.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub constants: BTreeMap<String, Vec<Constant>>,
    #[serde(default)]
    pub widgets: Vec<Widget>,
}

/// A constant's value from one instant until its next change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    /// A date or a time. Without an offset, it is read in the domain's time zone.
    pub from: String,
    pub value: f64,
}
