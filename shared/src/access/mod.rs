//! Who is calling, and what they may touch. Each type here is a proof of access, which only its own check can make.

mod caller;
mod capacity;
mod current_issuer;
mod domain;
mod issuer;
mod lookup;
mod permissions;
mod request;
mod system;
mod tenant;
mod token_use;

pub use self::{
    caller::{Caller, Identity, Operator, Principal, UserAccess},
    domain::Access,
    issuer::find_key,
    lookup::AuthLookup,
    permissions::{
        Admin, CanRead, ChangeState, Edit, Permission, ReadReadings, Respond, View, WriteReadings,
    },
    request::RequestContext,
    system::{AnonymousAccess, System},
    tenant::Tenant,
};
