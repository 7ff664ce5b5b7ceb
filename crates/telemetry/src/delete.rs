//! Deletes a range of a thing's readings, whole or only some of their fields.

use serde_json::{Value, json};
use series::{Range, time::just_after};
use shared::{
    access::{Access, Edit},
    metrics::{Order, ThingAccess, load_things},
    models::{Thing, marks::require_no_transfer},
};
use store::{Name, Result, Stored};

use crate::{FieldsToDelete, PageInfo, digest_table::Digests, warnings};

const ROWS_PER_DELETE: usize = 500;

/// The result of one request to delete readings.
pub struct Deleted {
    /// How many readings were deleted or lost a field, not counting those that were already past retention.
    pub count: usize,
    /// The part of the range that is left, and any warnings.
    pub ending: PageInfo<Range>,
}

/// Deletes readings, oldest first, until the range is empty or the request's time is up. With
/// `fields`, only those fields are deleted.
pub async fn delete(
    thing_access: &ThingAccess<Edit>,
    range: Range,
    fields: Option<&FieldsToDelete>,
) -> Result<Deleted> {
    let deleted = delete_rows(thing_access, range, fields).await;
    // Invalidate even after a failure, and even if no row was found: an earlier attempt may have
    // deleted the rows and then stopped.
    Digests::of(thing_access).invalidate_range(range).await?;
    Digests::of(thing_access)
        .invalidate_checkpoint(range.from, |at| range.contains(at))
        .await?;
    deleted
}

async fn delete_rows(
    thing_access: &ThingAccess<Edit>,
    range: Range,
    fields: Option<&FieldsToDelete>,
) -> Result<Deleted> {
    let mut rows = thing_access.readings().rows(range, Order::Asc);
    let retained = thing_access.readings().retained_range();
    let mut count = 0;
    let mut next = None;
    while let Some(page) = rows.next(ROWS_PER_DELETE).await? {
        match fields {
            Some(fields) => Box::pin(fields.remove_from(thing_access.readings(), &page)).await?,
            None => thing_access.delete(&page).await?,
        }
        count += page
            .iter()
            .filter(|row| retained.contains(row.reading.at))
            .filter(|row| fields.is_none_or(|fields| fields.occur_in(row)))
            .count();
        if let Some(last) = page
            .last()
            .filter(|_| thing_access.readings().is_budget_spent() && !rows.is_done())
        {
            next = Some(range.since(just_after(last.reading.at)));
            break;
        }
    }
    Ok(Deleted {
        count,
        ending: PageInfo {
            next,
            warnings: warnings::for_rows(rows.warnings),
        },
    })
}

/// Writes the audit entry. Call this **before** deleting: the rows do not fit one transaction with
/// the entry, and no deletion may go unrecorded. It refuses a thing that is in a transfer, whose
/// job would bring the readings back.
pub async fn log_deletion(
    access: &Access<Edit>,
    thing: &Name,
    range: Range,
    fields: Option<&FieldsToDelete>,
) -> Result<()> {
    let is_settled = |thing: &Stored<Thing>| require_no_transfer(thing).is_ok();
    let found = load_things(access, std::slice::from_ref(thing), is_settled).await?;
    found.values().try_for_each(require_no_transfer)?;
    let deleted = json!({
        "range": format!("{}/{}", range.from, range.to),
        "fields": fields.map(FieldsToDelete::names),
    });
    let entry =
        access
            .audit_log()
            .action_entry("readings.deleted", thing, &deleted, &Value::Null)?;
    access.store().write(entry).await?;
    Ok(())
}
