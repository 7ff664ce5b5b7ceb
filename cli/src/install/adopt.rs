//! Makes what a survey found reachable through the API.

use std::collections::BTreeSet;

use shared::{
    access::System,
    init_answers::Answers,
    metrics::SeriesKey,
    models::{Domain, Thing},
};
use store::{Condition, Key, Query, Result, Store, Write, schema::Table};
use telemetry::time_index;

use super::{Move, Survey, patiently};

impl Survey {
    /// Returns how many rows were not moved, because the thing has another at their time.
    pub async fn adopt(&self, system: &System, answers: &Answers) -> Result<u64> {
        let store = system.store();
        let domains = self.domains.iter().map(|domain| Domain::key(domain));
        for key in Vec::from_iter(domains.chain(self.things.iter().map(|(domain, thing)| Thing::key(domain, thing)))) {
            // Only the key, as if made by hand: memberships that are already there go by name.
            patiently(|| store.write(Write::put(key.table, key.encode()).when(Condition::Missing("domain")))).await?;
        }
        let mut left = 0;
        for one in &self.moves {
            left += one.carry_out(store).await?;
        }
        let registered = self.things.iter().map(|(domain, _)| domain);
        for domain in BTreeSet::from_iter(registered.chain(self.moves.iter().map(|one| &one.domain))) {
            patiently(|| time_index::refill(store, domain)).await?;
        }
        self.adopt_keys(system, answers).await?;
        self.review.mark_users(store).await?;
        self.retentions.queue_restamps(system).await?;
        Ok(left)
    }
}

impl Move {
    /// A row is deleted only once its copy is there, so an interruption loses nothing.
    async fn carry_out(&self, store: &Store) -> Result<u64> {
        let target = SeriesKey::new(&self.domain, &self.thing);
        let (mut query, mut left) = (Query::new(Table::Metrics, &self.key), 0);
        loop {
            let page = patiently(|| store.query(&query)).await?;
            for mut item in page.items {
                let from = Key::of(Table::Metrics, &item);
                let to = target.row(&from.sort);
                item.extend(to.encode());
                let copy = Write::put(Table::Metrics, item.clone()).when(Condition::Missing("timestamp"));
                if patiently(|| store.write(copy.clone())).await? || patiently(|| store.get(&to)).await? == Some(item) {
                    patiently(|| store.write(Write::delete(from.clone()))).await?;
                } else {
                    left += 1;
                }
            }
            query.after = page.next;
            if query.after.is_none() {
                return Ok(left);
            }
        }
    }
}
