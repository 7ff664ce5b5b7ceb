//! Infers from all dates of a file which number is the day, and whether the rows are oldest or
//! newest first.

use jiff::civil::{Date, DateTime, Time};
use series::quote;

use super::parse::{ParsedDate, ParsedTime, TimeSuffix};
use crate::{BodyError, options::DateOrder};

const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// The result of interpreting every date in one [`DateOrder`].
#[derive(Default)]
struct OrderTrial {
    invalid_dates: usize,
    first_invalid_line: usize,
    last: Option<DateTime>,
    /// How often the time goes forward from one row to the next, minus how often it goes backward.
    net_steps_forward: i64,
    /// How often the year changes from one row to the next.
    year_changes: usize,
}

impl OrderTrial {
    fn add(&mut self, parsed: &ParsedTime, order: DateOrder, line: usize) {
        let Some(date) = parsed.date.in_order(order) else {
            if self.invalid_dates == 0 {
                self.first_invalid_line = line;
            }
            self.invalid_dates += 1;
            return;
        };
        let current = date.to_datetime(parsed.time.unwrap_or_default());
        if let Some(last) = self.last.replace(current) {
            self.net_steps_forward += current.cmp(&last) as i64;
            self.year_changes += usize::from(current.year() != last.year());
        }
    }
}

/// Signs that a spreadsheet has damaged the dates. If it mistakes day-first dates for month-first
/// or the reverse, it converts the dates up to the 12th with day and month swapped, and leaves the
/// later dates as text.
#[derive(Default)]
struct SwapEvidence {
    has_converted: bool,
    has_unconverted: bool,
    /// Whether some date is written in a way that such a spreadsheet would not have produced.
    is_ruled_out: bool,
    last: Option<Date>,
    steps_forward: bool,
    steps_back: bool,
}

impl SwapEvidence {
    fn add(&mut self, parsed: ParsedDate) {
        let Some(date) = parsed
            .in_order(DateOrder::Dmy)
            .or(parsed.in_order(DateOrder::Mdy))
        else {
            return;
        };
        let is_converted = matches!(parsed, ParsedDate::Known(_));
        self.has_converted |= is_converted && date.day() != date.month();
        self.has_unconverted |= !is_converted;
        self.is_ruled_out |= is_converted != (date.day() <= 12);
        if let Some(last) = self.last.replace(date) {
            self.steps_forward |= date > last;
            self.steps_back |= date < last;
        }
    }

    fn indicates_swap(&self) -> bool {
        self.has_converted
            && self.has_unconverted
            && self.steps_forward
            && self.steps_back
            && !self.is_ruled_out
    }
}

/// What the times of a file have shown so far about their format and their order.
#[derive(Default)]
pub struct DateEvidence {
    trials: [OrderTrial; 3],
    /// An ambiguous date to show in messages, and whether it is written with dots.
    example: Option<(String, bool)>,
    /// Whether some date means a different day in day-first and in month-first order.
    order_matters: bool,
    /// Whether some time has no zone of its own.
    pub has_local_times: bool,
    last_number: String,
    swaps: SwapEvidence,
    /// Among times such as `00:00-01:00`, the number that could be a span of at most an hour, minus
    /// the number that could not.
    short_spans: i64,
    /// The first three distinct values after the dash of such times, in minutes.
    span_ends: Vec<i32>,
    has_span_end: bool,
}

impl DateEvidence {
    /// Adds a time that is a number. A file's numbers have equally many digits before the decimal
    /// mark, so they can be compared as text. A number with five such digits is a spreadsheet date,
    /// which is a local time.
    pub fn add_number(&mut self, text: &str) {
        self.trials[0].net_steps_forward += if self.last_number.is_empty() {
            0
        } else {
            text.cmp(&self.last_number) as i64
        };
        text.clone_into(&mut self.last_number);
        self.has_local_times |= text.find(['.', ',']).unwrap_or(text.len()) == 5;
    }

    pub fn add(&mut self, parsed: &ParsedTime, text: &str, line: usize) {
        self.has_local_times |= matches!(
            parsed.suffix,
            TimeSuffix::None | TimeSuffix::SpanEnd | TimeSuffix::OffsetOrSpanEnd(_)
        );
        self.has_span_end |= parsed.suffix == TimeSuffix::SpanEnd;
        self.swaps.add(parsed.date);
        if let TimeSuffix::OffsetOrSpanEnd(end) = parsed.suffix
            && let Some(start) = parsed.time
        {
            self.add_possible_span(start, end);
        }
        if let ParsedDate::Ambiguous {
            parts: [first, second, _],
            is_dotted,
        } = parsed.date
            && !self.order_matters
        {
            self.example = Some((text.to_owned(), is_dotted));
            self.order_matters = first != second;
        }
        // Until a date is ambiguous, all orders give the same result.
        let orders_to_try = if self.example.is_some() {
            ORDERS.len()
        } else {
            1
        };
        for (trial, order) in self.trials.iter_mut().zip(ORDERS).take(orders_to_try) {
            trial.add(parsed, order, line);
        }
    }

    /// Counts a time such as `00:00-01:00`, where `end` is the part after the dash in minutes.
    fn add_possible_span(&mut self, start: Time, end: i32) {
        let minutes =
            (end - i32::from(start.hour()) * 60 - i32::from(start.minute())).rem_euclid(1_440);
        self.short_spans += if minutes <= 60 { 1 } else { -1 };
        if self.span_ends.len() < 3 && !self.span_ends.contains(&end) {
            self.span_ends.push(end);
        }
    }

    /// The order of day, month and year. `None` if no date is ambiguous.
    pub fn order(&self, given: Option<DateOrder>) -> Result<Option<DateOrder>, BodyError> {
        let Some((example, is_dotted)) = &self.example else {
            return Ok(None);
        };
        let [dmy, mdy, ymd] = &self.trials;
        let example = quote(example);
        let best_year_last = if mdy.invalid_dates < dmy.invalid_dates {
            mdy
        } else {
            dmy
        };
        let detail = match (dmy.invalid_dates, mdy.invalid_dates) {
            _ if given.is_some() => return Ok(given),
            _ if self.swaps.indicates_swap() => format!(
                "only dates after the 12th are written as {example}, so a spreadsheet seems \
                 to have swapped the day and the month of the others; use the original \
                 file, or give `date_order` if the dates are right"
            ),
            _ if ymd.invalid_dates == 0
                && (best_year_last.invalid_dates > 0
                    || ymd.year_changes < best_year_last.year_changes) =>
            {
                format!(
                    "dates such as {example} may start with the year; give `date_order` as ymd, \
                    dmy or mdy"
                )
            }
            (0, 0) if self.order_matters && !is_dotted => format!(
                "every date, such as {example}, fits both day-first and month-first; give \
                 `date_order` as dmy or mdy"
            ),
            (0, _) => return Ok(Some(DateOrder::Dmy)),
            (_, 0) => return Ok(Some(DateOrder::Mdy)),
            _ => format!(
                "the date in line {} is not day-first, and the date in line {} is not \
                 month-first; correct one of them, or give `date_order` as dmy or mdy",
                dmy.first_invalid_line, mdy.first_invalid_line
            ),
        };
        Err(BodyError::unclear(detail))
    }

    /// Whether times such as `00:00-01:00` are spans, and not times with an offset. More than two
    /// distinct values after the dash mean spans, because a zone has at most two offsets.
    pub fn has_spans(&self) -> bool {
        self.has_span_end || self.short_spans > 0 || self.span_ends.len() > 2
    }

    pub fn is_newest_first(&self, order: Option<DateOrder>) -> bool {
        self.trials[order.map_or(0, |order| order as usize)].net_steps_forward < 0
    }
}
