//! Counts a thing's rows by day, one month at a time, in steps that a job can resume.

use std::ops;

use jiff::Timestamp;
use pricing::model::NUMBER_BYTES;
use serde::{Deserialize, Serialize};
use series::{
    Day, Range, Value,
    frame::{Cells, Frame},
    time::{from_nanos, just_after},
};
use shared::metrics::{Order, ThingReadings};
use store::{Result, records::DomainRecords};
use telemetry::{FieldFilter, ReadingScan};

use crate::{keys, month::Month};

/// The rows of one day.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct DayRows {
    pub count: u64,
    /// The size of the names and values of all the rows' fields.
    pub field_bytes: u64,
}

/// The rows of one month, as far as the walk's range covers it.
pub(crate) struct MonthRows {
    pub month: Month,
    /// The indexes of the days that were read.
    pub counted: ops::Range<usize>,
    pub days: [DayRows; 31],
}

pub(crate) enum Step {
    Counted(Box<MonthRows>),
    OutOfTime,
    Finished,
}

/// How far a walk has got.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RowWalk {
    /// The rows before this time are counted.
    reached: Option<Timestamp>,
    /// The month that is being counted, with its days so far.
    current: Option<(Month, [DayRows; 31])>,
    /// Whether this run of the job has done any work. Each run must do some, however late it starts.
    #[serde(skip)]
    has_advanced: bool,
}

impl RowWalk {
    /// Counts the next month of `range` in which the thing has rows or may have a record.
    pub async fn next(
        &mut self,
        readings: &ThingReadings,
        records: &DomainRecords,
        range: Range,
        until: Timestamp,
    ) -> Result<Step> {
        let left = range.since(self.reached.unwrap_or(range.from));
        let (month, mut days) = match self.current {
            Some(current) => current,
            None if left.is_empty() => return Ok(Step::Finished),
            None if self.has_advanced && readings.now() >= until => return Ok(Step::OutOfTime),
            None => match first_month(readings, records, left).await? {
                Some(month) => (month, [DayRows::default(); 31]),
                None => return Ok(Step::Finished),
            },
        };
        self.has_advanced = true;
        let fields = FieldFilter::all_stored();
        let unread = left.intersection(month.range());
        let mut scan = ReadingScan::new(readings, unread, Order::Asc, &fields);
        while let Some((frame, rows)) = scan.next_frame().await? {
            let last = add_rows(&mut days, month, &frame, rows);
            if let Some(last) = last
                && readings.now() >= until
                && !scan.is_done()
            {
                self.reached = Some(just_after(last));
                self.current = Some((month, days));
                return Ok(Step::OutOfTime);
            }
        }
        self.reached = Some(month.range().to);
        self.current = None;
        let covered = range.intersection(month.range());
        let first = month.day_number(covered.from) as usize;
        let last = month.day_number(Day::before(covered.to).start()) as usize;
        Ok(Step::Counted(Box::new(MonthRows {
            month,
            counted: first..last + 1,
            days,
        })))
    }
}

/// A month without rows is visited too if it has records, because its rows may have been deleted.
async fn first_month(
    readings: &ThingReadings,
    records: &DomainRecords,
    range: Range,
) -> Result<Option<Month>> {
    let first = Month::of(range.from);
    if range.to <= first.range().to {
        return Ok(Some(first));
    }
    let first_row = readings.first_row(range, Order::Asc).await?;
    let with_rows = first_row.map(|reading| Month::of(reading.at));
    let with_records = keys::first_month_with_things(records, first).await?;
    let earliest = with_rows.into_iter().chain(with_records).min();
    Ok(earliest.filter(|month| month.range().from < range.to))
}

/// Adds the frame's rows to their days, and returns the time of the last row.
fn add_rows(
    days: &mut [DayRows],
    month: Month,
    frame: &Frame,
    mut rows: ops::Range<usize>,
) -> Option<Timestamp> {
    let last = from_nanos(*frame.times[rows.clone()].last()?);
    while !rows.is_empty() {
        let day = Day::of(from_nanos(frame.times[rows.start]));
        let end = frame.rows_in(day.range()).end.min(rows.end);
        let counted = &mut days[month.day_number(day.start()) as usize];
        counted.count += (end - rows.start) as u64;
        for (name, cells) in frame.cells(rows.start..end) {
            counted.field_bytes += column_bytes(name, &cells) as u64;
        }
        rows.start = end;
    }
    Some(last)
}

/// Every number counts the same, as it does in `thingstead estimate`.
fn column_bytes(name: &str, cells: &Cells<'_>) -> usize {
    if let Some(numbers) = cells.doubles() {
        return numbers.len() * (name.len() + NUMBER_BYTES);
    }
    let size = |value: Value| match value {
        Value::Number(_) => NUMBER_BYTES,
        other => other.stored_size(),
    };
    cells
        .iter()
        .map(|(_, value)| name.len() + size(value))
        .sum()
}
