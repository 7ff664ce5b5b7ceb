//! The local store: the `dynoxide` DynamoDB emulator on SQLite, behind the real SDK client.
//!
//! It is for development, trials and small installs, and is never linked into a Lambda.

mod account;
mod batch;
mod call_queue;
mod compact;
mod connector;
mod describe;
mod dispatch;
mod engine;
mod error;
mod expiry;
mod fair_queue;
mod files;
mod folder;
mod health;
mod integrity;
mod open_mark;
mod page;
mod port;
mod readers;
mod sdk_config;
mod store;
mod stream;
mod sync;
mod transactions;
mod verify;

pub use self::{
    account::Account,
    call_queue::CallQueue,
    compact::{Compacted, compact},
    error::Error,
    fair_queue::FairQueue,
    files::{CLOCK_FILE, DEMO_FILE, LINK_FILE, TOKEN_FILE, private_file_options},
    health::Health,
    integrity::Damage,
    sdk_config::{config, without_timeouts},
    store::Embedded,
    stream::{Record, RecordKeys, Stream},
    sync::Syncer,
    verify::Verifier,
};
