//! The users function: who the caller is, users, and their tokens.

mod me;
mod tokens;
mod users;

use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(me::get_me))
        .routes(routes!(me::revoke_my_token))
        .routes(routes!(users::create_user, users::list_users))
        .routes(routes!(users::get_user, users::update_user, users::delete_user))
        .routes(routes!(tokens::create_user_token, tokens::list_user_tokens))
        .routes(routes!(tokens::revoke_user_token))
}
