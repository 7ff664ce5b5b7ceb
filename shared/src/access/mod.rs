//! Who is calling, and what they may do.
//!
//! A proof of access is a value that only a successful check can create. A function that takes one cannot be called
//! without that check.
//! - [`Caller`]: any valid token but a share link.
//! - [`Access`]: a caller with one [`Permission`] in one domain. Most handlers take this proof.
//! - [`UserAccess`]: one particular user, or an operator.
//! - [`Operator`]: an operator.
//!
//! [`System`] and [`AnonymousAccess`] stand in where there is no token to check.

mod caller;
mod capacity;
mod current_issuer;
mod domain;
mod issuer;
mod lookup;
mod permissions;
mod request;
mod scoped;
mod scoped_change;
mod system;
mod tenant;
mod token_use;

pub use self::{
    caller::{Caller, Identity, Operator, Principal, UserAccess},
    domain::Access,
    issuer::find_key,
    lookup::AuthLookup,
    permissions::{
        Admin, CanRead, ChangeState, Edit, EditThing, Permission, ReadReadings, Respond, View,
        ViewDashboard, WriteReadings,
    },
    request::RequestContext,
    system::{AnonymousAccess, System},
    tenant::Tenant,
};
