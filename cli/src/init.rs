//! `thingstead init`.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use shared::{
    Name, Username,
    access::System,
    schema::{DEFAULT_PREFIX, Table},
    setup::{self, Survey, TablePlan},
};

use crate::say;

/// Of a long list, the rest is counted.
const MOST_LISTED: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// What the tables' names start with
    #[arg(long, value_name = "PREFIX", env = "THINGSTEAD_TABLE_PREFIX", default_value = DEFAULT_PREFIX)]
    table_prefix: String,
    /// The user who is to be operator, and gets a token
    #[arg(long, value_name = "USERNAME", default_value = "admin")]
    operator: Username,
    /// The stack's output `Url`, for the link that signs the operator in
    #[arg(long, env = "THINGSTEAD_URL")]
    url: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not read through the tables for things that have only readings
    #[arg(long, conflicts_with = "assign")]
    no_scan: bool,
    /// Settle an ambiguous dotted key, which moves its rows if the dots belong to the thing
    #[arg(long, value_name = "KEY=DOMAIN", value_parser = assignment)]
    assign: Vec<(String, Name)>,
}

fn assignment(text: &str) -> Result<(String, Name), String> {
    let (key, domain) = text.split_once('=').ok_or("write KEY=DOMAIN, such as acme.pump.1=acme")?;
    if !key.starts_with(&format!("{domain}.")) {
        return Err(format!("`{key}` does not start with `{domain}.`"));
    }
    Ok((key.to_owned(), domain.parse()?))
}

pub async fn run(args: Args) -> Result<()> {
    let (store, place) = shared::aws::configured_store(&args.table_prefix).await?;
    say!("Tables: {place}");
    let system = System::new(store);
    let plan = TablePlan::read(&system).await?;
    if !plan.obstacles.is_empty() {
        bail!("nothing was changed:\n  {}", plan.obstacles.join("\n  "));
    }
    let mut survey = Survey::default();
    if !args.no_scan {
        survey = Survey::read(&system, &plan, &BTreeMap::from_iter(args.assign)).await?;
        say!("Rows of readings scanned: {}", survey.rows);
    }
    list("Left as it is, for you to look at:", &survey.findings);

    let mut changes: Vec<String> = plan.steps.iter().map(ToString::to_string).collect();
    changes.extend(setup::operator_change(&system, &plan, &args.operator).await?);
    let moves = survey.moves.iter();
    changes.extend(moves.map(|one| format!("move the rows of `{}` to `{}` in `{}`", one.key, one.thing, one.domain)));
    changes.extend(survey.domains.iter().map(|domain| format!("register the domain `{domain}`")));
    changes.extend(survey.things.iter().map(|(domain, thing)| format!("register the thing `{thing}` in `{domain}`")));
    list(if args.dry_run { "Without --dry-run this would:" } else { "This will:" }, &changes);
    if changes.is_empty() {
        say!("Nothing to change.");
    }
    if args.dry_run {
        return Ok(());
    }

    for step in &plan.steps {
        say!("Working: {step}");
        step.take(&system).await?;
    }
    let left = survey.adopt(&system).await?;
    if left > 0 {
        say!("Rows not moved, because their thing has another row with that timestamp: {left}");
    }
    if let Some(arn) = setup::stream_arn(&system).await?.filter(|_| !plan.is_stack_owned) {
        say!("Deploy with the parameters ExistingTables=true MetricsStreamArn={arn}");
    }
    if survey.rows > 0 && plan.creates(Table::Digests) {
        say!("Then run `thingstead rebuild`, which makes queries over the existing readings fast and cheap.");
    }
    let token = setup::operator_token(&system, &args.operator, "thingstead init").await?;
    let link = shared::signin::links::for_terminal(&system, &args.operator).await?;
    let (hint, url) =
        args.url.as_ref().map_or((", with the stack's Url in front", ""), |url| ("", url.trim_end_matches('/')));
    say!("Sign in to the console, once and within 15 minutes{hint}:\n  {url}/{link}");
    say!("A new token for the operator `{}`, shown only now:\n{token}", args.operator);
    Ok(())
}

fn list(title: &str, entries: &[String]) {
    if !entries.is_empty() {
        say!("{title}\n  - {}", entries[..entries.len().min(MOST_LISTED)].join("\n  - "));
    }
    if entries.len() > MOST_LISTED {
        say!("  and {} more", entries.len() - MOST_LISTED);
    }
}
