//! Gives a renamed thing the alerts that it had under its old name.

use jiff::Timestamp;
use shared::models::Thing;
use store::{
    Attempt, Key, Result, SortKeyCondition, Stored, Write, records::DomainRecords,
    retry_on_conflict, schema::Table,
};

use crate::alert::{AlertState, StoredAlert, index_prefix, sort_key};

/// Makes the resolved alerts of `old` alerts of `new`. Returns `false` if the deadline `until` came
/// first.
pub async fn reassign(
    records: &DomainRecords,
    old: &Stored<Thing>,
    new: &Stored<Thing>,
    until: Timestamp,
) -> Result<bool> {
    let prefix = index_prefix(&old.value.thing);
    let query = records.query(SortKeyCondition::Prefix(prefix.clone()));
    let mut pages = records.store.query_pages(query);
    while let Some(items) = pages.next().await? {
        for item in &items {
            let index_key = Key::from_item(Table::Records, item);
            let id = &index_key.sort[prefix.len()..];
            retry_on_conflict(|| try_reassign(records, &index_key, id, old, new)).await?;
            if records.store.now() >= until {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Always deletes the old index entry, so that an interrupted run does not read it again.
async fn try_reassign(
    records: &DomainRecords,
    index_key: &Key,
    id: &str,
    old: &Stored<Thing>,
    new: &Stored<Thing>,
) -> Result<Attempt<()>> {
    let record = records.get::<StoredAlert>(sort_key(id)).await?;
    let mut writes = vec![Write::delete(index_key.clone())];
    if let Some(mut stored) = record.value.clone().filter(|stored| stored.belongs_to(old)) {
        // The purge of the old thing closes and deletes an alert that is still firing.
        if stored.alert.state == AlertState::Firing {
            return Ok(Attempt::Done(()));
        }
        stored.alert.thing = new.value.thing.clone();
        stored.thing_id = new.id().to_owned();
        writes.extend(stored.save_writes(records, &record)?);
    }
    Ok(Attempt::done_if(records.store.commit(writes).await?, ()))
}
