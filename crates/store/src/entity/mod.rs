//! What users, domains, memberships and things have in common: an identity, a version, a mark of
//! deletion, and items that other tools may have written.

mod calls;
mod confirmed;
pub mod extra;
mod mapping;
mod model;
mod stored;

pub use self::{
    calls::{create, current, find, load, update},
    model::{Attributes, DELETED, Entity, Extra, ID, VERSION, check_length},
    stored::{Change, Stored},
};
