//! All access to DynamoDB, and what the tables have in common: keys, conditions, versions,
//! pagination and errors.
//!
//! Start with [`Store`], which makes the calls. [`entity`] stores users, domains, memberships and
//! things. [`records`] stores the other data of a domain, and is the place for a new feature's
//! data.
//!
//! This crate knows the tables' names and keys, but none of the models. Handlers use its types, but
//! they cannot obtain a [`Store`]: `functions/clippy.toml` forbids the methods that return one.
//!
//! The methods that call the SDK return boxed futures. An `async fn` would be compiled again in
//! every crate that uses it, together with the SDK code that it awaits.

mod admission;
pub mod alias_index;
pub mod attribute;
mod cache;
mod capacity;
mod client;
mod clock;
pub mod entity;
mod error;
mod expression;
mod handle;
pub mod hardware_address;
mod key;
mod lock;
mod name;
pub mod named_record;
mod pages;
pub mod pagination;
mod random;
mod rate_counter;
mod read;
pub mod records;
mod retry;
pub mod row_merge;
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
    retry::{Attempt, retry_on_conflict},
    write::Write,
};
