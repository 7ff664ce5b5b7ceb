//! Clock skew: how far a sender's clock was from the server's when its readings arrived.
//!
//! The skew is the time of a request's newest reading minus the time of its arrival. If the skew exceeds [`TOLERANCE`],
//! the request's rows store it, so that alert rules can tell when a reading arrived without an extra write. A delayed
//! upload looks the same as a slow clock.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use store::number;

/// The row's attribute, in microseconds. It is positive for a fast clock.
pub const ATTRIBUTE: &str = store::row_merge::SKEW;
/// An older reading is taken to be historical data, and raises no alert.
pub const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A wrong time zone explains up to this much. A reading that is further ahead is taken to be a forecast.
pub const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(24);
/// A skew up to this size is ignored, because whole-second timestamps and network delay explain it.
pub const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

/// The skew of a request. `None` if its newest reading is on time, is historical data or is a forecast.
pub fn measure(newest: Timestamp, arrival: Timestamp) -> Option<SignedDuration> {
    let skew = newest.duration_since(arrival);
    (skew.abs() > TOLERANCE && (-MAX_AGE..=MAX_AHEAD).contains(&skew)).then_some(skew)
}

/// The value of [`ATTRIBUTE`]. It is rounded up, so that a corrected time is never after the arrival.
pub fn encode(skew: SignedDuration) -> AttributeValue {
    number((skew.as_nanos() + 999).div_euclid(1_000))
}

/// Other tools can store anything in the attribute, so a value outside the range of [`measure`] counts as zero.
pub fn decode(micros: i64) -> SignedDuration {
    Some(SignedDuration::from_micros(micros))
        .filter(|skew| (-MAX_AGE..=MAX_AHEAD).contains(skew))
        .unwrap_or_default()
}

/// Whether the server stored this time while its own clock was ahead. Such a time must not suppress a rule's alerts.
pub fn is_from_wrong_clock(written: Timestamp, now: Timestamp) -> bool {
    written.duration_since(now) > SignedDuration::from_mins(1)
}
