//! The models: what each resource is, which values it accepts, and its key. Nothing here calls DynamoDB.
//!
//! A model's fields are both its JSON in the API and the attributes of its item. Doc comments on a model and on its
//! fields appear in the API reference.
//!
//! An item also has bookkeeping attributes, which start with `$` and which the API never shows. Each model's file lists
//! its own. Every user, domain, membership and thing can also have these, which [`store::entity`] defines:
//! - `$id` distinguishes the entity from an earlier or later entity of the same name.
//! - `$version` changes with each write, and `$deleted` marks an entity that waits for its purge.
//! - `$confirmed` and `$declined` record which values of guarded fields count. See [`store::Entity::GUARDED`].

mod brand;
pub mod credentials;
mod domain;
pub(crate) mod issuer;
pub mod marks;
pub mod membership;
pub mod membership_scope;
mod retention;
mod secret;
mod thing;
pub mod token;
pub mod user;

pub use scope::{NewScope, Scope};

pub use self::{
    brand::Brand,
    domain::Domain,
    issuer::Issuer,
    membership::{Membership, Role},
    retention::Retention,
    secret::Secret,
    thing::{Label, Location, Thing},
    token::{KeyRole, Token, TokenHolder, TokenInfo},
    user::User,
};
