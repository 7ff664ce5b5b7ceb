//! `thingstead domain`: manages domains.

use anyhow::Result;
use serde_json::{Value, json};
use store::{Name, Username};

use super::{Admin, brand, confirm_delete, retention, settings};
use crate::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the domains that your token can access
    List,
    /// Show a domain's settings
    Show { domain: Name },
    /// Create a domain
    Create {
        #[command(flatten)]
        settings: Settings,
        /// The domain's first admin [default: you]
        #[arg(long, value_name = "USERNAME")]
        admin: Option<Username>,
    },
    /// Change a domain. An empty value clears a setting
    Update(Settings),
    /// Let rules raise alerts and send notifications for restored things that have not reported yet
    ResumeNotices { domain: Name },
    /// Remove attributes that another tool stored in the domain's item
    RemoveExtra {
        domain: Name,
        /// The attributes' names, as `show` lists them under `extra`
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Delete a domain, with its things and their readings
    Delete {
        domain: Name,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The domain's name in the API
    domain: Name,
    /// The display name
    #[arg(long)]
    name: Option<String>,
    /// The zone of local times and calendar buckets, such as Europe/Berlin
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    timezone: Option<String>,
    /// How long readings are kept, such as 90d, 6mo or forever. A shortening can be undone for 7
    /// days
    #[arg(long, value_name = "DURATION")]
    retention: Option<String>,
    /// Whether a reading for an unknown thing creates that thing
    #[arg(long)]
    auto_create_things: Option<bool>,
    /// Refuse readings from before this date
    #[arg(long, value_name = "DATE")]
    earliest: Option<String>,
    /// Refuse readings that are more than this far in the future
    #[arg(long, value_name = "DURATION")]
    max_future: Option<String>,
    /// How many requests a thing's key may make in a minute
    #[arg(long, value_name = "N")]
    max_per_minute: Option<u32>,
    /// Whether readings are also indexed by time, which doubles the cost of writing them
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    time_index: Option<bool>,
    /// How many read units, and how many write units, a key or a user may use in a minute
    #[arg(long, value_name = "N")]
    max_units_per_minute: Option<u32>,
    /// Whether the domain refuses all readings
    #[arg(long, num_args = 0..=1, default_missing_value = "true")]
    suspended: Option<bool>,
    /// The name that the console, share links and mail show in place of "Thingstead"
    #[arg(long, value_name = "NAME")]
    brand_name: Option<String>,
    /// The accent colour, such as '#0f766e'
    #[arg(long, value_name = "COLOR")]
    brand_color: Option<String>,
    /// The logo, as a PNG, JPEG or WebP file
    #[arg(long, value_name = "FILE")]
    brand_logo: Option<String>,
    /// Do not ask before setting a retention that removes readings or is shorter than a day
    #[arg(long)]
    yes: bool,
}

impl Settings {
    fn body(&self) -> Result<Value> {
        let brand = brand::patch(
            self.brand_name.as_deref(),
            self.brand_color.as_deref(),
            self.brand_logo.as_deref(),
        )?;
        let changed_brand = (brand != json!({})).then_some(brand);
        Ok(settings([
            ("name", json!(self.name)),
            ("timezone", json!(self.timezone)),
            ("retention", json!(self.retention)),
            ("auto_create_things", json!(self.auto_create_things)),
            ("earliest", json!(self.earliest)),
            ("max_future", json!(self.max_future)),
            ("max_per_minute", json!(self.max_per_minute)),
            ("time_index", json!(self.time_index)),
            ("max_units_per_minute", json!(self.max_units_per_minute)),
            ("suspended", json!(self.suspended)),
            ("brand", json!(changed_brand)),
        ]))
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List => admin.list(
            "/v1/domains",
            &["domain", "name", "timezone", "retention", "suspended"],
        ),
        Command::Show { domain } => {
            admin.show("GET", &format!("/v1/domains/{domain}"), &Value::Null)
        }
        Command::Create {
            settings,
            admin: first_admin,
        } => {
            let mut body = settings.body()?;
            body["domain"] = json!(settings.domain);
            body["admin"] = json!(first_admin);
            retention::confirm_new([&mut body], settings.yes)?;
            admin.show("POST", "/v1/domains", &body)
        }
        Command::Update(settings) => retention::update(
            admin,
            &settings.domain,
            None,
            settings.body()?,
            settings.yes,
        ),
        Command::ResumeNotices { domain } => {
            admin.client.call(
                "POST",
                &format!("/v1/domains/{domain}/notices/resume"),
                &Value::Null,
            )?;
            say!("Resumed the notifications of {domain}.");
            Ok(())
        }
        Command::RemoveExtra { domain, names } => {
            admin.remove_extra(&format!("/v1/domains/{domain}"), &names)
        }
        Command::Delete { domain, yes } => {
            confirm_delete("domain", &domain, yes)?;
            admin.delete(
                &format!("/v1/domains/{domain}"),
                &format!("Deleted the domain {domain}."),
            )
        }
    }
}
