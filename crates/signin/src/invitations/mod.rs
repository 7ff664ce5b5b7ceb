//! Invitations: one-time links with which a person joins a domain, as a new or an existing user.

mod invited_role;
mod manage;
mod redeem;

pub use self::{
    manage::{Invitation, NewInvitation, create, list, revoke},
    redeem::{Credential, InvitationPreview, accept, join, preview},
};
