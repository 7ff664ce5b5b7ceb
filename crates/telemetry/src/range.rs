//! A thing's readings in a range.

use series::{Range, Reading, time::just_after};
use shared::{
    Result,
    metrics::{Order, Series},
};

use crate::{Ending, PAGE, Selection, warnings};

pub struct RangeQuery {
    pub range: Range,
    pub order: Order,
    pub fields: Selection,
    pub limit: usize,
}

/// Hands the readings to `take`, until it declines one, the limit is reached or time is up.
pub async fn range<N>(
    series: &Series<N>,
    query: &RangeQuery,
    mut take: impl FnMut(&Reading) -> bool,
) -> Result<Ending> {
    let (mut rows, mut rest, mut taken) = (series.rows(query.range, query.order), query.range, 0);
    let mut want = query.limit.min(PAGE);
    let rest = 'reading: loop {
        let Some(page) = rows.next(want).await? else { break None };
        let (found, before) = (page.len(), taken);
        for mut reading in page.into_iter().map(|row| row.reading) {
            if query.fields.narrow(&mut reading.fields) {
                if taken == query.limit || !take(&reading) {
                    break 'reading Some(rest);
                }
                taken += 1;
            }
            rest = match query.order {
                Order::Asc => rest.since(just_after(reading.at)),
                Order::Desc => rest.before(reading.at),
            };
        }
        let is_sparse = taken - before < found;
        if !rows.is_done() && rest != query.range && (series.time_is_up() || taken == query.limit) {
            break Some(rest);
        }
        want = if is_sparse || found == 0 { (want * 4).min(PAGE) } else { (query.limit - taken).min(PAGE) };
    };
    Ok(Ending { rest, warnings: warnings::of_rows(rows.oddities) })
}
