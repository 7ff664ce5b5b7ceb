//! `thingstead brand`: manages the installation's default brand.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::{Admin, settings};

const DEFAULT_BRAND: &str = "/v1/brand";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the default brand
    Show,
    /// Change the default brand. An empty value clears a setting
    Set {
        /// The name that is shown in place of "Thingstead"
        #[arg(long)]
        name: Option<String>,
        /// The accent colour, such as '#0f766e'
        #[arg(long)]
        color: Option<String>,
        /// A PNG, JPEG or WebP file
        #[arg(long, value_name = "FILE")]
        logo: Option<String>,
    },
}

/// The merge patch of a brand, with the content of the logo's file.
pub(super) fn patch(
    name: Option<&str>,
    color: Option<&str>,
    logo_file: Option<&str>,
) -> Result<Value> {
    let logo = match logo_file {
        None | Some("") => json!(logo_file),
        Some(file) => {
            let bytes = std::fs::read(file).with_context(|| format!("{file} cannot be read"))?;
            json!(branding::data_url(&bytes).map_err(|cause| anyhow!("{file}: {cause}"))?)
        }
    };
    Ok(settings([
        ("name", json!(name)),
        ("color", json!(color)),
        ("logo", logo),
    ]))
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::Show => admin.show("GET", DEFAULT_BRAND, &Value::Null),
        Command::Set { name, color, logo } => {
            let changes = patch(name.as_deref(), color.as_deref(), logo.as_deref())?;
            let mut brand = admin.client.get(DEFAULT_BRAND)?;
            json_patch::merge(&mut brand, &changes);
            admin.show("PUT", DEFAULT_BRAND, &brand)
        }
    }
}
