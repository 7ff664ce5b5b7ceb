//! The installation's default brand.

use std::sync::Arc;

use shared::{
    access::{AnonymousAccess, Operator},
    models::Brand,
};
use store::{
    Attempt, Error, Item, Key, ReadConsistency, Result, Store, Write, entity::VERSION, get_text,
    retry_on_conflict, schema::Table, text,
};

use crate::{change::BrandChange, logos::LogoSlot};

/// The attribute that holds the brand as JSON.
const DATA: &str = "data";

/// The brand is in the tokens table, which every function may read. No token has such an id.
fn key() -> Key {
    Key::new(Table::Tokens, "setup#brand", "")
}

/// The item is empty if no brand has been set.
async fn read(store: &Store, consistency: ReadConsistency) -> Result<Arc<Item>> {
    let read_at = store.now();
    let found = store.get_many(vec![key()], consistency).await?;
    if found.is_empty() {
        store.cache_absence(key(), read_at);
    }
    Ok(found.into_values().next().unwrap_or_default())
}

fn decode(item: &Item) -> Result<Brand> {
    get_text(item, DATA).map_or(Ok(Brand::default()), |data| {
        serde_json::from_str(data).map_err(Error::storage)
    })
}

/// The default brand, which can be a few seconds old.
pub(crate) async fn cached_default(store: &Store) -> Result<Brand> {
    let item = read(store, ReadConsistency::Cached).await?;
    decode(&item)
}

/// The default brand. It is public, because the sign-in page shows it.
pub async fn get_default(anonymous: &AnonymousAccess) -> Result<Brand> {
    let item = read(anonymous.store(), ReadConsistency::Consistent).await?;
    decode(&item)
}

/// Replaces the default brand.
pub async fn set_default(operator: &Operator, requested: Brand) -> Result<Brand> {
    let store = operator.caller().store();
    let slot = LogoSlot::for_installation();
    retry_on_conflict(|| async {
        let old_item = read(store, ReadConsistency::Consistent).await?;
        let old = decode(&old_item)?;
        let change = BrandChange::new(Some(&old), Some(requested.clone()), &slot, "")?;
        let brand = change.brand.unwrap_or_default();
        let mut item = key().to_item();
        let json = serde_json::to_string(&brand).map_err(Error::storage)?;
        item.insert(DATA.into(), text(json));
        let old_version = old_item.get(VERSION).cloned();
        let (put, _) = Write::put_versioned(Table::Tokens, item, VERSION, old_version);
        let mut writes = change.writes;
        writes.push(put);
        Ok(Attempt::done_if(store.commit(writes).await?, brand))
    })
    .await
}
