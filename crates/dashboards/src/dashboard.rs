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

impl Dashboard {
    /// A dashboard that has only a name.
    pub(crate) fn empty(name: Name) -> Self {
        Self {
            name,
            title: None,
            range: None,
            variables: Vec::new(),
            constants: BTreeMap::new(),
            widgets: Vec::new(),
        }
    }

    pub fn widget(&self, id: &str) -> Option<&Widget> {
        self.widgets.iter().find(|widget| *widget.id == *id)
    }

    /// Puts `new` in the place of `old` wherever a query names it.
    pub(crate) fn replace_thing(&mut self, old: &Name, new: &Name) {
        for widget in &mut self.widgets {
            for query in widget.queries.values_mut().chain([&mut widget.query]) {
                replace_name(&mut query.things, old, new);
                replace_name(&mut query.except, old, new);
            }
        }
    }
}

fn replace_name(names: &mut Vec<Name>, old: &Name, new: &Name) {
    if names.contains(new) {
        names.retain(|name| name != old);
    }
    for name in names.iter_mut().filter(|name| *name == old) {
        *name = new.clone();
    }
}

/// A constant's value from one instant until its next change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    /// A date or a time. Without an offset, it is read in the domain's time zone.
    pub from: String,
    pub value: f64,
}
