//! Deletes the alerts of a deleted thing.

use jiff::Timestamp;
use shared::models::Thing;
use store::{Key, Query, Result, SortKeyCondition, Store, schema::Table};

use crate::alert::{ALERT_PREFIX, FIRING_PREFIX, index_prefix};

const ALERTS_PER_PAGE: usize = 200;

/// Deletes a thing's alerts. Returns `true` if all are deleted, and `false` if the deadline `until`
/// came first.
pub async fn purge_thing(store: &Store, thing: &Thing, until: Timestamp) -> Result<bool> {
    let prefix = index_prefix(&thing.thing);
    let mut pages = store.query_pages(Query {
        sort: SortKeyCondition::Prefix(prefix.clone()),
        limit: ALERTS_PER_PAGE,
        ..Query::new(Table::Records, &thing.domain)
    });
    while let Some(items) = pages.next().await? {
        let index_keys = Vec::from_iter(
            items
                .iter()
                .map(|item| Key::from_item(Table::Records, item)),
        );
        let keys_of_alert = |index_key: &Key| {
            [ALERT_PREFIX, FIRING_PREFIX].map(|kind| Key {
                sort: index_key.sort.replacen(&prefix, kind, 1),
                ..index_key.clone()
            })
        };
        let alert_keys = Vec::from_iter(index_keys.iter().flat_map(keys_of_alert));
        // The index entries go last, so that an interrupted purge still finds the remaining alerts.
        store.delete_many(Table::Records, &alert_keys).await?;
        store.delete_many(Table::Records, &index_keys).await?;
        if store.now() >= until {
            break;
        }
    }
    Ok(pages.is_done())
}
