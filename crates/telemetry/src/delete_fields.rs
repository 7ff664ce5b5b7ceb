//! Removes some fields from rows, and deletes the rows that have no field left.
//!
//! A device may merge a field into a row at any moment, so a row is deleted only under a
//! [claim](shared::metrics::merge). The update that removes the fields also sets that claim. It is a
//! number, where a merge's claim is text, which tells the worker that the row has no new value.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::{StreamExt, stream};
use series::{is_field_name, quote};
use shared::metrics::{Row, ThingReadings, to_fields};
use store::{
    Condition, Error, Item, Key, Query, Result, UpdateAction, Write, number, random_bytes,
    row_merge::CLAIM, schema::Table,
};

/// One update must be able to remove them all, within DynamoDB's limits on an expression.
const MAX_FIELDS: usize = 100;
const ROWS_IN_FLIGHT: usize = 32;
/// A row loses its claim when the worker changes its TTL, and must then be claimed again.
const MAX_ATTEMPTS: usize = 5;

/// The names of the fields to delete. There is at least one.
pub struct FieldsToDelete(BTreeSet<String>);

impl FieldsToDelete {
    /// Returns `None` if there are no names, which means whole readings.
    pub fn new(names: Vec<String>) -> Result<Option<Self>> {
        let names = BTreeSet::from_iter(names);
        if let Some(name) = names.iter().find(|name| !is_field_name(name)) {
            let detail = format!(
                "{} cannot be a field's name; to delete whole readings, leave out `field`",
                quote(name)
            );
            return Err(Error::invalid("field", detail));
        }
        if names.len() > MAX_FIELDS {
            let detail = format!("one request deletes at most {MAX_FIELDS} fields");
            return Err(Error::invalid("field", detail));
        }
        Ok((!names.is_empty()).then_some(Self(names)))
    }

    pub(crate) fn names(&self) -> &BTreeSet<String> {
        &self.0
    }

    pub(crate) fn occur_in(&self, row: &Row) -> bool {
        self.0
            .iter()
            .any(|name| row.reading.fields.contains_key(name))
    }

    /// Removes the fields from every item that the rows were read from.
    pub(crate) async fn remove_from(&self, readings: &ThingReadings, rows: &[Row]) -> Result<()> {
        let mut removals = Vec::new();
        for row in rows {
            // An interrupted request can leave a row that is empty but not yet deleted.
            if self.occur_in(row) || row.reading.fields.is_empty() {
                for key in &row.keys {
                    removals.push(self.remove_from_item(readings, key));
                }
            }
        }
        // Wait for all before returning an error, so that no write follows the invalidation of
        // the digests.
        let results: Vec<_> = stream::iter(removals)
            .buffer_unordered(ROWS_IN_FLIGHT)
            .collect()
            .await;
        results.into_iter().collect()
    }

    async fn remove_from_item(&self, readings: &ThingReadings, key: &Key) -> Result<()> {
        let store = readings.store();
        let mut has_removed = false;
        for _ in 0..MAX_ATTEMPTS {
            let Some(mut item) = store
                .query_all(Query::single_item(key.clone()))
                .await?
                .pop()
            else {
                return Ok(());
            };
            let claim = item.get(CLAIM).filter(|claim| claim.is_n()).cloned();
            let paths = self.take_paths(&mut item, &[]);
            let is_empty = has_no_values(item, &readings.thing().thing);
            match claim {
                Some(claim) if paths.is_empty() && is_empty => {
                    let delete = Write::delete(key.clone()).when(Condition::Equals(CLAIM, claim));
                    if store.write(delete).await? {
                        return Ok(());
                    }
                }
                _ if paths.is_empty() && !(is_empty && has_removed) => return Ok(()),
                _ => {
                    store.write(remove_and_claim(key, paths)).await?;
                    if !is_empty {
                        return Ok(());
                    }
                }
            }
            has_removed = true;
        }
        let detail = "other requests keep changing these readings; try again";
        Err(Error::Unavailable(detail.into()))
    }

    /// Takes the fields out of `attributes`, and returns where they were. Another tool can store the
    /// field `a.b` in a map `a`. `parents` is the path to `attributes`.
    fn take_paths(&self, attributes: &mut Item, parents: &[String]) -> Vec<Vec<String>> {
        let mut paths = Vec::new();
        attributes.retain(|name, value| {
            let mut path = parents.to_vec();
            path.push(name.clone());
            if let AttributeValue::M(inner) = value {
                paths.extend(self.take_paths(inner, &path));
                return true;
            }
            let is_deleted = self.0.contains(&path.join("."));
            paths.extend(is_deleted.then_some(path));
            !is_deleted
        });
        paths
    }
}

/// Whether the row has neither a field nor another tool's attribute that cannot be shown as one.
fn has_no_values(item: Item, thing: &str) -> bool {
    let mut has_hidden_value = false;
    to_fields(item, thing, &mut has_hidden_value).is_empty() && !has_hidden_value
}

fn remove_and_claim(key: &Key, paths: Vec<Vec<String>>) -> Write {
    let claim = i64::from(u32::from_le_bytes(random_bytes()));
    let mut actions = Vec::from_iter(paths.into_iter().map(UpdateAction::RemovePath));
    actions.push(UpdateAction::set(CLAIM, number(claim)));
    let exists = Condition::Exists(Table::Metrics.spec().keys.partition);
    Write::update(key.clone(), actions).when(exists)
}
