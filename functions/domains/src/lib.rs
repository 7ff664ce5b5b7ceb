//! The domains function: domains (the tenants), their keys and their audit logs.

mod audit;
mod domains;
mod keys;
mod restore;

use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(domains::create_domain, domains::list_domains))
        .routes(routes!(
            domains::get_domain,
            domains::update_domain,
            domains::delete_domain
        ))
        .routes(routes!(keys::create_domain_key, keys::list_domain_keys))
        .routes(routes!(keys::revoke_domain_key))
        .routes(routes!(keys::take_over_key))
        .routes(routes!(audit::read_audit_log))
        .routes(routes!(restore::start_restore, restore::get_restore))
        .routes(routes!(restore::restore_audit_log))
        .routes(routes!(restore::finish_restore))
        .routes(routes!(restore::resume_notices))
}
