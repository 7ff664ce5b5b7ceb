//! Finds an instant at which two things have stored different values of one field.

use std::cmp::Ordering;

use series::{Range, Reading, quote, time::just_after};
use shared::metrics::{Order, ThingReadings};
use store::{Error, Result};
use telemetry::{FieldFilter, ReadingScan};

use crate::source::conflict;

const READINGS_PER_PAGE: usize = 1_000;

/// Reads one thing's stored readings one at a time, oldest first.
struct Reader<'a> {
    readings: &'a ThingReadings,
    scan: ReadingScan<'a>,
    page: std::vec::IntoIter<Reading>,
}

impl<'a> Reader<'a> {
    fn new(readings: &'a ThingReadings, range: Range, fields: &'a FieldFilter) -> Self {
        Self {
            readings,
            scan: ReadingScan::new(readings, range, Order::Asc, fields),
            page: Vec::new().into_iter(),
        }
    }

    async fn next(&mut self) -> Result<Option<Reading>> {
        loop {
            if let Some(reading) = self.page.next() {
                return Ok(Some(reading));
            }
            if self.readings.is_budget_spent() {
                return Err(Error::QueryTooLarge(
                    "the two things have too many readings in the same period to compare in one request; give \
                     a later `from`, or first delete that period's readings of one of them"
                        .into(),
                ));
            }
            match self.scan.next_readings(READINGS_PER_PAGE).await? {
                Some(page) => self.page = page.into_iter(),
                None => return Ok(None),
            }
        }
    }
}

/// Refuses two things that disagree about a value in `range`. Equal values, and different fields
/// at the same instant, are no conflict.
pub async fn require_none(
    source: &ThingReadings,
    target: &ThingReadings,
    range: Range,
) -> Result<()> {
    // A replaced sensor has stopped reporting, so this usually leaves little or nothing to compare.
    let Some(last) = target.first_row(range, Order::Desc).await? else {
        return Ok(());
    };
    let range = range.before(just_after(last.at));
    let fields = FieldFilter::all_stored();
    let mut source_reader = Reader::new(source, range, &fields);
    let mut target_reader = Reader::new(target, range, &fields);
    let mut incoming = source_reader.next().await?;
    let mut own = target_reader.next().await?;
    while let Some(theirs) = &incoming
        && let Some(ours) = &own
    {
        let order = theirs.at.cmp(&ours.at);
        if order == Ordering::Equal
            && let Some(field) = differing_field(theirs, ours)
        {
            let detail = format!(
                "`{}` and `{}` have different values of {} at {}; give a later `from`, or delete one of the readings",
                source.thing().thing,
                target.thing().thing,
                quote(field),
                ours.at
            );
            return Err(conflict("different_values", detail));
        }
        if order == Ordering::Greater {
            own = target_reader.next().await?;
        } else {
            incoming = source_reader.next().await?;
        }
    }
    Ok(())
}

fn differing_field<'a>(a: &'a Reading, b: &Reading) -> Option<&'a String> {
    let mut fields = a.fields.iter();
    let found =
        fields.find(|(name, value)| b.fields.get(*name).is_some_and(|other| other != *value));
    found.map(|(name, _)| name)
}
