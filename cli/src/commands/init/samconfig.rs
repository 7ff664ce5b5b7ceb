//! What `sam deploy` would read from samconfig.toml in the current folder.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

const FILE: &str = "samconfig.toml";
/// SAM reads these where there is no TOML file.
const YAML_FILES: [&str; 2] = ["samconfig.yaml", "samconfig.yml"];
pub const DEFAULT_ENVIRONMENT: &str = "default";

/// The settings in samconfig.toml that identify a stack.
#[derive(Default, Deserialize)]
pub struct SamConfig {
    pub stack_name: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    parameter_overrides: Option<toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
    deploy: Section,
    global: Section,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    parameters: SamConfig,
}

impl SamConfig {
    /// Reads the environment's `deploy` settings, with its `global` settings as the fallback.
    /// `None` if there is no file and the environment is the default.
    pub fn read(environment: &str) -> Result<Option<Self>> {
        let text = match std::fs::read_to_string(FILE) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && environment == DEFAULT_ENVIRONMENT =>
            {
                return Ok(None);
            }
            read => read.with_context(|| format!("cannot read {FILE}"))?,
        };
        let invalid = || format!("{FILE} is not valid");
        let mut environments: BTreeMap<String, toml::Value> =
            toml::from_str(&text).with_context(invalid)?;
        let Environment { deploy, global } = match environments.remove(environment) {
            Some(found) => found.try_into().with_context(invalid)?,
            None if environment == DEFAULT_ENVIRONMENT => Environment::default(),
            None => bail!("{FILE} has no environment `{environment}`"),
        };
        let first = |own: Option<String>, shared: Option<String>| {
            own.or(shared).filter(|value| !value.is_empty())
        };
        Ok(Some(Self {
            stack_name: first(deploy.parameters.stack_name, global.parameters.stack_name),
            region: first(deploy.parameters.region, global.parameters.region),
            profile: first(deploy.parameters.profile, global.parameters.profile),
            parameter_overrides: deploy
                .parameters
                .parameter_overrides
                .or(global.parameters.parameter_overrides),
        }))
    }

    /// The `TablePrefix` that `sam deploy` would give a new stack.
    pub fn table_prefix(&self) -> Option<&str> {
        table_prefix_in(self.parameter_overrides.as_ref()?)
    }

    /// The name of a YAML settings file in the current folder, if there is any. [`Self::read`]
    /// cannot read YAML.
    pub fn yaml_file() -> Option<&'static str> {
        YAML_FILES.into_iter().find(|name| Path::new(name).exists())
    }
}

/// SAM takes parameters as text, as a table or as a list of either, and the last value counts.
fn table_prefix_in(overrides: &toml::Value) -> Option<&str> {
    match overrides {
        toml::Value::String(pairs) => pairs.split_whitespace().rev().find_map(|pair| {
            let value = pair.strip_prefix("TablePrefix=");
            let value =
                value.or_else(|| pair.strip_prefix("ParameterKey=TablePrefix,ParameterValue="))?;
            Some(value.trim_matches(['"', '\'']))
        }),
        toml::Value::Table(parameters) => parameters.get("TablePrefix")?.as_str(),
        toml::Value::Array(parts) => parts.iter().rev().find_map(table_prefix_in),
        _ => None,
    }
}
