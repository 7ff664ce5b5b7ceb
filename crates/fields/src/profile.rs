//! A profile: units and field settings for every thing that has certain labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{FieldSettings, SettingsByField};

/// Units and field settings for every thing that has the profile's labels. A thing's own setting
/// wins, and then the profiles in order of name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    /// A thing needs all of these labels. Without labels, the profile covers the whole domain.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The unit of each field, by the field's name.
    #[serde(default)]
    pub units: BTreeMap<String, String>,
    /// The settings of each field, by the field's name.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, FieldSettings>)]
    pub fields: SettingsByField,
}

impl Profile {
    /// The prefix of a profile's key in the records table.
    pub const RECORD_PREFIX: &str = "profile#";

    /// Whether the profile applies to a thing with these labels.
    pub fn covers(&self, labels: &BTreeMap<String, String>) -> bool {
        self.labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
    }
}
