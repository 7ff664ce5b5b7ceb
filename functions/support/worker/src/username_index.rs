//! Adds users that other tools have created to the index of usernames.

use jiff::SignedDuration;
use shared::access::System;
use store::{Result, Store, get_text, schema::Table};

/// How often the worker scans the users table on AWS, where each scan costs read units.
pub const INDEX_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// Adds the missing users to the index, on the first call in a process and then once in each
/// `interval`. A failure is only logged, because the next scan catches up.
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
    let mut pages = store.scan_pages(Table::Users);
    while let Some(items) = pages.next().await? {
        let names = items.iter().filter_map(|item| get_text(item, "username"));
        usernames::add_missing(store, names.collect()).await?;
    }
    Ok(())
}
