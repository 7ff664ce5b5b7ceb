//! Finds out whose quota of connections and memory a request counts against.
//!
//! The scheduler in `fairness` also looks up a request's sender, as an [`access::Tenant`]. The two
//! lookups differ on purpose. This one must work before the body has arrived, runs only for large
//! or slow transfers, and puts all users in one group. The scheduler's runs only with the embedded
//! store, can find a key in the body, and gives each user separate slots.

use std::sync::Arc;

use axum::http::request::Parts;
use shared::{
    access::{self, Access, Caller, RequestContext, System, View},
    models::Secret,
};
use store::{Error, Name, Store, TimeBudget};
use thingstead_adapters::credentials;

/// A group of requests that share a quota of connections and memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum QuotaOwner {
    /// Requests without a valid token, or whose token has not been checked.
    Anonymous,
    /// Users who act outside their domains. They all share one quota, because an admin can invite
    /// any number of users.
    Users,
    Domain(Arc<Name>),
}

impl From<&access::Tenant> for QuotaOwner {
    fn from(tenant: &access::Tenant) -> Self {
        match tenant {
            access::Tenant::Domain(name) => Self::Domain(Arc::new(name.clone())),
            access::Tenant::User(_) => Self::Users,
            access::Tenant::Anonymous => Self::Anonymous,
        }
    }
}

/// What a request's line and headers say about its sender. This authorizes nothing: each handler
/// checks the token itself.
pub struct Credentials {
    keys: Vec<Secret>,
    named_domain: Option<Name>,
    /// Whether the route belongs to a protocol that can send its key in the body.
    pub key_may_be_in_body: bool,
}

impl Credentials {
    pub fn of(parts: &Parts) -> Self {
        Self {
            keys: credentials::presented_keys(parts),
            named_domain: credentials::named_domain(parts),
            key_may_be_in_body: credentials::takes_key_in_body(parts),
        }
    }

    /// Finds the owner by the first valid key. Fails only if the store is unavailable.
    pub async fn quota_owner(&self, store: &Store) -> Result<QuotaOwner, Error> {
        let request = RequestContext::new(store.with_budget(TimeBudget::REQUEST));
        for key in &self.keys {
            let authenticated = Caller::authenticate(request.store(), key).await;
            if let Err(Error::Forbidden { .. }) = authenticated {
                // The token is a share link. It is valid, but it is no `Caller`.
                let system = System::new(request.store().clone());
                let tenant = access::Tenant::of(&system, key, None, None).await;
                return Ok(QuotaOwner::from(&tenant));
            }
            let Some(caller) = unless_refused(authenticated)? else {
                continue;
            };
            let mut domain = caller.domain().cloned();
            if domain.is_none()
                && let Some(named) = &self.named_domain
            {
                domain = unless_refused(Access::<View>::check(&request, key, named, None).await)?
                    .map(|_| named.clone());
            }
            return Ok(domain.map_or(QuotaOwner::Users, |domain| {
                QuotaOwner::Domain(Arc::new(domain))
            }));
        }
        Ok(QuotaOwner::Anonymous)
    }
}

/// Turns every error except an outage into `None`.
fn unless_refused<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_outage() => Err(error),
        result => Ok(result.ok()),
    }
}
