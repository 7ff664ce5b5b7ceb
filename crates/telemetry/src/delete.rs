//! Deleting a range of a thing's readings.

use serde_json::{Value, json};
use series::{Range, time::just_after};
use shared::{
    access::{Access, Edit},
    metrics::{Order, ThingAccess},
};
use store::Result;

use crate::{PageInfo, digest::Digests, warnings};

pub struct Deleted {
    pub count: usize,
    pub ending: PageInfo<Range>,
}

/// Oldest first, for as long as there is time.
pub async fn delete(thing_access: &ThingAccess<Edit>, range: Range) -> Result<Deleted> {
    let deleted = delete_rows(thing_access, range).await;
    // Also after a failure, and where no row was found: an earlier try may have got no further than the rows.
    Digests::of(thing_access).invalidate_range(range).await?;
    Digests::of(thing_access)
        .invalidate_checkpoint(range.from, |at| range.contains(at))
        .await?;
    deleted
}

async fn delete_rows(thing_access: &ThingAccess<Edit>, range: Range) -> Result<Deleted> {
    let mut rows = thing_access.readings().rows(range, Order::Asc);
    let kept = thing_access.readings().retained_range();
    let mut count = 0;
    let mut next = None;
    while let Some(page) = rows.next(500).await? {
        thing_access.delete(&page).await?;
        count += page
            .iter()
            .filter(|row| kept.contains(row.reading.at))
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

/// Call this **before** the readings go. No transaction can hold them, and none may go unrecorded.
pub async fn log_deletion(access: &Access<Edit>, thing: &str, range: Range) -> Result<()> {
    let range = json!({"range": format!("{}/{}", range.from, range.to)});
    access
        .store()
        .write(
            access
                .audit_log()
                .action_entry("readings.deleted", thing, &range, &Value::Null)?,
        )
        .await
        .map(drop)
}
