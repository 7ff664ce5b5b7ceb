//! Adds the users that other tools made to the index of usernames.

use jiff::SignedDuration;
use shared::{access::System, usernames};
use store::{Result, Store, get_text, schema::Table};

const SCAN_PAGE: usize = 1_000;
/// How often the worker scans the users table on AWS, where each scan costs its reads.
pub const INDEX_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// Indexes the users that the index lacks, at the first call in a process and then once in each `interval`.
/// A failure is logged, and the next pass makes up for it.
pub async fn index_if_due(system: &System, interval: SignedDuration) {
    let store = system.store();
    if store.is_budget_spent() || store.count_in_window("index usernames", interval) > 1 {
        return;
    }
    if let Err(error) = index_all(store).await {
        tracing::warn!(%error, "could not index the usernames");
    }
}

async fn index_all(store: &Store) -> Result<()> {
    let mut after = None;
    loop {
        let page = store.scan(Table::Users, after, SCAN_PAGE).await?;
        let names = page
            .items
            .iter()
            .filter_map(|item| get_text(item, "username"));
        usernames::add_missing(store, names.collect()).await?;
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}
