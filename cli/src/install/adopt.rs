//! Makes the data that a table scan found reachable through the API.

use std::collections::BTreeSet;

use shared::{
    access::System,
    init_answers::InitAnswers,
    metrics::PartitionKey,
    models::{Domain, Thing},
};
use store::{Condition, Key, Query, Result, Store, Write, schema::Table};
use telemetry::time_index;

use super::{
    table_scan::{PartitionMove, TableScan},
    wait::{next_page, retry_while_unavailable},
};

impl TableScan {
    /// Applies the result of the scan. Returns how many rows could not be moved, because the
    /// destination has a different row with the same timestamp.
    pub async fn adopt(&self, system: &System, answers: &InitAnswers) -> Result<u64> {
        let store = system.store();
        let domains = self.domains.iter().map(|domain| Domain::key(domain));
        let things = self
            .things
            .iter()
            .map(|(domain, thing)| Thing::key(domain, thing));
        let missing_keys: Vec<Key> = domains.chain(things).collect();
        for key in missing_keys {
            // Write only the key, like an item made by hand, so that existing memberships still
            // match the domain by name.
            retry_while_unavailable(|| {
                store.write(Write::put(key.table, key.to_item()).when(Condition::Missing("domain")))
            })
            .await?;
        }
        let mut not_moved = 0;
        for partition_move in &self.moves {
            not_moved += partition_move.execute(store).await?;
        }
        let registered = self.things.iter().map(|(domain, _)| domain);
        let moved = self
            .moves
            .iter()
            .map(|partition_move| &partition_move.domain);
        for domain in BTreeSet::from_iter(registered.chain(moved)) {
            retry_while_unavailable(|| time_index::restart_backfill(store, domain)).await?;
        }
        self.adopt_keys(system, answers).await?;
        self.review.mark_users(store).await?;
        self.retentions.queue_restamps(system).await?;
        Ok(not_moved)
    }
}

impl PartitionMove {
    /// Moves the rows, and returns how many could not be moved. A row is deleted only after its
    /// copy is stored, so an interruption loses nothing.
    async fn execute(&self, store: &Store) -> Result<u64> {
        let target = PartitionKey::new(&self.domain, &self.thing);
        let mut pages = store.query_pages(Query::new(Table::Metrics, &self.key));
        let mut not_moved = 0;
        while let Some(items) = next_page(&mut pages).await? {
            for mut item in items {
                let from = Key::from_item(Table::Metrics, &item);
                let to = target.row_key(&from.sort);
                item.extend(to.to_item());
                let copy =
                    Write::put(Table::Metrics, item.clone()).when(Condition::Missing("timestamp"));
                if retry_while_unavailable(|| store.write(copy.clone())).await?
                    || retry_while_unavailable(|| store.get(&to)).await? == Some(item)
                {
                    retry_while_unavailable(|| store.write(Write::delete(from.clone()))).await?;
                } else {
                    not_moved += 1;
                }
            }
        }
        Ok(not_moved)
    }
}
