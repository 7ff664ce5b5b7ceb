//! `thingstead rebuild`: derives things' day blocks and latest values from their rows again.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use serde_json::Value;
use series::Zone;
use store::Name;

use crate::{
    client::{self, Client, paths, with_query},
    output, say,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this domain [default: all that the token has access to]
    #[arg(long)]
    domain: Option<Name>,
    /// Only this thing
    #[arg(long, requires = "domain")]
    thing: Option<Name>,
    /// The time zone of sort keys that another tool wrote without one, such as 2025-08-11T15:00:00
    #[arg(
        long,
        value_name = "ZONE",
        requires = "domain",
        allow_hyphen_values = true
    )]
    key_zone: Option<Zone>,
    #[command(flatten)]
    client: client::Args,
}

/// Rebuilds every selected thing, even if some fail, and then fails if any did.
pub fn run(args: Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let domains = match &args.domain {
        Some(domain) => vec![domain.to_string()],
        None => list_names(&client, paths::DOMAINS, "domain")?,
    };
    let mut rebuilt = 0;
    let mut failed = 0;
    for domain in domains {
        let things = match &args.thing {
            Some(thing) => vec![thing.to_string()],
            None => list_names(&client, &paths::things(&domain), "thing")?,
        };
        for thing in things {
            match rebuild_thing(&client, &domain, &thing, args.key_zone.as_ref()) {
                Ok(blocks) => {
                    say!("{domain} {thing}: {blocks} day blocks");
                    rebuilt += 1;
                }
                Err(error) => {
                    output::error(&format!("{domain} {thing}: {error:#}"));
                    failed += 1;
                }
            }
        }
    }
    say!("Things rebuilt: {rebuilt}");
    ensure!(failed == 0, "things not rebuilt: {failed}");
    Ok(())
}

fn list_names(client: &Client, path: &str, property: &str) -> Result<Vec<String>> {
    let items = client.list(path)?;
    let names = items.iter().map(|item| output::plain(&item[property]));
    Ok(names.collect())
}

/// Returns the number of day blocks that the server reports.
fn rebuild_thing(
    client: &Client,
    domain: &str,
    thing: &str,
    key_zone: Option<&Zone>,
) -> Result<u64> {
    let parameters = [("key_zone", key_zone.map(Zone::to_string))];
    let path = with_query(&paths::rebuild(domain, thing), parameters);
    let mut blocks = 0;
    client.each_page("POST", &path, |reply| {
        let page: Value = client.parse(&reply.text)?;
        blocks += page["blocks"].as_u64().unwrap_or(0);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(blocks)
}
