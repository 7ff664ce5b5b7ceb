//! Finds the tenant whose slots a request waits for.
//!
//! The HTTP layer has a lookup of its own, for other limits. `http/quota_owner.rs` says why.

use axum::{body::Bytes, http::request::Parts};
use shared::{
    access::{System, Tenant},
    models::Secret,
};
use thingstead_adapters::credentials;
use tokio::runtime::Handle;

use super::tenant_slots::SlotsByTenant;

/// A larger body is searched for a key on a background thread, and not on the connection's thread.
const MAX_FOREGROUND_BYTES: usize = 16 << 10;

/// Finds the tenant by the first valid key. A request can also carry a key that its protocol
/// ignores, such as a proxy's, so an invalid key is skipped.
pub(super) async fn tenant_of(
    system: &System,
    slots: &SlotsByTenant,
    background: &Handle,
    parts: &Parts,
    body: &Bytes,
) -> Tenant {
    let domain = credentials::named_domain(parts);
    let thing = credentials::named_thing(parts);
    for secret in credentials::presented_keys(parts) {
        let tenant = Tenant::of(system, &secret, domain.as_ref(), thing.as_ref()).await;
        if tenant != Tenant::Anonymous {
            return tenant;
        }
    }
    match key_in_body(slots, background, parts, body).await {
        Some(secret) => Tenant::of(system, &secret, domain.as_ref(), thing.as_ref()).await,
        None => Tenant::Anonymous,
    }
}

async fn key_in_body(
    slots: &SlotsByTenant,
    background: &Handle,
    parts: &Parts,
    body: &Bytes,
) -> Option<Secret> {
    if !credentials::takes_key_in_body(parts) {
        return None;
    }
    if body.len() <= MAX_FOREGROUND_BYTES {
        return credentials::key_in_body(body);
    }
    let body = body.clone();
    let search = async move { credentials::key_in_body(&body) };
    let anonymous_slots = slots.get(&Tenant::Anonymous);
    anonymous_slots
        .run_in_background(background, search)
        .await?
}
