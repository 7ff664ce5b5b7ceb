//! The one path to DynamoDB, and what every table has in common: keys, conditions, versions, paging and errors.
//!
//! This crate knows the tables by name, and no resource. Handlers use its types, but may not call a [`Store`]
//! themselves: `functions/clippy.toml` forbids that.
//!
//! The methods that call DynamoDB return boxed futures. An `async fn` would be compiled again, with the SDK's code that
//! it awaits, in every crate that uses it.

mod admission;
pub mod attribute;
mod cache;
mod capacity;
mod client;
mod clock;
pub mod entity;
mod error;
mod expression;
mod handle;
mod key;
mod name;
mod pages;
pub mod pagination;
mod random;
mod rate_counter;
mod read;
pub mod records;
mod retry;
pub mod schema;
mod sdk_error;
mod throttle;
pub mod time_key;
mod write;

pub use self::{
    admission::WriteReservation,
    cache::CACHE_TTL,
    capacity::{CapacityLimits, CapacityUsage, MAX_READ_UNITS, MAX_WRITE_UNITS, RequestKind},
    client::{CALL_TIMEOUT, behavior_version, client},
    clock::Clock,
    entity::{Attributes, Change, Entity, Extra, Stored},
    error::{Error, Result},
    expression::{Condition, UpdateAction},
    handle::{Store, TimeBudget},
    key::{Item, Key, bytes, get_bytes, get_number, get_text, number, text},
    name::{Name, Username},
    pages::Pages,
    pagination::{Page, PageItem, PageRequest},
    random::{random_bytes, random_hex, random_id},
    read::{Query, ReadConsistency, SortKeyCondition},
    retry::{Attempt, Backoff, retry_on_conflict},
    write::Write,
};
