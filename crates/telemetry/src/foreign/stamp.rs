//! Adds attributes that the API would have written to rows that another tool wrote. A row that has
//! been deleted meanwhile is never re-created.

use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew;
use store::{
    Condition, Key, Result, UpdateAction, Write, number,
    schema::{EXPIRES, Table},
};

use crate::digest_table::Digests;

impl Digests<'_> {
    /// Gives a TTL to the rows that have none. Each row is given as its time and its sort key.
    pub async fn set_missing_ttls(&self, rows: Vec<(Timestamp, &str)>) -> Result<()> {
        self.set_missing_ttls_in(self.readings().key().as_str(), rows)
            .await
    }

    /// Like [`Self::set_missing_ttls`], for any of the thing's partitions.
    pub(super) async fn set_missing_ttls_in(
        &self,
        partition: &str,
        rows: Vec<(Timestamp, &str)>,
    ) -> Result<()> {
        let store = self.readings().store();
        let mut writes = Vec::new();
        for (at, sort) in rows {
            let Some(ttl) = self.readings().retention().ttl(at, store.now()) else {
                continue;
            };
            let key = Key::new(Table::Metrics, partition, sort);
            let set_ttl = UpdateAction::set(EXPIRES, number(ttl));
            writes.push(Write::update(key, vec![set_ttl]).when(row_lacks(EXPIRES)));
        }
        store.write_each(writes).await
    }

    /// Records the clock skew on the rows that have none. Each row is given by its sort key.
    pub async fn record_skew(&self, rows: &[(&str, SignedDuration)]) -> Result<()> {
        let mut writes = Vec::new();
        for (sort, skew) in rows {
            let key = self.readings().key().row_key(sort);
            let set_skew = UpdateAction::set(skew::ATTRIBUTE, skew::encode(*skew));
            writes.push(Write::update(key, vec![set_skew]).when(row_lacks(skew::ATTRIBUTE)));
        }
        self.readings().store().write_each(writes).await
    }
}

/// Holds if the row exists and does not have the attribute.
fn row_lacks(attribute: &'static str) -> Condition {
    Condition::All(vec![
        Condition::Exists("domain.thing"),
        Condition::Missing(attribute),
    ])
}
