//! The models: what each resource is, which values it accepts, and its key. Nothing here makes a call.

pub mod credentials;
mod domain;
pub mod hardware_address;
pub(crate) mod issuer;
pub mod marks;
pub mod membership;
mod retention;
mod secret;
mod thing;
pub mod token;
pub mod user;

pub use self::{
    domain::Domain,
    hardware_address::HardwareAddress,
    issuer::Issuer,
    membership::{Membership, Role},
    retention::Retention,
    secret::Secret,
    thing::{Label, Location, Thing},
    token::{KeyRole, Token, TokenHolder, TokenInfo},
    user::User,
};
