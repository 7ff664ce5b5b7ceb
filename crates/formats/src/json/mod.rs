//! Parses JSON and NDJSON request bodies, and writes readings as JSON.

mod overwrites;
mod read;
mod value;
mod write;

pub use overwrites::find_overwrites;
pub use read::{elements, is_json, parse, syntax_error};
pub use value::{flatten, flatten_storable, members, parse_exact};
pub use write::FlatObject;
