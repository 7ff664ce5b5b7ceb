//! JSON and NDJSON.

mod read;
mod value;
mod write;

pub use read::{parse, syntax_flaw};
pub use value::exact;
pub use write::Flat;
