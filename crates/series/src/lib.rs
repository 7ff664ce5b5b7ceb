//! Readings, time, buckets, aggregates and the block codec. Pure: no I/O, no SDK and no clock of its own.

pub mod aggregate;
pub mod block;
pub mod bucket;
pub mod checkpoint;
mod day;
mod flaw;
pub mod frame;
mod number;
mod period;
mod reading;
mod sealed;
mod text;
pub mod time;
mod value;

pub use day::Day;
pub use flaw::{Flaw, FlawCode, Place, quote};
pub use number::{Number, NumberError};
pub use period::{Period, Unit};
pub use reading::{Fields, Reading, is_field_name};
pub use time::{Range, Zone};
pub use value::Value;
