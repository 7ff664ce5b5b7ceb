//! Stores entities: users, domains, memberships and things.
//!
//! Each entity has an id, a version for optimistic locking, and a deletion mark. Other tools may
//! write the same items, so reading is lenient and writing preserves unknown attributes.

mod calls;
mod confirmed;
pub mod extra;
mod mapping;
mod model;
mod stored;

pub use self::{
    calls::{create, current, find, load, update},
    confirmed::is_confirmation,
    model::{Attributes, DELETED, Entity, Extra, ID, VERSION, check_length},
    stored::{Change, Stored},
};
