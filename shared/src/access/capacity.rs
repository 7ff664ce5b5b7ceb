//! How many capacity units each kind of caller may use in a domain.

use store::{CapacityLimits, MAX_READ_UNITS, MAX_WRITE_UNITS, RequestKind};

use super::{Caller, Permission, Principal};
use crate::models::{Domain, Role};

/// A thing's key gets less, because it serves only one thing and is stored on a device that can be stolen.
const THING_KEY_SHARE: f64 = 0.1;
/// A share link gets less, which bounds what a leaked one costs.
const LINK_SHARE: f64 = 0.1;
/// Operators get more, because they back up and restore whole domains.
const OPERATOR_SHARE: f64 = 10.0;
/// One request may read this share of `max_units_per_minute`, if that is more than [`MAX_READ_UNITS`].
const READ_SHARE_PER_REQUEST: f64 = 0.125;

/// The limits of a request that requires the permission `N`.
pub(super) fn limits<N: Permission>(caller: &Caller, domain: &Domain) -> CapacityLimits {
    let kind = match N::ROLE {
        _ if N::WRITES_READINGS => RequestKind::Ingest,
        Role::Viewer => RequestKind::Read,
        Role::Admin => RequestKind::Admin,
        _ => RequestKind::Change,
    };
    let share = match caller.principal {
        Principal::ThingKey { .. } => THING_KEY_SHARE,
        Principal::ShareLink(_) => LINK_SHARE,
        _ if caller.is_operator() => OPERATOR_SHARE,
        _ => 1.0,
    };
    let setting = f64::from(domain.max_units_per_minute);
    CapacityLimits {
        kind,
        per_minute: setting * share,
        read_per_request: MAX_READ_UNITS.max(setting * READ_SHARE_PER_REQUEST),
        write_per_request: MAX_WRITE_UNITS * copies_per_row(domain),
    }
}

/// The time index stores a second copy of each row.
pub(super) fn copies_per_row(domain: &Domain) -> f64 {
    if domain.time_index { 2.0 } else { 1.0 }
}
