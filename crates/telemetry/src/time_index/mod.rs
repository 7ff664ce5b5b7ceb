//! The time index, which sorts all of a domain's rows by time, for queries with `via=time_index`.

mod backfill;
mod shards;
mod unindexed;

pub use self::backfill::{add_to_time_index, backfill, restart_backfill};
pub(crate) use self::{
    shards::{IndexedRow, TimeIndexShard, time_index_shards},
    unindexed::{require_complete_index, unindexed_things},
};
