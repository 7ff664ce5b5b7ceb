//! The models of Thingstead's resources, and access to their DynamoDB tables.
//!
//! Start with [`models`]. Then read the module of a resource: [`users`], [`domains`], [`memberships`], [`things`] or
//! [`metrics`]. The functions that handlers call there take a proof of access from [`access`], and get the domain from
//! that proof, so a handler cannot forget to check its caller.
//!
//! The other modules support the resources:
//! - [`jobs`] and [`tasks`] queue background work, such as the purge that follows a [`deletion`].
//! - [`audit_log`] writes a domain's audit log, and [`audit`] reads it.
//! - [`retention`] decides how long readings are kept, and [`rule_reviews`] tells the alert rules about changes.
//! - [`aliases`] finds a thing by the other device ids that write to it.
//! - [`thing_keys`] issues a new thing's key.
//! - [`id_records`], [`foreign_roles`] and [`init_answers`] handle items that other tools have written.
//!
//! "Another tool" or "a script" is any program besides Thingstead that writes to the same tables. An entity is "live"
//! if it exists and is not marked as deleted.

pub mod access;
pub mod aliases;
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
pub mod users;
