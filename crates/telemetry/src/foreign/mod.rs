//! Supports rows that other tools wrote with non-standard keys: a sort key in another time format,
//! or a partition key in which the dots of the thing's name are not escaped.
//!
//! Such rows stay where they are, so that the scripts that wrote them can still read them. The
//! worker, `init` and `rebuild` record in a thing's `KeyLayout` which kinds of keys it has. A read
//! then merges one range of keys for each kind.

mod discovery;
mod owner;
mod position;
mod raw_rows;
mod register;
mod samples;
mod stamp;
mod stream;

pub use self::{
    discovery::{KeyDiscovery, discover_keys, find_unescaped_rows},
    raw_rows::{RawRow, put_raw_rows, raw_rows},
    register::find_or_register_thing,
    samples::KeySamples,
    stream::{ChangedRows, StreamKeys, register_foreign_rows},
};
