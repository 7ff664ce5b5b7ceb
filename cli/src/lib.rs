//! The `thingstead` program: a server that runs every function in one process, and the commands
//! that set up, administer and use an installation.

mod aggregate_flags;
pub mod app;
pub mod aws;
mod client;
pub mod commands;
pub mod demo;
pub mod install;
mod interval_flags;
pub mod output;
mod selection;
pub mod serve;
mod temporary;

pub(crate) use output::say;
