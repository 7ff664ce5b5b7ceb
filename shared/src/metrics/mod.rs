//! The metrics table: one flat item, called a row, for each reading.
//!
//! A row's partition key names its thing, and its sort key is its time. Get a [`ThingAccess`] from [`thing_access()`],
//! and then read with [`ThingReadings::rows`]. Other tools may write rows with keys in other formats: see [`layout`].
//!
//! Bookkeeping attributes of a row: `$skew` in [`skew`], `$merging` in [`store::row_merge`], and the TTL `$expires`
//! and the time index's `$slot` in [`store::schema`].

mod field_model;
mod fields;
mod find;
mod key;
pub mod layout;
mod read;
pub mod skew;
mod thing_access;
mod thing_readings;
pub mod time_index;
mod write;

pub use self::{
    field_model::ProfileSource,
    fields::to_fields,
    find::{
        find_domain_and_thing, find_live_domain_and_thing, live_thing_access, load_things,
        system_thing_access, thing_access,
    },
    key::{PartitionKey, possible_owners, split_partition_key},
    read::{Order, Row, RowReader, RowWarnings},
    thing_access::ThingAccess,
    thing_readings::ThingReadings,
    write::{MAX_ROW_BYTES, RowMode},
};
