//! Credentials: passwords, one-time links, OIDC identities, invitations, sessions, API tokens and
//! keys. It also reports the keys and channels that a departing admin leaves behind.

mod attempts;
mod grant;
pub mod handover;
pub mod identities;
pub mod invitations;
pub mod links;
mod one_time_link;
pub mod passwords;
mod session;
pub mod tokens;

pub use grant::Grant;
pub use session::Session;
