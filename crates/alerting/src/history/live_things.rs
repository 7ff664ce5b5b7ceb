//! Hides the alerts of deleted things, which stay stored until the thing's purge reaches them.

use shared::models::Thing;
use store::{PageItem, ReadConsistency, Result, Stored, records::DomainRecords};

use crate::alert::{Alert, StoredAlert};

/// Keeps the alerts whose things still exist. The things are read in one batch.
pub(super) async fn of_live_things(
    records: &DomainRecords,
    alerts: Vec<PageItem<StoredAlert>>,
) -> Result<Vec<PageItem<Alert>>> {
    let thing_key = |stored: &StoredAlert| Thing::key(&records.domain, &stored.alert.thing);
    let keys = alerts
        .iter()
        .map(|listed| thing_key(&listed.item))
        .collect();
    let things = records
        .store
        .get_many(keys, ReadConsistency::Consistent)
        .await?;
    let has_live_thing = |stored: &StoredAlert| {
        things
            .get(&thing_key(stored))
            .cloned()
            .and_then(Stored::<Thing>::decode)
            .is_some_and(|thing| thing.is_live() && stored.belongs_to(&thing))
    };
    Ok(alerts
        .into_iter()
        .filter(|listed| has_live_thing(&listed.item))
        .map(|PageItem { position, item }| PageItem {
            position,
            item: item.alert,
        })
        .collect())
}

/// Whether the alert's thing still exists.
pub(super) async fn has_live_thing(records: &DomainRecords, stored: &StoredAlert) -> Result<bool> {
    let listed = PageItem {
        position: String::new(),
        item: stored.clone(),
    };
    Ok(!of_live_things(records, vec![listed]).await?.is_empty())
}
