//! The limits of time, and conversions of instants.

use jiff::Timestamp;

/// The first instant handled: before it a year has no four digits, and keys would not sort.
pub const FIRST: Timestamp = Timestamp::constant(-62_135_596_800, 0);
/// The end of time handled, a whole UTC day that leaves room for any zone's offset.
pub const END: Timestamp = Timestamp::constant(253_370_764_800, 0);

/// The next instant.
pub fn just_after(at: Timestamp) -> Timestamp {
    at.checked_add(jiff::SignedDuration::from_nanos(1)).unwrap_or(at)
}

/// The instant of a nanosecond since 1970, or the nearer end of time.
pub fn from_nanos(nanos: i128) -> Timestamp {
    Timestamp::from_nanosecond(nanos.clamp(FIRST.as_nanosecond(), END.as_nanosecond())).unwrap_or(END)
}

/// Whole seconds since 1970, rounded down also before it.
pub fn floor_second(at: Timestamp) -> i64 {
    at.as_second() - i64::from(at.subsec_nanosecond() < 0)
}

/// The instant of a second since 1970, or the nearer end of time.
pub fn from_second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 { Timestamp::MIN } else { Timestamp::MAX })
}
