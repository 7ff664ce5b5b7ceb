//! What an operation can ask of its caller. Each need is a type, which an `Access` carries.

use crate::models::Role;

/// What an operation asks of its caller.
pub trait Need: Send + Sync + 'static {
    const ROLE: Role;
    /// Whether a thing key may, for its own thing.
    const OWN_THING: bool = false;
    /// Whether this takes readings: an `ingest` key may, and a suspended domain refuses.
    const INGESTS: bool = false;
}

pub enum View {}
pub enum Respond {}
pub enum Edit {}
pub enum Admin {}
pub enum ReadReadings {}
pub enum WriteReadings {}
pub enum ChangeState {}

impl Need for View {
    const ROLE: Role = Role::Viewer;
}

impl Need for Respond {
    const ROLE: Role = Role::Responder;
}

impl Need for Edit {
    const ROLE: Role = Role::Editor;
}

impl Need for Admin {
    const ROLE: Role = Role::Admin;
}

impl Need for ReadReadings {
    const ROLE: Role = Role::Viewer;
    const OWN_THING: bool = true;
}

impl Need for WriteReadings {
    const ROLE: Role = Role::Editor;
    const OWN_THING: bool = true;
    const INGESTS: bool = true;
}

impl Need for ChangeState {
    const ROLE: Role = Role::Editor;
    const OWN_THING: bool = true;
}

/// A need that only callers who may read can meet. `WriteReadings` is none, since an `ingest` key meets it.
pub trait Reads: Need {}

impl Reads for View {}
impl Reads for Respond {}
impl Reads for Edit {}
impl Reads for Admin {}
impl Reads for ReadReadings {}
impl Reads for ChangeState {}
