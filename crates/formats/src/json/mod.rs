//! Parses JSON and NDJSON request bodies, and writes readings as JSON.

mod overwrites;
mod read;
mod value;
mod write;

pub use overwrites::find_overwrites;
pub use read::{elements, is_json, parse, syntax_flaw};
pub use value::{exact, flatten, flatten_storable, members};
pub use write::Flat;
