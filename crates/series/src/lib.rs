//! The time-series core: readings, times, buckets, aggregates and the stored formats of blocks and
//! checkpoints. This crate does no I/O and never reads a clock.

pub mod aggregate;
pub mod block;
pub mod bucket;
pub mod checkpoint;
mod checksummed;
mod day;
mod digits;
pub mod frame;
mod input_error;
mod number;
mod period;
mod quote;
mod range;
mod reading;
mod stored_value;
pub mod time;
mod value;
pub mod weekly;
mod zone;

pub use day::Day;
pub use input_error::{InputError, InputErrorCode, InputLocation};
pub use number::{Number, NumberError};
pub use period::{Period, Unit};
pub use quote::quote;
pub use range::Range;
pub use reading::{Fields, Reading, is_field_name};
pub use value::Value;
pub use zone::Zone;
