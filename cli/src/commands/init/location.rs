//! Which installation `init` works on: its account, Region, tables and URL.

use anyhow::{Result, bail};
use axum::http::Uri;
use runtime::{aws::env_var, escape_for_terminal};
use shared::access::System;
use store::schema::DEFAULT_PREFIX;

use super::{
    ask::ask,
    samconfig::{DEFAULT_ENVIRONMENT, SamConfig},
    stack::{self, Lookup, Stack},
};
use crate::{
    aws::{Account, AccountChoice},
    install::TablePlan,
    say,
};

/// The stack name in the repository's samconfig.toml, for when `init` runs in another folder.
const DEFAULT_STACK: &str = "thingstead";

#[derive(clap::Args)]
#[group(id = "location")]
pub struct Args {
    /// The stack whose tables and URL to use [default: samconfig.toml's, or thingstead]
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    /// Do not look for a stack, and create the tables if there are none
    #[arg(long, conflicts_with = "stack")]
    no_stack: bool,
    /// The AWS Region [default: samconfig.toml's, or that of the usual AWS settings]
    #[arg(long)]
    region: Option<String>,
    /// The AWS profile [default: samconfig.toml's, or that of the usual AWS settings]
    #[arg(long)]
    profile: Option<String>,
    /// The environment of samconfig.toml, as for `sam deploy`
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ENVIRONMENT)]
    config_env: String,
    /// What the tables' names start with [default: the stack's, or samconfig.toml's, or iot-]
    #[arg(long, value_name = "PREFIX", env = "THINGSTEAD_TABLE_PREFIX")]
    table_prefix: Option<String>,
    /// The API's URL, for the operator's sign-in link [default: the stack's, or THINGSTEAD_URL]
    #[arg(long)]
    url: Option<String>,
}

/// The installation that `init` works on.
pub struct Location {
    pub account: Account,
    pub table_prefix: String,
    pub url: Option<String>,
    stack: Lookup,
    /// Whether the user has said that these tables have no stack.
    is_without_stack: bool,
    /// Whether `--config-env` names an environment whose stack was not found, and no table prefix
    /// was given.
    is_prefix_a_guess: bool,
}

/// The parts of an HTTP API's default URL, `https://ID.execute-api.REGION.SUFFIX`.
#[derive(PartialEq)]
struct Gateway {
    id: String,
    region: String,
}

impl Gateway {
    fn of(url: &str) -> Option<Self> {
        let host = url.parse::<Uri>().ok()?.host()?.to_lowercase();
        let (id, rest) = host.split_once(".execute-api.")?;
        let (region, suffix) = rest.split_once('.')?;
        (suffix == runtime::aws::dns_suffix(region)).then(|| Self {
            id: id.to_owned(),
            region: region.to_owned(),
        })
    }
}

impl Args {
    /// The URL from `--url`, or else from `THINGSTEAD_URL`. The client commands use that variable
    /// too, so it may be left over from a local server. Unlike the flag, the variable therefore
    /// never overrides a stack's URL.
    fn given_url(&self) -> Option<String> {
        self.url
            .clone()
            .or_else(|| env_var("THINGSTEAD_URL").filter(|_| self.stack.is_none()))
    }

    fn gateway(&self) -> Option<Gateway> {
        Gateway::of(&self.given_url()?)
    }

    fn sam_config(&self) -> Result<SamConfig> {
        let found = SamConfig::read(&self.config_env)?;
        let needs_file = self.stack.is_none() && !self.no_stack;
        if let Some(file) = SamConfig::yaml_file().filter(|_| found.is_none() && needs_file) {
            bail!(
                "init reads samconfig.toml, but not {file}; give its settings as --stack, --region and --profile"
            );
        }
        Ok(found.unwrap_or_default())
    }

    /// Explains how the flags contradict the stack. `None` if they agree with it.
    fn mismatch(&self, stack: &Stack) -> Option<String> {
        let Stack {
            name,
            url,
            table_prefix,
        } = stack;
        if let Some(given) = self
            .table_prefix
            .as_ref()
            .filter(|given| *given != table_prefix)
        {
            return Some(format!(
                "the stack `{name}` has the tables {table_prefix}*, and not {given}*"
            ));
        }
        let (given, own) = self.gateway().zip(Gateway::of(url))?;
        (given != own)
            .then(|| format!("the stack `{name}` is at {url}, and the given URL is another API's"))
    }
}

impl Location {
    pub async fn find(args: &Args) -> Result<Self> {
        let sam = args.sam_config()?;
        let choice = AccountChoice {
            region: args.region.clone().or_else(|| sam.region.clone()),
            profile: args.profile.clone().or_else(|| sam.profile.clone()),
        };
        let mut account = Account::load(&choice).await?;
        let name = args
            .stack
            .as_deref()
            .or(sam.stack_name.as_deref())
            .unwrap_or(DEFAULT_STACK);
        let given_prefix = args.table_prefix.as_deref().or(sam.table_prefix());
        let prefix_without_stack = given_prefix.unwrap_or(DEFAULT_PREFIX);

        let mut stack = look_up(&account, name, prefix_without_stack, args).await?;
        // SAM ignores `AWS_REGION`, so it may have deployed the stack to another Region.
        if let Some(region) = account
            .sam_region
            .clone()
            .filter(|region| *region != account.region)
            && choice.region.is_none()
            && matches!(stack, Lookup::NotFound(_))
        {
            let other = account.in_region(&region)?;
            if let found @ Lookup::Found(_) =
                look_up(&other, name, prefix_without_stack, args).await?
                && (args.stack.is_some() || has_no_tables(&account, prefix_without_stack).await?)
            {
                account = other;
                stack = found;
            }
        }
        if let Some(Gateway { region, .. }) = args
            .gateway()
            .filter(|gateway| gateway.region != account.region)
        {
            bail!(
                "nothing was changed: {} is in the Region {region}, but the tables would be those in {}; add \
                 --region {region}",
                escape_for_terminal(&args.given_url().unwrap_or_default()),
                account.region
            );
        }
        let (table_prefix, url) = match &stack {
            Lookup::Found(stack) => (
                stack.table_prefix.clone(),
                args.url.clone().or(Some(stack.url.clone())),
            ),
            Lookup::NotFound(reason) if args.stack.is_some() => {
                bail!("nothing was changed: {}", escape_for_terminal(reason))
            }
            Lookup::NotFound(_) => (prefix_without_stack.to_owned(), args.given_url()),
        };
        let is_prefix_a_guess = args.config_env != DEFAULT_ENVIRONMENT
            && !args.no_stack
            && given_prefix.is_none()
            && matches!(stack, Lookup::NotFound(_));
        Ok(Self {
            account,
            table_prefix,
            url,
            stack,
            is_without_stack: args.no_stack,
            is_prefix_a_guess,
        })
    }

    pub fn describe_stack(&self) -> String {
        match &self.stack {
            Lookup::Found(stack) => format!("{}, at {}", stack.name, stack.url),
            Lookup::NotFound(reason) => format!("none, because {reason}"),
        }
    }

    /// Call this if a stack owns the tables. Fails if they may belong to a different stack than the
    /// user asked for.
    pub fn allow_tables_of_a_stack(&self) -> Result<()> {
        if self.is_prefix_a_guess {
            let tables = escape_for_terminal(&self.account.describe_tables(&self.table_prefix));
            bail!(
                "nothing was changed: that environment's stack was not found, and the tables {tables} may be another \
                 stack's; deploy it first, or give --table-prefix"
            );
        }
        Ok(())
    }

    /// Call this if no table exists. On AWS that usually means a wrong Region, account or prefix,
    /// so the user must confirm before tables are created.
    pub fn allow_new_tables(&self, is_dry_run: bool) -> Result<()> {
        let tables = escape_for_terminal(&self.account.describe_tables(&self.table_prefix));
        if matches!(self.stack, Lookup::Found(_)) {
            bail!(
                "nothing was changed: the stack's tables {tables} do not exist; to create them, add --no-stack"
            );
        }
        if self.is_without_stack || self.account.has_emulated_tables() {
            return Ok(());
        }
        let cause = format!(
            "there are no tables {tables}. If you have deployed, say where with --region, --profile or --stack. To \
             create the tables here, add --no-stack"
        );
        if is_dry_run {
            say!("Not decided, so that this would ask or stop: {cause}");
            return Ok(());
        }
        let question = format!("There are no tables {tables}. Create them there? [y/N]");
        let is_yes = |answer: &str| Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"));
        if ask(&question, is_yes)? != Some(true) {
            bail!("nothing was changed: {cause}");
        }
        Ok(())
    }
}

async fn look_up(
    account: &Account,
    name: &str,
    prefix_without_stack: &str,
    args: &Args,
) -> Result<Lookup> {
    if args.no_stack {
        return Ok(Lookup::NotFound("--no-stack was given".into()));
    }
    let Some(cloudformation) = account.cloudformation() else {
        return Ok(Lookup::NotFound(
            "DynamoDB has an endpoint, and AWS_ENDPOINT_URL_CLOUDFORMATION is not set".into(),
        ));
    };
    let stack = match stack::look_up(&cloudformation, name).await? {
        Lookup::Found(stack) => stack,
        not_found => return Ok(not_found),
    };
    let Some(mismatch) = args.mismatch(&stack) else {
        return Ok(Lookup::Found(stack));
    };
    // Continuing without this stack would still use its tables. A URL in another Region is refused
    // later, with a different message.
    let is_url_in_region = args
        .gateway()
        .is_some_and(|gateway| gateway.region == account.region);
    if is_url_in_region && args.table_prefix.is_none() && stack.table_prefix == prefix_without_stack
    {
        bail!(
            "nothing was changed: {}; name that API's stack with --stack",
            escape_for_terminal(&mismatch)
        );
    }
    Ok(Lookup::NotFound(mismatch))
}

async fn has_no_tables(account: &Account, table_prefix: &str) -> Result<bool> {
    Ok(TablePlan::read(&System::new(account.store(table_prefix)))
        .await?
        .creates_all())
}
