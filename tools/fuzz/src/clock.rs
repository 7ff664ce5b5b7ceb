//! The fixed time at which all targets run, so that a saved input always has the same result.

use jiff::Timestamp;

pub const NOW: Timestamp = Timestamp::constant(1_763_640_000, 0);
