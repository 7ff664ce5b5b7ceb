//! Every test here goes through the real routers, SDK client and emulator. One binary, to link once.

mod access;
mod aggregates;
mod bad_input;
mod conventions;
mod deletes;
mod documents;
mod domains;
mod events;
mod faults;
mod foreign;
#[cfg(unix)]
mod init;
mod memberships;
mod ranges;
#[cfg(unix)]
mod serve;
mod support;
mod things;
mod users;
mod writing;
