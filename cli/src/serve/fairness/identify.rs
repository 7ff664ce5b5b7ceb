//! Finds the tenant whose slots a request waits for.

use axum::{body::Bytes, http::request::Parts};
use shared::{access::Tenant, models::Secret};
use thingstead_adapters::credentials;

use super::Scheduler;

/// A larger body is searched for a key on a background thread, and not on the connection's.
const MAX_FOREGROUND_BYTES: usize = 16 << 10;

impl Scheduler {
    /// The first valid key decides, since a request can also carry one that its protocol ignores, such as a proxy's.
    pub(super) async fn tenant_of(&self, parts: &Parts, body: &Bytes) -> Tenant {
        let domain = credentials::named_domain(parts);
        let thing = credentials::named_thing(parts);
        for secret in credentials::presented_keys(parts) {
            let tenant = Tenant::of(&self.system, &secret, domain.as_ref(), thing.as_ref()).await;
            if tenant != Tenant::Anonymous {
                return tenant;
            }
        }
        match self.key_in_body(parts, body).await {
            Some(secret) => {
                Tenant::of(&self.system, &secret, domain.as_ref(), thing.as_ref()).await
            }
            None => Tenant::Anonymous,
        }
    }

    async fn key_in_body(&self, parts: &Parts, body: &Bytes) -> Option<Secret> {
        if !credentials::takes_key_in_body(parts) {
            return None;
        }
        if body.len() <= MAX_FOREGROUND_BYTES {
            return credentials::key_in_body(body);
        }
        let body = body.clone();
        let search = async move { credentials::key_in_body(&body) };
        let share = self.share_of(&Tenant::Anonymous);
        share.run_in_background(&self.background, search).await?
    }
}
