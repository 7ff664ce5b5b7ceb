//! The users function: users, their API tokens and credentials, and signing in.

mod credentials;
mod me;
mod oidc;
mod restore;
mod sessions;
mod tokens;
mod users;

pub use oidc::Provider;
use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes. OIDC is enabled for a request whose extensions hold an
/// `Option<Provider>` that is `Some`.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(me::get_me))
        .routes(routes!(me::revoke_my_token))
        .routes(routes!(users::create_user, users::list_users))
        .routes(routes!(
            users::get_user,
            users::update_user,
            users::delete_user
        ))
        .routes(routes!(restore::restore_user))
        .routes(routes!(tokens::create_user_token, tokens::list_user_tokens))
        .routes(routes!(tokens::revoke_user_token))
        .routes(routes!(sessions::sign_in))
        .routes(routes!(sessions::get_sign_in_options))
        .routes(routes!(credentials::set_password))
        .routes(routes!(credentials::create_reset_link))
        .routes(routes!(
            credentials::tie_identity,
            credentials::untie_identities
        ))
}
