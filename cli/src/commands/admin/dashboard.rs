//! `thingstead dashboard`: manages the dashboards of a domain.

use std::path::PathBuf;

use anyhow::Result;
use store::Name;

use super::{Admin, json_file};
use crate::{client::paths, output};

const PUT_HELP: &str = r#"Example of a file:
  {"title": "Flat", "range": "-1y", "widgets": [{"id": "use", "kind": "bar",
   "fields": ["total"], "fn": "increase", "every": "1mo"}]}"#;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a domain's dashboards
    List {
        /// The domain
        #[arg(long, short)]
        domain: Name,
    },
    /// Print a dashboard as JSON, which `put` accepts
    Show(Dashboard),
    /// Create a dashboard from a JSON file, or replace it whole
    #[command(after_help = PUT_HELP)]
    Put {
        #[command(flatten)]
        dashboard: Dashboard,
        /// The JSON file, or - for standard input
        file: PathBuf,
    },
    /// Delete a dashboard. Its share links stop working
    Delete(Dashboard),
}

#[derive(clap::Args)]
pub struct Dashboard {
    /// The dashboard's name
    name: Name,
    /// The domain
    #[arg(long, short)]
    domain: Name,
}

impl Dashboard {
    fn path(&self) -> String {
        paths::dashboard(&self.domain, &self.name)
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List { domain } => list(admin, &domain),
        Command::Show(dashboard) => {
            output::json(format!("{:#}", admin.client.get(&dashboard.path())?));
            Ok(())
        }
        Command::Put { dashboard, file } => {
            let done = format!("Saved the dashboard {}.", dashboard.name);
            json_file::put(admin, &dashboard.path(), &file, &done)
        }
        Command::Delete(dashboard) => {
            let done = format!("Deleted the dashboard {}.", dashboard.name);
            admin.delete(&dashboard.path(), &done)
        }
    }
}

fn list(admin: &Admin, domain: &Name) -> Result<()> {
    let mut dashboards = admin.client.list(&paths::dashboards(domain))?;
    if !admin.json {
        // A table has room only for the number of widgets.
        for dashboard in &mut dashboards {
            let count = dashboard["widgets"].as_array().map_or(0, Vec::len);
            dashboard["widgets"] = count.into();
        }
    }
    admin.print_list(&dashboards, &["name", "title", "widgets"]);
    Ok(())
}
