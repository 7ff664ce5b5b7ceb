//! The time index: a domain's rows by time, for queries with `via=time_index`.

mod fill;
mod shards;

pub use self::fill::{add_to_time_index, backfill, restart_backfill};
pub(crate) use self::{
    fill::unindexed_things,
    shards::{IndexedRow, TimeIndexShard, time_index_shards},
};
