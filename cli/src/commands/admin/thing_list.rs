//! Selects things by prefix, label or search, to list or to export them.

use std::io::{self, BufWriter, IsTerminal};

use anyhow::Result;
use store::Name;
use telemetry::MAX_LAST_SEEN_THINGS;

use super::{Admin, thing_file};
use crate::{
    client::{paths, with_query},
    output, say,
};

const THINGS_PER_PAGE: usize = 1_000;

#[derive(clap::Args)]
pub struct Filter {
    /// The domain
    #[arg(long, short)]
    pub domain: Name,
    /// Only things whose name starts with this prefix
    #[arg(long)]
    pub prefix: Option<String>,
    /// Only things with this label; can be repeated
    #[arg(long, value_name = "KEY:VALUE")]
    pub label: Vec<String>,
    /// Only things with this text in their name, display name, an alias or a label, in any case
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
}

impl Filter {
    /// Selects all things of the domain.
    pub fn all(domain: &Name) -> Self {
        Self {
            domain: domain.clone(),
            prefix: None,
            label: Vec::new(),
            search: None,
        }
    }

    /// The path that lists the selected things by name.
    pub fn things_path(&self) -> String {
        self.with_query(&paths::things(&self.domain), THINGS_PER_PAGE)
    }

    fn with_query(&self, path: &str, limit: usize) -> String {
        let labels = self.label.iter();
        let labels = labels.map(|label| ("label", Some(label.clone())));
        let others = [
            ("prefix", self.prefix.clone()),
            ("search", self.search.clone()),
            ("limit", Some(limit.to_string())),
        ];
        with_query(path, labels.chain(others))
    }
}

/// Prints the things that have been quiet longest first.
pub fn print_last_seen(admin: &Admin, filter: &Filter) -> Result<()> {
    // Every page reads every thing, so ask for a single page.
    let path = filter.with_query(&paths::last_seen(&filter.domain), MAX_LAST_SEEN_THINGS);
    let mut things = admin.client.list(&path)?;
    for thing in &mut things {
        if !admin.json && thing["last_seen"].is_null() {
            thing["last_seen"] = "never".into();
        }
    }
    admin.print_list(&things, &["thing", "name", "last_seen"]);
    Ok(())
}

/// Prints the things as CSV, unless `--json` is given.
pub fn export(admin: &Admin, filter: &Filter) -> Result<()> {
    let things = admin.client.list(&filter.things_path())?;
    if things.is_empty() {
        output::warning("no thing is selected");
    }
    if admin.json {
        admin.print_list(&things, &[]);
        return Ok(());
    }
    if !io::stdout().is_terminal() {
        return thing_file::write_csv(&things, &mut BufWriter::new(io::stdout().lock()));
    }
    let mut csv = Vec::new();
    thing_file::write_csv(&things, &mut csv)?;
    say!("{}", String::from_utf8_lossy(&csv).trim_end());
    Ok(())
}
