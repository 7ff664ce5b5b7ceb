//! What the API tests share. Most test files start with `use crate::support::*`.
//!
//! A test creates an [`App`], sends requests as a [`Client`] and asserts on each [`Reply`]:
//!
//! ```text
//! let app = App::with_domain().await;
//! app.post(METRICS, json!({"temp": 21})).await.is(200).has(json!({"stored": 1}));
//! ```
//!
//! Nothing happens in the background. The clock moves when the test calls [`App::advance`], and the
//! worker runs when the test calls a method such as [`App::run_worker`]. To inject DynamoDB faults,
//! see [`proxy::DbProxy::hook`].

mod app;
mod client;
mod fixtures;
pub mod gateway;
pub mod partitions;
pub mod proxy;
pub mod template;

pub use app::{App, loopback_notifier, run_tick};
pub use client::{Client, Reply, contains};
pub use fixtures::{METRICS, NOW, THING, column, readings, repository};
pub use serde_json::{Value, json};
