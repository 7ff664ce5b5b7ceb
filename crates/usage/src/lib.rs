//! Counts what each domain uses in a month, and prices it.
//!
//! The worker counts a thing's day when it builds that day's block, so counting needs no job of
//! its own and an idle domain causes no work. The count goes into one record for each thing and
//! month. Those records are then summed into one total for each domain and month, which is what a
//! request reads. Both steps compute their result from what is stored, and so can be repeated.
//!
//! A total lists the days on which its bytes were added and removed, including the days on which
//! they will expire. So the storage of later months is known without any further job.

mod all_domains;
mod counting;
mod cursor;
mod deleted_domain;
mod deleted_thing;
mod first_count;
mod handover;
mod history;
pub mod keys;
mod month;
mod notices;
mod report;
mod row_walk;
mod schedule;
mod summing;
mod thing_month;
mod thing_records;
mod total;

pub use self::{
    all_domains::list_all,
    counting::{CountThing, count_days, count_thing},
    deleted_domain::{DOCTOR_PREFIX, close_domain},
    deleted_thing::close_thing,
    first_count::{CountAllThings, count_all_things, start_counting},
    handover::{Handover, HandoverProgress},
    history::get,
    month::Month,
    notices::count_notice,
    report::{COST_NOTE, DomainUsage, Usage},
    summing::{SumUsage, sum_usage},
};
