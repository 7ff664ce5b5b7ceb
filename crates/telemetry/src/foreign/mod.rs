//! Rows that other tools keep under keys unlike ours: a sort key that writes the time another way, or
//! a partition key in which the thing's dots are not escaped.
//!
//! Such rows stay where they are, so the scripts that wrote them can still read them. The worker,
//! `init` and `rebuild` record in a thing's `KeyLayout` which kinds of keys it has, and a read then
//! merges one range of keys for each kind.

mod discovery;
mod owner;
mod position;
mod raw_rows;
mod register;

pub use self::{
    discovery::{KeyDiscovery, KeySamples, discover_keys, find_unescaped_rows},
    owner::{ChangedRows, StreamKeys, register_foreign_rows},
    raw_rows::{RawRow, put_raw_rows, raw_rows},
    register::find_or_register_thing,
};
