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
    pub ending: Ending,
}

/// Oldest first, for as long as there is time.
pub async fn delete(series: &Series<Edit>, range: Range) -> Result<Deleted> {
    let (mut rows, mut count, mut rest) = (series.rows(range, Order::Asc), 0, None);
    while let Some(page) = rows.next(500).await? {
        series.delete(&page).await?;
        count += page.len();
        if let Some(last) = page.last().filter(|_| series.time_is_up() && !rows.is_done()) {
            rest = Some(range.since(just_after(last.reading.at)));
            break;
        }
    }
    Ok(Deleted { count, ending: Ending { rest, warnings: warnings::of_rows(rows.oddities) } })
}
