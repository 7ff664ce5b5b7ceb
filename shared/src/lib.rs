//! The models of Thingstead's resources, and access to their tables.
//!
//! Start with [`models`], and then the module of a resource: [`users`], [`domains`], [`memberships`], [`things`] or
//! [`metrics`]. Their functions take a proof from [`access`] and read the domain from it, so a handler cannot forget
//! to check its caller.

pub mod access;
pub mod audit;
pub mod audit_log;
pub mod deletion;
pub mod domains;
pub mod foreign_roles;
pub mod id_records;
pub mod init_answers;
pub mod jobs;
pub mod memberships;
pub mod metrics;
pub mod models;
pub mod retention;
pub mod rule_reviews;
pub mod tasks;
pub mod thing_keys;
pub mod things;
pub mod usernames;
pub mod users;
