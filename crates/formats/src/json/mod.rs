//! JSON and NDJSON.

mod objects;
mod overwrites;
mod read;
mod stream;
mod value;
mod write;

pub use overwrites::find_overwrites;
pub use read::{elements, parse, syntax_flaw};
pub(crate) use stream::stream;
pub use value::{exact, flatten, flatten_storable, members};
pub use write::Flat;
