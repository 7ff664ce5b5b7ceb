//! The values from which a reader chooses for each of a dashboard's variables.

use std::collections::BTreeSet;

use serde::Serialize;
use series::quote;
use shared::access::{Access, ViewDashboard};
use store::{Name, Result};
use utoipa::ToSchema;

use crate::{inventory::Inventory, storage};

const MAX_VALUES: usize = 1_000;

/// A dashboard's variables, in the order of its definition.
#[derive(Default, Serialize, ToSchema)]
pub struct Variables {
    pub items: Vec<Variable>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A label by which a reader can narrow the widgets.
#[derive(Serialize, ToSchema)]
pub struct Variable {
    pub key: String,
    /// The label's values among the things that the caller can see, sorted.
    pub values: Vec<String>,
}

pub async fn variables(access: &Access<ViewDashboard>, name: &Name) -> Result<Variables> {
    let keys = storage::load(access, name).await?.variables;
    let mut variables = Variables::default();
    if keys.is_empty() {
        return Ok(variables);
    }
    let inventory = Inventory::load(&access.for_widgets()).await?;
    if !inventory.is_complete {
        let warning = "there are too many things to read at once, so values may be missing";
        variables.warnings.push(warning.into());
    }
    for key in keys {
        let things = inventory.things.values();
        let values = BTreeSet::from_iter(things.filter_map(|thing| thing.labels.get(&key)));
        if values.len() > MAX_VALUES {
            variables.warnings.push(format!(
                "only the first {MAX_VALUES} values of {} are listed",
                quote(&key)
            ));
        }
        let values = values.into_iter().take(MAX_VALUES).cloned().collect();
        variables.items.push(Variable { key, values });
    }
    Ok(variables)
}
