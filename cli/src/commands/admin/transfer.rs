//! `thingstead thing absorb`, `rename` and `move`: start a transfer, and wait for its end.

use std::{thread, time::Duration};

use anyhow::{Context, Result, bail};
use runtime::escape_for_terminal;
use serde_json::{Value, json};
use store::Name;

use super::{Admin, settings};
use crate::{
    client::paths,
    output::{self, plain},
    say,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take over another thing's readings and name, as after swapping a sensor
    Absorb {
        #[command(flatten)]
        common: Common,
        /// The thing to absorb. It is deleted, and its keys are revoked
        other: Name,
        /// Take its readings from this time on
        #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
        from: Option<String>,
        /// Drop its readings before --from
        #[arg(long, requires = "from")]
        discard: bool,
    },
    /// Rename a thing. Its device goes on writing under the old name
    Rename {
        #[command(flatten)]
        common: Common,
        /// The new name
        new_name: Name,
    },
    /// Move a thing with its readings to another domain. Its keys are revoked
    Move {
        #[command(flatten)]
        common: Common,
        /// The domain to move it to
        #[arg(long, value_name = "DOMAIN")]
        to: Name,
        /// Its name in that domain
        #[arg(long = "as", value_name = "NAME")]
        new_name: Option<Name>,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// The thing's name in the API
    thing: Name,
    /// The domain
    #[arg(long, short)]
    domain: Name,
    /// Return at once, while the server copies the readings
    #[arg(long)]
    no_wait: bool,
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::Absorb {
            common,
            other,
            from,
            discard,
        } => {
            let body = json!({"thing": other, "from": from, "discard": discard});
            transfer(admin, &common, "absorb", &body)
        }
        Command::Rename { common, new_name } => {
            transfer(admin, &common, "rename", &json!({"thing": new_name}))
        }
        Command::Move {
            common,
            to,
            new_name,
        } => {
            let body = settings([("domain", json!(to)), ("thing", json!(new_name))]);
            transfer(admin, &common, "move", &body)
        }
    }
}

fn transfer(admin: &Admin, common: &Common, operation: &str, body: &Value) -> Result<()> {
    let path = paths::thing(&common.domain, &common.thing);
    let mut transfer = admin
        .client
        .call("POST", &format!("{path}/{operation}"), body)?;
    if !common.no_wait {
        eprintln!(
            "Copying the readings, which takes at least 40 seconds. The server goes on if you stop waiting."
        );
        while transfer["state"] == "running" {
            thread::sleep(POLL_INTERVAL);
            let latest = admin.client.get(&format!("{path}/transfer"));
            transfer =
                latest.context("the transfer has started, but its progress could not be read")?;
        }
    }
    if admin.json {
        output::json(format!("{transfer:#}"));
    } else {
        report(&transfer);
    }
    if transfer["state"] == "failed" {
        bail!("the transfer failed: {}", plain(&transfer["detail"]));
    }
    Ok(())
}

fn report(transfer: &Value) {
    let [source, target] = ["source", "target"].map(|side| {
        let place = &transfer[side];
        format!("{}/{}", plain(&place["domain"]), plain(&place["thing"]))
    });
    if transfer["state"] == "done" {
        say!(
            "Readings copied from {source} to {target}: {}",
            transfer["copied"]
        );
    } else if transfer["state"] == "running" {
        say!("The readings of {source} are being copied to {target}.");
    }
    for key in transfer["revoked_keys"].as_array().into_iter().flatten() {
        let name = key["name"].as_str().map(|name| format!(" ({name})"));
        let line = format!(
            "Revoked the key {}{}",
            plain(&key["id"]),
            name.unwrap_or_default()
        );
        say!("{}", escape_for_terminal(&line));
    }
}
