//! Deleting a range of a thing's readings.

use serde_json::{Value, json};
use series::{Range, time::just_after};
use shared::{
    access::{Access, Edit},
    metrics::{Order, Series},
};
use store::Result;

use crate::{Ending, digest::Digests, warnings};

pub struct Deleted {
    pub count: usize,
    pub ending: Ending<Range>,
}

/// Oldest first, for as long as there is time.
pub async fn delete(series: &Series<Edit>, range: Range) -> Result<Deleted> {
    let deleted = delete_rows(series, range).await;
    // Also after a failure, and where no row was found: an earlier try may have got no further than the rows.
    Digests::of(series).invalidate_range(range).await?;
    Digests::of(series).forget(range.from, |at| range.contains(at)).await?;
    deleted
}

async fn delete_rows(series: &Series<Edit>, range: Range) -> Result<Deleted> {
    let (mut rows, kept, mut count, mut next) =
        (series.history().rows(range, Order::Asc), series.history().kept(), 0, None);
    while let Some(page) = rows.next(500).await? {
        series.delete(&page).await?;
        count += page.iter().filter(|row| kept.contains(row.reading.at)).count();
        if let Some(last) = page.last().filter(|_| series.history().time_is_up() && !rows.is_done()) {
            next = Some(range.since(just_after(last.reading.at)));
            break;
        }
    }
    Ok(Deleted { count, ending: Ending { next, warnings: warnings::of_rows(rows.oddities) } })
}

/// Call this **before** the readings go. No transaction can hold them, and none may go unrecorded.
pub async fn log_deletion(access: &Access<Edit>, thing: &str, range: Range) -> Result<()> {
    let range = json!({"range": format!("{}/{}", range.from, range.to)});
    access.store().write(access.log().note("readings.deleted", thing, &range, &Value::Null)?).await.map(drop)
}
