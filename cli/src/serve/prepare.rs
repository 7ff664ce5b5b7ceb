//! Brings the embedded store up to date before it is served.
//!
//! The time that this takes does not depend on the store's size, provided that this release has
//! served the store before and the clock has not stepped back.

use anyhow::Result;
use embedded::Embedded;
use shared::access::System;
use store::{Store, schema::Table};

use super::clock_mark::ClockHighWaterMark;
use crate::{
    install::{self, StoredKeys},
    say,
};

/// Creates missing tables, recovers from a backward step of the clock, and runs the one-time
/// upgrades.
///
/// These steps can be slow, so `system` should have no timeouts. `store` is used only for the time
/// and the table names.
pub async fn prepare_store(
    embedded: &Embedded,
    system: &System,
    clock_mark: &ClockHighWaterMark,
    store: &Store,
) -> Result<()> {
    let is_new = embedded.table_names()?.is_empty();
    install::create_missing_tables(system).await?;

    let now = store.now();
    if clock_mark.is_ahead_of(now) {
        if !is_new {
            say!("Checking each thing, since the clock may have stepped back...");
        }
        thingstead_worker::clock_recovery::recover(system).await?;
        // The mark must not reach the disk before the recovery's writes do.
        embedded.syncer().wait().await?;
        clock_mark.reset(now);
    }

    if install::has_unchecked_keys(system).await? {
        if !is_new {
            say!("Looking for other tools' keys among the stored readings. This is done once...");
        }
        let mut keys = StoredKeys::default();
        embedded.for_each_key(&store.table_name(Table::Metrics), &mut |partition, sort| {
            keys.add(partition, sort)
        })?;
        install::adopt_earlier_keys(system, keys).await?;
    }

    let mut announce = |table: &str| {
        if !is_new {
            say!("Indexing {table} by expiry. This is done once...");
        }
    };
    // A full disk or a damaged page must not keep the rest of the store from being served.
    if let Err(error) = embedded.index_expiry(&mut announce) {
        tracing::warn!(%error, "the store could not be indexed by expiry; the next TTL sweep tries again");
    }
    Ok(())
}
