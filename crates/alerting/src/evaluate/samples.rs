//! Reads the values of a rule's field, newest first, together with each row's clock skew.

use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, Value};
use shared::metrics::{Order, ThingReadings, skew};
use store::Result;
use telemetry::{FieldFilter, ReadingScan};

use super::limits::{MAX_PAGE_SIZE, next_page_size};
use crate::rule::Rule;

/// Day blocks are cheaper to read than rows, but store no skew. A long read switches to blocks only
/// after this many rows, and only for readings older than [`BLOCKS_FROM_AGE`], whose skew no longer
/// affects an alert.
const MIN_ROWS_BEFORE_BLOCKS: usize = 2_000;
const BLOCKS_FROM_AGE: SignedDuration = SignedDuration::from_hours(48);

/// One reading, as a rule sees it.
#[derive(Clone)]
pub(super) struct Sample {
    /// The reading's timestamp.
    pub at: Timestamp,
    /// The timestamp minus the time of arrival. Positive if the sender's clock was fast.
    pub skew: SignedDuration,
    /// `None` if the reading lacks the rule's field, or the rule has no field.
    pub value: Option<Value>,
    /// [`Self::time`] as it was before any [`Self::count_from`].
    reported_at: Timestamp,
}

impl Sample {
    pub fn new(field: Option<&String>, mut reading: Reading, skew: SignedDuration) -> Self {
        Self {
            at: reading.at,
            skew,
            value: field.and_then(|field| reading.fields.remove(field)),
            reported_at: reading.at - skew.max(SignedDuration::ZERO),
        }
    }

    /// The time that a threshold rule uses: the timestamp, corrected if the sender's clock was
    /// fast.
    pub fn time(&self) -> Timestamp {
        self.at - self.skew.max(SignedDuration::ZERO)
    }

    /// When the reading arrived, according to its skew.
    pub fn arrival(&self) -> Timestamp {
        self.at - self.skew
    }

    /// [`Rule::would_change_state`] for the sample's value. `None` if it has no value.
    pub fn would_change_state(&self, rule: &Rule, is_firing: bool) -> Option<bool> {
        rule.would_change_state(is_firing, self.value.as_ref()?)
    }

    /// When the value stops counting as a breach. `None` unless the rule has `resolve_after`.
    pub fn expires_at(&self, rule: &Rule) -> Option<Timestamp> {
        Some((self.reported_at + rule.event_duration()?).max(self.time()))
    }

    /// Moves a sample whose value still holds at `from` to that time.
    pub fn count_from(&mut self, from: Timestamp) {
        self.at = from;
        self.skew = self.skew.min(SignedDuration::ZERO);
    }

    /// How long after its timestamp the reading arrived.
    pub fn lag(&self) -> SignedDuration {
        (-self.skew).max(SignedDuration::ZERO)
    }
}

/// Passes the readings in `range` to `visit`, newest first, until `visit` returns `false`.
pub(super) async fn walk_back(
    field: Option<&String>,
    thing_readings: &ThingReadings,
    range: Range,
    mut visit: impl FnMut(Sample) -> bool,
) -> Result<()> {
    let now = thing_readings.now();
    let fields = FieldFilter::from_iter(field.cloned());
    let corrector = fields.corrector(thing_readings).await?;
    let mut rows = thing_readings.rows(range, Order::Desc);
    let mut page_size = 1;
    let mut count = 0;
    let mut oldest = range.to;
    while count < MIN_ROWS_BEFORE_BLOCKS || oldest > now - BLOCKS_FROM_AGE {
        let Some(page) = rows.next(page_size).await? else {
            return Ok(());
        };
        for mut row in page {
            count += 1;
            oldest = row.reading.at;
            let mut skew = skew::decode(row.skew_micros);
            // A skew that puts the arrival in the future was measured against a wrong server clock.
            if skew::is_from_wrong_clock(oldest - skew, now) {
                skew = SignedDuration::ZERO;
            }
            if let Some(corrector) = &corrector {
                corrector.correct_reading(&mut row.reading);
            }
            if !visit(Sample::new(field, row.reading, skew)) {
                return Ok(());
            }
        }
        page_size = next_page_size(page_size);
    }
    let mut scan = ReadingScan::new(thing_readings, range.before(oldest), Order::Desc, &fields);
    while let Some(readings) = scan.next_readings(MAX_PAGE_SIZE).await? {
        if !readings
            .into_iter()
            .all(|reading| visit(Sample::new(field, reading, SignedDuration::ZERO)))
        {
            break;
        }
    }
    Ok(())
}
