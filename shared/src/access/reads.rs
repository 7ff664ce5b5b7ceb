//! Which proofs of access may read readings.

use super::{Admin, ChangeState, Edit, Need, ReadReadings, Respond, View};

/// A need that only callers who may read can meet. `WriteReadings` is none, since an `ingest` key meets it.
pub trait Reads: Need {}

impl Reads for View {}
impl Reads for Respond {}
impl Reads for Edit {}
impl Reads for Admin {}
impl Reads for ReadReadings {}
impl Reads for ChangeState {}
