//! Changes many things at once, from flags or from a file.

mod aliases;
mod difference;
mod plan;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use store::Name;

pub use self::plan::Plan;
use super::{Admin, thing_list::Filter};
use crate::client::paths;

/// The things that `thing update` changes.
#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("selection").required(true).multiple(true))]
pub struct Selection {
    /// The things' names in the API
    #[arg(group = "selection", conflicts_with_all = ["with_label", "search", "all", "from"])]
    things: Vec<Name>,
    /// The domain
    #[arg(long, short)]
    pub domain: Name,
    /// Change the things that have this label; can be repeated
    #[arg(long, group = "selection", value_name = "KEY:VALUE")]
    with_label: Vec<String>,
    /// Change the things that `thing list --search` finds for this text
    #[arg(long, group = "selection", value_name = "TEXT")]
    search: Option<String>,
    /// Change all things of the domain
    #[arg(long, group = "selection", conflicts_with_all = ["with_label", "search", "from"])]
    all: bool,
    /// A table with a row for each thing to change, or - for standard input
    #[arg(long, group = "selection", conflicts_with_all = ["with_label", "search"], value_name = "FILE")]
    from: Option<PathBuf>,
}

impl Selection {
    /// The thing, if exactly one is selected by its name.
    pub fn only_thing(&self) -> Option<&Name> {
        self.things.first().filter(|_| self.things.len() == 1)
    }

    /// Works out how the selected things would change. `settings` is a merge patch.
    pub fn plan(&self, admin: &Admin, settings: &Value) -> Result<Plan> {
        if let Some(file) = &self.from {
            return Plan::of_file(admin, &self.domain, file, settings);
        }
        ensure!(
            settings.as_object().is_some_and(|patch| !patch.is_empty()),
            "give a setting to change; --help lists them"
        );
        let things = self.fetch(admin)?;
        ensure!(!things.is_empty(), "no thing is selected");
        Ok(Plan::of_settings(&self.domain, things, settings))
    }

    fn fetch(&self, admin: &Admin) -> Result<Vec<Value>> {
        if !self.things.is_empty() {
            let fetch = |name: &Name| {
                let thing = admin.client.get(&paths::thing(&self.domain, name));
                thing.with_context(|| format!("`{name}` cannot be changed"))
            };
            let names = BTreeSet::from_iter(&self.things);
            return names.into_iter().map(fetch).collect();
        }
        // An unset shell variable must not select every thing.
        let is_blank = |text: &String| text.trim().is_empty();
        ensure!(
            !self.search.as_ref().is_some_and(is_blank),
            "--search is empty; --all selects all things"
        );
        let filter = Filter {
            label: self.with_label.clone(),
            search: self.search.clone(),
            ..Filter::all(&self.domain)
        };
        admin.client.list(&filter.things_path())
    }
}
