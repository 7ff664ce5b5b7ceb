//! The one path to DynamoDB, and what every table has in common: keys, conditions, versions, paging and errors.
//!
//! This crate knows the tables by name, and no resource. Handlers use its types, but may not call a [`Store`]
//! themselves: `functions/clippy.toml` forbids that.
//!
//! The methods that call DynamoDB return boxed futures. An `async fn` would be compiled again, with the SDK's code that
//! it awaits, in every crate that uses it.

mod admission;
pub mod attribute;
mod backoff;
mod cache;
mod capacity;
mod client;
mod clock;
pub mod entity;
mod error;
mod expression;
mod failure;
mod handle;
mod key;
pub mod list;
mod name;
mod pace;
mod random;
mod read;
pub mod records;
pub mod schema;
mod throttle;
pub mod time_key;
mod write;

pub use self::{
    admission::Reservation,
    backoff::Backoff,
    cache::CACHE_TIME,
    capacity::{Limits, MAX_READ_UNITS, MAX_WRITE_UNITS, Purpose, Usage},
    client::{CALL_TIMEOUT, behavior, client},
    clock::Clock,
    entity::{Attributes, Change, Entity, Extra, Stored},
    error::{Error, Result},
    expression::{Condition, Edit},
    handle::{Budget, Store},
    key::{Item, Key, bytes, bytes_of, number, number_of, text, text_of},
    list::{Listed, Page, PageRequest},
    name::{Name, Username},
    random::{random_bytes, random_hex, random_id},
    read::{Freshness, Query, SortKeys},
    write::Write,
};
