//! The time index: a domain's rows by time, for queries with `via=time_index`.

mod fill;
mod shards;

pub use self::fill::{add_to_time_index, fill, refill};
pub(crate) use self::{
    fill::beside_time_index,
    shards::{IndexedRow, Slot, slots},
};
