//! The alert history: listing, acknowledging, restoring and purging alerts.

mod acknowledge;
mod list;
pub(crate) mod purge;
mod reassign;
mod restore;
pub(crate) mod viewer;

pub use self::{
    acknowledge::acknowledge,
    list::{AlertFilter, list, list_firing_in_all_domains},
    reassign::reassign,
    restore::{RestoreOutcome, restore},
};
