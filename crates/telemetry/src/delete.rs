//! Deleting a range of a thing's readings.

use series::{Range, time::just_after};
use shared::{
    Result,
    access::Edit,
    metrics::{Order, Series},
};

use crate::{Ending, warnings};

pub struct Deleted {
    pub count: usize,
    pub ending: Ending<Range>,
}

/// Oldest first, for as long as there is time.
pub async fn delete(series: &Series<Edit>, range: Range) -> Result<Deleted> {
    let deleted = delete_rows(series, range).await;
    // Also after a failure, and where no row was found: an earlier try may have got no further than the rows.
    series.digests().invalidate_range(range).await?;
    series.digests().forget(range.from, |at| range.contains(at)).await?;
    deleted
}

async fn delete_rows(series: &Series<Edit>, range: Range) -> Result<Deleted> {
    let (mut rows, kept, mut count, mut next) = (series.rows(range, Order::Asc), series.kept(), 0, None);
    while let Some(page) = rows.next(500).await? {
        series.delete(&page).await?;
        count += page.iter().filter(|row| kept.contains(row.reading.at)).count();
        if let Some(last) = page.last().filter(|_| series.time_is_up() && !rows.is_done()) {
            next = Some(range.since(just_after(last.reading.at)));
            break;
        }
    }
    Ok(Deleted { count, ending: Ending { next, warnings: warnings::of_rows(rows.oddities) } })
}
