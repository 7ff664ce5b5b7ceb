//! Reads what a rule watches, newest first, together with each row's clock skew.

use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, Value};
use shared::metrics::{Order, ThingReadings, skew};
use store::Result;
use telemetry::{FieldFilter, ReadingScan};

use super::PAGE;
use crate::Rule;

/// Day blocks have no skew. A long read turns to them only after this many rows, and for readings older than
/// [`BLOCKS_FROM_AGE`], whose skew no longer affects an alert.
const MIN_ROWS_BEFORE_BLOCKS: usize = 2_000;
const BLOCKS_FROM_AGE: SignedDuration = SignedDuration::from_hours(48);

/// One reading, as a rule sees it.
#[derive(Clone)]
pub(super) struct Sample {
    /// The reading's own time.
    pub at: Timestamp,
    pub skew: SignedDuration,
    /// `None` if the reading lacks the rule's field, or the rule has no field.
    pub value: Option<Value>,
}

impl Sample {
    fn new(rule: &Rule, mut reading: Reading, skew: SignedDuration) -> Self {
        Self {
            at: reading.at,
            skew,
            value: rule
                .field
                .as_ref()
                .and_then(|field| reading.fields.remove(field)),
        }
    }

    /// The time at which a rule on values counts it: its own, corrected if the sender's clock was fast.
    pub fn time(&self) -> Timestamp {
        self.at - self.skew.max(SignedDuration::ZERO)
    }

    /// Moves a value that still holds at `from` to that time.
    pub fn count_from(&mut self, from: Timestamp) {
        self.at = from;
        self.skew = self.skew.min(SignedDuration::ZERO);
    }

    /// How long after its own time it arrived.
    pub fn lag(&self) -> SignedDuration {
        (-self.skew).max(SignedDuration::ZERO)
    }
}

/// Passes the readings of `range` to `visit`, newest first, until that returns `false`.
pub(super) async fn walk_back(
    rule: &Rule,
    thing_readings: &ThingReadings,
    range: Range,
    mut visit: impl FnMut(Sample) -> bool,
) -> Result<()> {
    let now = thing_readings.now();
    let mut rows = thing_readings.rows(range, Order::Desc);
    let mut page_size = 1;
    let mut count = 0;
    let mut oldest = range.to;
    while count < MIN_ROWS_BEFORE_BLOCKS || oldest > now - BLOCKS_FROM_AGE {
        let Some(page) = rows.next(page_size).await? else {
            return Ok(());
        };
        for row in page {
            count += 1;
            oldest = row.reading.at;
            let stored = skew::decode(row.skew_micros);
            let is_void = skew::is_from_wrong_clock(oldest - stored, now);
            if !visit(Sample::new(
                rule,
                row.reading,
                if is_void {
                    SignedDuration::ZERO
                } else {
                    stored
                },
            )) {
                return Ok(());
            }
        }
        page_size = (page_size * 8).min(PAGE);
    }
    let fields = FieldFilter::from_iter(rule.field.clone());
    let mut scan = ReadingScan::new(thing_readings, range.before(oldest), Order::Desc, &fields);
    while let Some(readings) = scan.next_readings(PAGE).await? {
        if !readings
            .into_iter()
            .all(|reading| visit(Sample::new(rule, reading, SignedDuration::ZERO)))
        {
            break;
        }
    }
    Ok(())
}
