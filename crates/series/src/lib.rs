//! Readings, time, buckets and aggregates. Pure: no I/O, no SDK and no clock of its own.

pub mod aggregate;
pub mod bucket;
mod flaw;
mod number;
mod period;
mod reading;
mod text;
pub mod time;
mod value;

pub use flaw::{Flaw, Place, quote};
pub use number::{Number, NumberError};
pub use period::{Period, Unit};
pub use reading::{Fields, Reading, is_field_name};
pub use time::{Range, Zone};
pub use value::Value;
