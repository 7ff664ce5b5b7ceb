//! `thingstead profile`: manages the profiles of a domain.

use std::path::PathBuf;

use anyhow::Result;
use store::Name;

use super::{Admin, json_file};
use crate::{client::paths, output};

const PUT_HELP: &str = r#"Example of a file:
  {"labels": {"medium": "electricity"}, "units": {"total": "kWh"},
   "fields": {"total": {"name": "Electricity", "decimals": 1, "counter": "meter"}}}"#;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a domain's profiles, in the order in which they apply
    List {
        /// The domain
        #[arg(long, short)]
        domain: Name,
    },
    /// Print a profile as JSON, which `put` accepts
    Show(Profile),
    /// Create a profile from a JSON file, or replace it whole
    #[command(after_help = PUT_HELP)]
    Put {
        #[command(flatten)]
        profile: Profile,
        /// The JSON file, or - for standard input
        file: PathBuf,
    },
    /// Delete a profile. Its things keep their own settings and their readings
    Delete(Profile),
}

#[derive(clap::Args)]
pub struct Profile {
    /// The profile's name
    name: Name,
    /// The domain
    #[arg(long, short)]
    domain: Name,
}

impl Profile {
    fn path(&self) -> String {
        paths::profile(&self.domain, &self.name)
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List { domain } => list(admin, &domain),
        Command::Show(profile) => {
            output::json(format!("{:#}", admin.client.get(&profile.path())?));
            Ok(())
        }
        Command::Put { profile, file } => {
            let done = format!("Saved the profile {}.", profile.name);
            json_file::put(admin, &profile.path(), &file, &done)
        }
        Command::Delete(profile) => {
            let done = format!("Deleted the profile {}.", profile.name);
            admin.delete(&profile.path(), &done)
        }
    }
}

fn list(admin: &Admin, domain: &Name) -> Result<()> {
    let mut profiles = admin.client.list(&paths::profiles(domain))?;
    if !admin.json {
        // A table has room only for the names of the fields.
        for profile in &mut profiles {
            let fields = profile["fields"].as_object().into_iter().flatten();
            let names = Vec::from_iter(fields.map(|(name, _)| name.as_str())).join(", ");
            profile["fields"] = names.into();
        }
    }
    admin.print_list(&profiles, &["name", "labels", "units", "fields"]);
    Ok(())
}
