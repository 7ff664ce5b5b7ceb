//! Merges attributes into a row of the metrics table, at a cost in proportion to the row's size.
//!
//! One update can set only a limited number of attributes, and each update is charged for the whole item. So a wide row
//! is read, merged here and written with one put.
//!
//! A claim makes that safe. The claim is an attribute that is set before the read, and the put succeeds only if the
//! claim is still there. Every other write of a value removes the claim, and so does a change of the TTL. The worker's
//! other updates only add attributes that a row lacks, and it repeats them when it sees the put in the stream.

use aws_sdk_dynamodb::types::AttributeValue;
use series::Number;

use crate::{
    Condition, Item, Key, Query, Result, Store, UpdateAction, Write, random_id, schema::Table, text,
};

/// DynamoDB allows an update 300 operators and 4 KB of expression.
const MAX_ATTRIBUTES_PER_UPDATE: usize = 260;
/// A claim and a put cost as much as this many updates.
const MAX_UPDATES: usize = 2;
/// After this many failed puts, a row that others keep writing to gets plain updates.
const MAX_PUTS: usize = 3;
/// The attribute that holds the claim. A claim that a failed request leaves behind is harmless.
pub const CLAIM: &str = "$merging";
/// The attribute that says how far the sender's clock was ahead. A merge keeps a row's first value.
pub const SKEW: &str = "$skew";

/// Sets the attributes and keeps the row's other attributes. `skew` is set only if the row has none. It is idempotent.
pub async fn merge(
    store: &Store,
    key: Key,
    attributes: Vec<(String, AttributeValue)>,
    skew: Option<AttributeValue>,
) -> Result<()> {
    if attributes.len() <= MAX_ATTRIBUTES_PER_UPDATE {
        return update(store, &key, attributes, skew).await;
    }
    Box::pin(merge_wide(store, key, attributes, skew)).await
}

/// Merges more attributes than one update can set.
async fn merge_wide(
    store: &Store,
    key: Key,
    mut attributes: Vec<(String, AttributeValue)>,
    skew: Option<AttributeValue>,
) -> Result<()> {
    let partition_key = Table::Metrics.spec().keys.partition;
    for _ in 0..MAX_PUTS {
        let (mut row, condition) = match read(store, &key).await? {
            None => (key.to_item(), Condition::Missing(partition_key)),
            Some(row) => {
                let differs =
                    |(name, value): &(String, AttributeValue)| !has_value(&row, name, value);
                let changed = attributes
                    .iter()
                    .filter(|attribute| differs(attribute))
                    .count();
                if changed == 0 {
                    return Ok(());
                }
                if changed <= MAX_UPDATES * MAX_ATTRIBUTES_PER_UPDATE {
                    attributes.retain(differs);
                    break;
                }
                let claim = text(random_id());
                let claiming =
                    Write::update(key.clone(), vec![UpdateAction::set(CLAIM, claim.clone())]);
                store
                    .write(claiming.when(Condition::Exists(partition_key)))
                    .await?;
                let Some(claimed) = read(store, &key).await? else {
                    continue;
                };
                (claimed, Condition::Equals(CLAIM, claim))
            }
        };
        row.remove(CLAIM);
        row.extend(attributes.iter().cloned());
        if let Some(skew) = &skew {
            row.entry(SKEW.to_owned()).or_insert_with(|| skew.clone());
        }
        let put = Write::put(Table::Metrics, row).when(condition);
        if store.write(put).await? {
            return Ok(());
        }
    }
    while !attributes.is_empty() {
        let part = attributes.split_off(attributes.len().saturating_sub(MAX_ATTRIBUTES_PER_UPDATE));
        update(store, &key, part, skew.clone()).await?;
    }
    Ok(())
}

async fn read(store: &Store, key: &Key) -> Result<Option<Item>> {
    let mut items = store.query_all(Query::single_item(key.clone())).await?;
    Ok(items.pop())
}

/// Sets the attributes with one update, which creates the row even if there are no attributes.
async fn update(
    store: &Store,
    key: &Key,
    attributes: Vec<(String, AttributeValue)>,
    skew: Option<AttributeValue>,
) -> Result<()> {
    let set = |(name, value)| UpdateAction::Set(name, value);
    let mut updates: Vec<_> = attributes.into_iter().map(set).collect();
    updates.extend(skew.map(|skew| UpdateAction::SetIfMissing(SKEW.into(), skew)));
    updates.push(UpdateAction::Remove(CLAIM));
    store
        .write(Write::update(key.clone(), updates))
        .await
        .map(drop)
}

/// Whether the row has this attribute with this value.
pub fn has_value(row: &Item, name: &str, value: &AttributeValue) -> bool {
    row.get(name).is_some_and(|stored| is_same(stored, value))
}

/// Compares numbers by value, because DynamoDB returns a number in its own notation.
fn is_same(stored: &AttributeValue, sent: &AttributeValue) -> bool {
    use AttributeValue::{L, M, N};
    match (stored, sent) {
        (N(stored), N(sent)) => {
            stored == sent
                || stored
                    .parse::<Number>()
                    .is_ok_and(|number| Ok(number) == sent.parse())
        }
        (L(stored), L(sent)) => {
            stored.len() == sent.len() && stored.iter().zip(sent).all(|(a, b)| is_same(a, b))
        }
        (M(stored), M(sent)) => {
            stored.len() == sent.len()
                && sent
                    .iter()
                    .all(|(name, value)| has_value(stored, name, value))
        }
        _ => stored == sent,
    }
}
