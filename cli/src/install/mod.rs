//! Prepares an installation: creates its tables, adopts the data that other tools wrote, and
//! creates its first operator.

mod adopt;
mod demo_user;
mod earlier_keys;
mod foreign_keys;
mod foreign_partition;
pub mod operator;
mod retentions;
mod review;
mod table_scan;
mod tables;
mod wait;

pub use self::{
    demo_user::create_demo_user,
    earlier_keys::{StoredKeys, adopt_earlier_keys, has_unchecked_keys},
    operator::{describe_operator_change, issue_operator_token},
    review::{AttributeReview, UnconfirmedAttribute},
    table_scan::{PartitionMove, TableScan},
    tables::{Addition, STACK_TAG, TableChange, TablePlan, create_missing_tables, stream_arn},
    wait::wait_for_caches,
};
