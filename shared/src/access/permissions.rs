//! The permissions that an operation can require. Each is a type, used as the `N` of an `Access<N>`.

use crate::models::Role;

/// What an operation requires of its caller.
pub trait Permission: Send + Sync + 'static {
    /// The lowest role that has this permission.
    const ROLE: Role;
    /// Whether a thing key has this permission for its own thing.
    const ALLOWS_THING_KEY: bool = false;
    /// Whether a share link has this permission. The `dashboards` crate then limits it to its own dashboard.
    const ALLOWS_SHARE_LINK: bool = false;
    /// Whether a caller with a scope has this permission, for the things in that scope.
    const ALLOWS_SCOPE: bool = false;
    /// Whether a change would affect the present, so that it is refused before a scope's `from` and after its `to`.
    const NEEDS_CURRENT_SCOPE: bool = false;
    /// Whether the operation writes readings. If so, an `ingest` key is allowed and a suspended domain refuses.
    const WRITES_READINGS: bool = false;
}

/// Read anything that the `viewer` role may read.
pub enum View {}
/// Read a dashboard and run its widgets.
pub enum ViewDashboard {}
/// Acknowledge alerts.
pub enum Respond {}
/// Change a thing's properties. A caller with a scope cannot change all of them.
pub enum EditThing {}
/// Create and delete things, and change whatever else the `editor` role may.
pub enum Edit {}
/// Manage the domain, its members and its keys.
pub enum Admin {}
/// Read a thing's readings.
pub enum ReadReadings {}
/// Write a thing's readings.
pub enum WriteReadings {}
/// Change a thing's state.
pub enum ChangeState {}

impl Permission for View {
    const ROLE: Role = Role::Viewer;
    const ALLOWS_SCOPE: bool = true;
}

impl Permission for ViewDashboard {
    const ROLE: Role = Role::Viewer;
    const ALLOWS_SHARE_LINK: bool = true;
    const ALLOWS_SCOPE: bool = true;
}

impl Permission for Respond {
    const ROLE: Role = Role::Responder;
    const ALLOWS_SCOPE: bool = true;
    const NEEDS_CURRENT_SCOPE: bool = true;
}

impl Permission for EditThing {
    const ROLE: Role = Role::Editor;
    const ALLOWS_SCOPE: bool = true;
    const NEEDS_CURRENT_SCOPE: bool = true;
}

impl Permission for Edit {
    const ROLE: Role = Role::Editor;
}

impl Permission for Admin {
    const ROLE: Role = Role::Admin;
}

impl Permission for ReadReadings {
    const ROLE: Role = Role::Viewer;
    const ALLOWS_SCOPE: bool = true;
    const ALLOWS_THING_KEY: bool = true;
}

impl Permission for WriteReadings {
    const ROLE: Role = Role::Editor;
    const ALLOWS_SCOPE: bool = true;
    const ALLOWS_THING_KEY: bool = true;
    const WRITES_READINGS: bool = true;
}

impl Permission for ChangeState {
    const ROLE: Role = Role::Editor;
    const ALLOWS_SCOPE: bool = true;
    const NEEDS_CURRENT_SCOPE: bool = true;
    const ALLOWS_THING_KEY: bool = true;
}

/// A permission that implies the right to read. `WriteReadings` does not, because an `ingest` key has it.
pub trait CanRead: Permission {}

impl CanRead for View {}
impl CanRead for Respond {}
impl CanRead for EditThing {}
impl CanRead for Edit {}
impl CanRead for Admin {}
impl CanRead for ReadReadings {}
impl CanRead for ChangeState {}
