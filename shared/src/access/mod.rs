//! Who is calling, and what they may touch. Each type here is a proof of access, which only its own check can make.

mod caller;
mod capacity;
mod current_issuer;
mod domain;
mod issuer;
mod lookup;
mod needs;
mod request;
mod system;
mod tenant;
mod token_use;

pub use self::{
    caller::{Account, Caller, Identity, Operator, Who},
    domain::Access,
    issuer::find_key,
    lookup::Lookup,
    needs::{Admin, ChangeState, Edit, Need, ReadReadings, Reads, Respond, View, WriteReadings},
    request::RequestContext,
    system::{System, Visitor},
    tenant::Tenant,
};
