//! The memberships function: who has which role in which domain, and invitations to join.

mod invitations;
mod members;
mod people;

use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(members::list_members))
        .routes(routes!(
            members::put_member,
            members::get_member,
            members::remove_member
        ))
        .routes(routes!(members::list_user_memberships))
        .routes(routes!(
            invitations::create_invitation,
            invitations::list_invitations
        ))
        .routes(routes!(invitations::revoke_invitation))
        .routes(routes!(invitations::preview_invitation))
        .routes(routes!(invitations::accept_invitation))
        .routes(routes!(people::list_people))
}
