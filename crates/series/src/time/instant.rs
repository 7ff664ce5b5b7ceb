//! The supported range of timestamps, and conversions to and from epoch numbers.

use jiff::Timestamp;

/// The earliest supported time, the start of year 1. Keys contain the year as four digits, so
/// earlier times would not sort correctly.
pub const FIRST: Timestamp = Timestamp::constant(-62_135_596_800, 0);
/// The exclusive end of the supported times, the start of year 9999 in UTC. It leaves room for the
/// offset of any zone.
pub const END: Timestamp = Timestamp::constant(253_370_764_800, 0);

/// The time one nanosecond after `at`.
pub fn just_after(at: Timestamp) -> Timestamp {
    at.checked_add(jiff::SignedDuration::from_nanos(1))
        .unwrap_or(at)
}

/// Converts nanoseconds since 1970, clamped to [`FIRST`] and [`END`].
pub fn from_nanos(nanos: i128) -> Timestamp {
    Timestamp::from_nanosecond(nanos.clamp(FIRST.as_nanosecond(), END.as_nanosecond()))
        .unwrap_or(END)
}

/// Whole seconds since 1970, rounded toward the past even for times before 1970.
pub fn floor_second(at: Timestamp) -> i64 {
    at.as_second() - i64::from(at.subsec_nanosecond() < 0)
}

/// Converts seconds since 1970, clamped to the range of [`Timestamp`].
pub fn from_second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}
