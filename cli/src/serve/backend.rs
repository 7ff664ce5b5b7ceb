//! Opens the storage that the server uses: the embedded store, or DynamoDB on AWS.

use anyhow::{Context, Result, bail};
use embedded::{Embedded, Stream};
use shared::access::System;
use store::{Store, schema::Table};

use super::{Args, admin, clock_mark::ClockHighWaterMark, prepare::prepare_store};
use crate::{
    aws::{Account, AccountChoice},
    demo,
    install::TablePlan,
};

/// The opened storage. With `--aws`, all optional fields are `None`.
pub struct Backend {
    pub store: Store,
    pub embedded: Option<Embedded>,
    /// The embedded store's stream of changes to the metrics table.
    pub stream: Option<Stream>,
    /// Where the data is, for the startup message.
    pub description: String,
    pub admin: Option<admin::OperatorToken>,
}

impl Backend {
    pub async fn open(args: &Args) -> Result<Self> {
        if args.aws {
            Self::aws(args).await
        } else {
            Self::embedded(args).await
        }
    }

    async fn aws(args: &Args) -> Result<Self> {
        let account = Account::load(&AccountChoice::default()).await?;
        let store = account.store(&args.table_prefix);
        let location = account.describe_tables(&args.table_prefix);
        let plan = TablePlan::read(&System::new(store.clone())).await?;
        if !plan.changes.is_empty() || !plan.conflicts.is_empty() {
            bail!("the tables {location} are not ready; run `thingstead init`");
        }
        Ok(Self {
            store,
            embedded: None,
            stream: None,
            description: format!("tables: {location}"),
            admin: None,
        })
    }

    async fn embedded(args: &Args) -> Result<Self> {
        let folder = args.folder();
        demo::check_folder(&folder, args.demo)?;
        let embedded = Embedded::open_with(&folder, args.accept_missing_wal)?;
        check_prefix(&embedded, &args.table_prefix)?;
        let client = store::client(embedded.config());
        let clock_mark = ClockHighWaterMark::open(&folder)
            .with_context(|| format!("cannot use the data folder {}", folder.display()))?;
        let clock = clock_mark.clock();
        let system = System::new(Store::new(
            embedded::without_timeouts(&client),
            &args.table_prefix,
            clock.clone(),
        ));
        let store = Store::new(client, &args.table_prefix, clock);
        prepare_store(&embedded, &system, &clock_mark, &store).await?;
        let admin =
            Some(admin::OperatorToken::load(&system, &folder, args.operator.as_ref()).await?);
        let stream = Some(embedded.stream(&store.table_name(Table::Metrics))?);
        Ok(Self {
            store,
            embedded: Some(embedded),
            stream,
            description: format!("data: {}", folder.display()),
            admin,
        })
    }
}

/// Fails if the data folder's tables have another prefix. A wrong prefix, such as from a variable
/// that was set for AWS, would create an empty installation beside the real one.
fn check_prefix(embedded: &Embedded, prefix: &str) -> Result<()> {
    let names = embedded.table_names()?;
    let in_use: Vec<&str> = names
        .iter()
        .filter_map(|name| name.strip_suffix(Table::Digests.spec().name))
        .collect();
    if let Some(other) = in_use.first().filter(|_| !in_use.contains(&prefix)) {
        bail!(
            "the data folder's tables start with `{other}`, not with `{prefix}`; give --table-prefix={other}, or choose \
             another --data"
        );
    }
    Ok(())
}
