//! `thingstead init`: sets up the tables, adopts other tools' data, and issues a token for the
//! operator.

pub(crate) mod ask;
mod decisions;
mod list;
mod location;
mod samconfig;
mod stack;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use runtime::escape_for_terminal;
use shared::access::System;
use store::{Name, Username, schema::Table};

use self::{decisions::Decisions, list::print_list, location::Location};
use crate::{
    install::{self, PartitionMove, TablePlan, TableScan},
    say,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: location::Args,
    /// The user who becomes operator and gets a token [default: admin, unless that is an ordinary
    /// user]
    #[arg(long, value_name = "USERNAME")]
    operator: Option<Username>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not scan the readings for unregistered things and other tools' key formats
    #[arg(long, conflicts_with_all = ["assign", "key_zone"])]
    no_scan: bool,
    /// Say which domain the rows of an ambiguous dotted key belong to
    #[arg(long, value_name = "KEY=DOMAIN", value_parser = parse_assignment)]
    assign: Vec<(String, Name)>,
    #[command(flatten)]
    answers: decisions::Args,
}

fn parse_assignment(text: &str) -> Result<(String, Name), String> {
    let (key, domain) = text
        .split_once('=')
        .ok_or("write KEY=DOMAIN, such as acme.pump.1=acme")?;
    if !key.starts_with(&format!("{domain}.")) {
        return Err(format!("`{key}` does not start with `{domain}.`"));
    }
    Ok((key.to_owned(), domain.parse()?))
}

pub async fn run(args: Args) -> Result<()> {
    let location = Location::find(&args.location).await?;
    let system = System::new(location.account.store(&location.table_prefix));
    say!(
        "Tables: {}",
        escape_for_terminal(&location.account.describe_tables(&location.table_prefix))
    );
    say!("Stack: {}", escape_for_terminal(&location.describe_stack()));
    let plan = TablePlan::read(&system).await?;
    if plan.is_stack_owned {
        location.allow_tables_of_a_stack()?;
    }
    if !plan.conflicts.is_empty() {
        bail!("nothing was changed:\n  {}", plan.conflicts.join("\n  "));
    }
    if plan.creates_all() {
        location.allow_new_tables(args.dry_run)?;
    }
    let scan = TableScan::read(
        &system,
        &plan,
        &BTreeMap::from_iter(args.assign),
        !args.no_scan,
    )
    .await?;
    if !args.no_scan {
        say!("Rows of readings scanned: {}", scan.rows);
    }
    let decisions = Decisions::make(&args.answers, &scan, !args.dry_run)?;
    print_findings(&scan, &decisions);

    let mut changes: Vec<String> = plan.changes.iter().map(ToString::to_string).collect();
    let operator = args
        .operator
        .clone()
        .map_or_else(install::operator::default_name, Ok)?;
    let may_promote = args.operator.is_some()
        || decisions.keeps_operator(&operator)
        || plan.creates(Table::Users);
    if may_promote || !install::operator::is_ordinary_user(&system, &operator).await? {
        changes.extend(install::describe_operator_change(&system, &plan, &operator).await?);
    } else {
        let cause = format!(
            "the user `{operator}` exists and is no operator; say who is to be one with --operator USERNAME"
        );
        if !args.dry_run {
            bail!("nothing was changed: {cause}");
        }
        print_list("Not decided, so that this would stop:", &[cause]);
    }
    changes.extend(describe_adoption(&scan));
    changes.extend(decisions.changes.iter().cloned());
    let key_changes = scan.key_changes(&system, &decisions.answers).await?;
    let changes_replies = !key_changes.is_empty() || !decisions.changes.is_empty();
    changes.extend(key_changes);
    print_list(
        if args.dry_run {
            "Without --dry-run this would:"
        } else {
            "This will:"
        },
        &changes,
    );
    if changes.is_empty() {
        say!("Nothing to change.");
    }
    if args.dry_run {
        return Ok(());
    }

    for step in &plan.changes {
        say!("Working: {step}");
        step.apply(&system).await?;
    }
    decisions.apply(&system, &scan).await?;
    let not_moved = scan.adopt(&system, &decisions.answers).await?;
    // Without this wait, a query right after this command could still miss the rows. If the tables
    // were incomplete, no server can be running, so there is no cache to wait for.
    if changes_replies && plan.changes.is_empty() {
        install::wait_for_caches().await;
    }
    if not_moved > 0 {
        say!(
            "Rows not moved, because their thing has another row with that timestamp: {not_moved}"
        );
    }
    print_next_steps(&system, &plan, &scan).await?;
    print_operator_access(&system, &location, &operator).await
}

fn print_findings(scan: &TableScan, decisions: &Decisions) {
    let mut findings = scan.findings.clone();
    for domain in scan.domains_without_admin(&decisions.answers) {
        findings.push(format!(
            "the domain `{domain}` has no admin; an operator can add one"
        ));
    }
    print_list("Left as it is, for you to look at:", &findings);
    print_list(
        "Not decided; run this again at a terminal, or with the flag:",
        &decisions.open,
    );
}

/// Lists the rows that will be moved, and the domains and things that will be registered.
fn describe_adoption(scan: &TableScan) -> Vec<String> {
    let mut changes = Vec::new();
    let moves = scan.moves.iter();
    changes.extend(moves.map(|PartitionMove { key, domain, thing }| {
        format!(
            "move the rows of `{key}` to `{thing}` in `{domain}`. The key stays that of another registered thing, \
             so have the script write to `{domain}.{}`",
            thing.replace('.', "%2E")
        )
    }));
    changes.extend(
        scan.domains
            .iter()
            .map(|domain| format!("register the domain `{domain}`")),
    );
    changes.extend(
        scan.things
            .iter()
            .map(|(domain, thing)| format!("register the thing `{thing}` in `{domain}`")),
    );
    changes
}

async fn print_next_steps(system: &System, plan: &TablePlan, scan: &TableScan) -> Result<()> {
    if let Some(arn) = install::stream_arn(system)
        .await?
        .filter(|_| !plan.is_stack_owned)
    {
        say!("Deploy with the parameters ExistingTables=true MetricsStreamArn={arn}");
    }
    if scan.rows > 0 && plan.creates(Table::Digests) {
        say!(
            "Then run `thingstead rebuild`, which makes queries over the existing readings fast and cheap."
        );
    }
    if scan.rows > 0 {
        say!(
            "Thingstead writes sort keys as 2025-08-11T15:00:00.000000000Z, which sorts before 2025-08-11T15:00:00Z. \
             In a script's query leave the Z off the lower bound: BETWEEN '2025-08-11T15:00:00' AND '2025-08-11T15:59:59Z'."
        );
    }
    Ok(())
}

/// Issues and prints a sign-in link and a token for the operator.
async fn print_operator_access(
    system: &System,
    location: &Location,
    operator: &Username,
) -> Result<()> {
    let token = install::issue_operator_token(system, operator, "thingstead init").await?;
    let link = signin::links::for_terminal(system, operator).await?;
    let url = location
        .url
        .as_deref()
        .map(|url| escape_for_terminal(url.trim_end_matches('/')));
    let hint = if url.is_some() {
        ""
    } else {
        ", with the stack's Url in front"
    };
    say!(
        "Sign in to the console, once and within 15 minutes{hint}:\n  {}/{link}",
        url.as_deref().unwrap_or_default()
    );
    say!(
        "Try the deployment, with the token below as TOKEN:\n  thingstead doctor --url {} --token TOKEN",
        url.as_deref().unwrap_or("URL")
    );
    // Scripts read the token from the last line, so this must be printed last.
    say!("A new token for the operator `{operator}`, shown only now:\n{token}");
    Ok(())
}
