//! How people come and go: passwords, one-time links, OIDC identities, invitations, tokens and keys, and what a
//! departing admin leaves behind.

mod guesses;
pub mod handover;
pub mod identities;
pub mod invitations;
pub mod links;
pub mod passwords;
mod session;
pub mod tokens;
mod voucher;

pub use session::Session;
