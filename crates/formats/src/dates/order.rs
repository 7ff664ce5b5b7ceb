//! What all dates of a file together say: which number is the day, and which way time runs.

use jiff::civil::{Date, DateTime, Time};
use series::quote;

use super::written::{Suffix, Written, WrittenDate};
use crate::{BodyError, options::DateOrder};

const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

#[derive(Default)]
struct Trial {
    misfits: usize,
    first_misfit: usize,
    last: Option<DateTime>,
    /// Steps forward, less steps back.
    forward: i64,
    /// Steps to another year.
    leaps: usize,
}

impl Trial {
    fn add(&mut self, written: &Written, order: DateOrder, line: usize) {
        let Some(date) = written.date.in_order(order) else {
            if self.misfits == 0 {
                self.first_misfit = line;
            }
            self.misfits += 1;
            return;
        };
        let current = date.to_datetime(written.time.unwrap_or_default());
        if let Some(last) = self.last.replace(current) {
            self.forward += current.cmp(&last) as i64;
            self.leaps += usize::from(current.year() != last.year());
        }
    }
}

/// A spreadsheet that takes day-first dates for month-first, or the reverse, converts those up to the 12th with day
/// and month swapped, and leaves the later ones as text.
#[derive(Default)]
struct SwapSigns {
    has_converted: bool,
    has_unconverted: bool,
    /// Whether some date is written in a way that such a spreadsheet would not have produced.
    is_ruled_out: bool,
    last: Option<Date>,
    steps_forward: bool,
    steps_back: bool,
}

impl SwapSigns {
    fn add(&mut self, written: WrittenDate) {
        let Some(date) = written.in_order(DateOrder::Dmy).or(written.in_order(DateOrder::Mdy)) else { return };
        let is_converted = matches!(written, WrittenDate::Known(_));
        self.has_converted |= is_converted && date.day() != date.month();
        self.has_unconverted |= !is_converted;
        self.is_ruled_out |= is_converted != (date.day() <= 12);
        if let Some(last) = self.last.replace(date) {
            self.steps_forward |= date > last;
            self.steps_back |= date < last;
        }
    }

    fn are_all_there(&self) -> bool {
        self.has_converted && self.has_unconverted && self.steps_forward && self.steps_back && !self.is_ruled_out
    }
}

#[derive(Default)]
pub struct Evidence {
    trials: [Trial; 3],
    /// A date that needs the order, and whether it has dots.
    example: Option<(String, bool)>,
    /// Whether some date differs between day-first and month-first.
    matters: bool,
    /// Whether some time has no zone of its own.
    pub has_local: bool,
    last_number: String,
    swaps: SwapSigns,
    /// Times such as `00:00-01:00`: those that could be a span of up to an hour less the others, and their first few ends.
    short_spans: i64,
    ends: Vec<i32>,
    has_until: bool,
}

impl Evidence {
    /// Numbers of days have as many digits before their mark, so they sort as text.
    pub fn add_number(&mut self, text: &str) {
        self.trials[0].forward += if self.last_number.is_empty() { 0 } else { text.cmp(&self.last_number) as i64 };
        text.clone_into(&mut self.last_number);
        self.has_local |= text.find(['.', ',']).unwrap_or(text.len()) == 5;
    }

    pub fn add(&mut self, written: &Written, text: &str, line: usize) {
        self.has_local |= matches!(written.suffix, Suffix::None | Suffix::Until | Suffix::Dash(_));
        self.has_until |= written.suffix == Suffix::Until;
        self.swaps.add(written.date);
        if let Suffix::Dash(end) = written.suffix
            && let Some(start) = written.time
        {
            self.add_possible_span(start, end);
        }
        if let WrittenDate::Open { parts: [first, second, _], is_dotted } = written.date
            && !self.matters
        {
            self.example = Some((text.to_owned(), is_dotted));
            self.matters = first != second;
        }
        // Until a date is ambiguous, all orders give the same result.
        let orders_to_try = if self.example.is_some() { ORDERS.len() } else { 1 };
        for (trial, order) in self.trials.iter_mut().zip(ORDERS).take(orders_to_try) {
            trial.add(written, order, line);
        }
    }

    /// Counts a time such as `00:00-01:00`, where `end` is the part after the dash in minutes.
    fn add_possible_span(&mut self, start: Time, end: i32) {
        let minutes = (end - i32::from(start.hour()) * 60 - i32::from(start.minute())).rem_euclid(1_440);
        self.short_spans += if minutes <= 60 { 1 } else { -1 };
        if self.ends.len() < 3 && !self.ends.contains(&end) {
            self.ends.push(end);
        }
    }

    /// The order of day, month and year. `None` if no date is ambiguous.
    pub fn order(&self, given: Option<DateOrder>) -> Result<Option<DateOrder>, BodyError> {
        let Some((example, is_dotted)) = &self.example else { return Ok(None) };
        let [dmy, mdy, ymd] = &self.trials;
        let example = quote(example);
        let rival = if mdy.misfits < dmy.misfits { mdy } else { dmy };
        let detail = match (dmy.misfits, mdy.misfits) {
            _ if given.is_some() => return Ok(given),
            _ if self.swaps.are_all_there() => format!(
                "only dates after the 12th are written as {example}, so a spreadsheet seems to have swapped the day and \
                 the month of the others; use the original file, or give `date_order` if the dates are right"
            ),
            _ if ymd.misfits == 0 && (rival.misfits > 0 || ymd.leaps < rival.leaps) => {
                format!("dates such as {example} may start with the year; give `date_order` as ymd, dmy or mdy")
            }
            (0, 0) if self.matters && !is_dotted => format!(
                "every date, such as {example}, fits both day-first and month-first; give `date_order` as dmy or mdy"
            ),
            (0, _) => return Ok(Some(DateOrder::Dmy)),
            (_, 0) => return Ok(Some(DateOrder::Mdy)),
            _ => format!(
                "the date in line {} is not day-first, and that in line {} is not month-first; mend one, or give \
                 `date_order` as dmy or mdy",
                dmy.first_misfit, mdy.first_misfit
            ),
        };
        Err(BodyError::unclear(detail))
    }

    /// A zone has at most two offsets.
    pub fn has_spans(&self) -> bool {
        self.has_until || self.short_spans > 0 || self.ends.len() > 2
    }

    pub fn is_newest_first(&self, order: Option<DateOrder>) -> bool {
        self.trials[order.map_or(0, |order| order as usize)].forward < 0
    }
}
