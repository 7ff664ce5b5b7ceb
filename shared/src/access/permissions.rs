//! What an operation can ask of its caller. Each need is a type, which an `Access` carries.

use crate::models::Role;

/// What an operation asks of its caller.
pub trait Permission: Send + Sync + 'static {
    const ROLE: Role;
    /// Whether a thing key may, for its own thing.
    const ALLOWS_THING_KEY: bool = false;
    /// Whether this takes readings: an `ingest` key may, and a suspended domain refuses.
    const WRITES_READINGS: bool = false;
}

pub enum View {}
pub enum Respond {}
pub enum Edit {}
pub enum Admin {}
pub enum ReadReadings {}
pub enum WriteReadings {}
pub enum ChangeState {}

impl Permission for View {
    const ROLE: Role = Role::Viewer;
}

impl Permission for Respond {
    const ROLE: Role = Role::Responder;
}

impl Permission for Edit {
    const ROLE: Role = Role::Editor;
}

impl Permission for Admin {
    const ROLE: Role = Role::Admin;
}

impl Permission for ReadReadings {
    const ROLE: Role = Role::Viewer;
    const ALLOWS_THING_KEY: bool = true;
}

impl Permission for WriteReadings {
    const ROLE: Role = Role::Editor;
    const ALLOWS_THING_KEY: bool = true;
    const WRITES_READINGS: bool = true;
}

impl Permission for ChangeState {
    const ROLE: Role = Role::Editor;
    const ALLOWS_THING_KEY: bool = true;
}

/// A need that only callers who may read can meet. `WriteReadings` is none, since an `ingest` key meets it.
pub trait CanRead: Permission {}

impl CanRead for View {}
impl CanRead for Respond {}
impl CanRead for Edit {}
impl CanRead for Admin {}
impl CanRead for ReadReadings {}
impl CanRead for ChangeState {}
