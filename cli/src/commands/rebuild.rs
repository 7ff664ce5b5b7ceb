//! `thingstead rebuild`.

use anyhow::{Result, ensure};
use series::Zone;
use store::Name;

use crate::{
    client::{self, Client, Reply},
    output::plain,
    say,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this domain [default: all that the token reaches]
    #[arg(long)]
    domain: Option<Name>,
    /// Only this thing
    #[arg(long, requires = "domain")]
    thing: Option<Name>,
    /// The zone of other tools' sort keys that name none, such as 2025-08-11T15:00:00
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

/// One thing's failure stops no other.
pub fn run(args: Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let one_or_all = |one: &Option<Name>, list: &str, property: &str| match one {
        Some(name) => Ok(vec![name.to_string()]),
        None => client
            .list(list)
            .map(|items| items.iter().map(|item| plain(&item[property])).collect()),
    };
    let mut done = 0;
    let mut failed = 0;
    for domain in one_or_all(&args.domain, "/v1/domains", "domain")? {
        let things = format!("/v1/domains/{domain}/things");
        for thing in one_or_all(&args.thing, &things, "thing")? {
            let mut blocks = 0;
            let count = |page: &Reply| {
                blocks += client.parse::<serde_json::Value>(&page.text)?["blocks"]
                    .as_u64()
                    .unwrap_or(0);
                Ok(true)
            };
            let zone = [("key_zone", args.key_zone.as_ref().map(Zone::to_string))];
            let path = client::with_query(&format!("{things}/{thing}/metrics/rebuild"), zone);
            match client.pages("POST", &path, count) {
                Ok(()) => {
                    say!("{domain} {thing}: {blocks} day blocks");
                    done += 1;
                }
                Err(error) => {
                    crate::output::error(&format!("{domain} {thing}: {error:#}"));
                    failed += 1;
                }
            }
        }
    }
    say!("Things rebuilt: {done}");
    ensure!(failed == 0, "things not rebuilt: {failed}");
    Ok(())
}
