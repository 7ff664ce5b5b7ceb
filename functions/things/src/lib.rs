//! The things function: things (the devices), their keys and their state.

mod bulk_edit;
mod create;
mod fields;
mod keys;
mod last_seen;
mod profiles;
mod restore;
mod state;
mod things;
mod transfers;

use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(
            create::create_things,
            things::list_things,
            bulk_edit::update_things
        ))
        .routes(routes!(last_seen::list_last_seen))
        .routes(routes!(
            things::get_thing,
            things::update_thing,
            things::delete_thing
        ))
        .routes(routes!(keys::create_thing_key, keys::list_thing_keys))
        .routes(routes!(keys::revoke_thing_key))
        .routes(routes!(keys::register_certificate))
        .routes(routes!(state::get_state, state::update_state))
        .routes(routes!(fields::get_thing_fields))
        .routes(routes!(fields::list_thing_fields))
        .routes(routes!(profiles::list_profiles))
        .routes(routes!(
            profiles::put_profile,
            profiles::get_profile,
            profiles::delete_profile
        ))
        .routes(routes!(transfers::absorb_thing))
        .routes(routes!(transfers::rename_thing))
        .routes(routes!(transfers::move_thing))
        .routes(routes!(transfers::get_transfer))
        .routes(routes!(restore::restore_things))
        .routes(routes!(restore::list_paused_things))
}
