//! Where each field stood before a range, for the functions that pair a reading with the one before it.

use std::collections::{BTreeSet, HashMap};

use series::{
    Number, Range,
    aggregate::{Plan, Trail},
};
use shared::{
    Result,
    metrics::{History, Order},
};

use crate::{PAGE, Selection, scan::Scan};

/// A value can be a glitch against one from long before, so a counter is replayed from this far back.
const COUNTER_VALUES: usize = 1_000;
const MOST_READINGS: usize = 20_000;
const MOST_VALUES: usize = 200_000;

/// Reads backward only when asked, and only as far as needed.
pub struct Lookback<'a> {
    scan: Scan<'a>,
    need: usize,
    /// Newest first.
    found: HashMap<String, Vec<(i128, Number)>>,
    readings: usize,
    values: usize,
    /// Fields for which the bounds ended the search with nothing found.
    pub unknown: BTreeSet<String>,
}

impl<'a> Lookback<'a> {
    pub fn new(history: &'a History, before: Range, fields: &'a Selection, plan: &Plan) -> Self {
        let (found, readings, values, unknown) = Default::default();
        let need = if plan.counter { COUNTER_VALUES } else { 1 };
        Self { scan: Scan::new(history, before, Order::Desc, fields), need, found, readings, values, unknown }
    }

    pub async fn trail(&mut self, field: &str) -> Result<Trail> {
        while self.found.get(field).is_none_or(|values| values.len() < self.need)
            && self.readings < MOST_READINGS
            && self.values < MOST_VALUES
            && let Some(readings) = self.scan.readings(self.need.max(self.readings * 4).min(PAGE)).await?
        {
            self.readings += readings.len();
            for reading in readings {
                for (name, number) in
                    reading.fields.into_iter().filter_map(|(name, value)| Some((name, value.numeric()?)))
                {
                    let values = self.found.entry(name).or_default();
                    // Of a run of zeros one is as good as all, so a long outage does not hide what came before.
                    let repeats_zero =
                        number.to_f64() == 0.0 && values.last().is_some_and(|(_, later)| *later == number);
                    if values.len() < self.need && !repeats_zero {
                        values.push((reading.at.as_nanosecond(), number));
                        self.values += 1;
                    }
                }
            }
        }
        let (mut trail, values) = (Trail::default(), self.found.get(field).map_or(&[][..], Vec::as_slice));
        values.iter().rev().for_each(|(time, number)| trail.pass(*time, number));
        if values.is_empty() && !self.scan.is_done() {
            self.unknown.insert(field.to_owned());
        }
        Ok(trail)
    }
}
