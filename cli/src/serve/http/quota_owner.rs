//! Whose share of connections and memory a request uses.

use std::sync::Arc;

use axum::http::request::Parts;
use shared::{
    access::{self, Access, Caller, RequestContext, View},
    models::Secret,
};
use store::{Error, Name, Store, TimeBudget};
use thingstead_adapters::credentials;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Tenant {
    /// No valid token, or none that has been checked.
    Anonymous,
    /// Users outside a domain of theirs. They have one share in all, since an admin can invite any number of users.
    Users,
    Domain(Arc<Name>),
}

impl From<&access::Tenant> for Tenant {
    fn from(tenant: &access::Tenant) -> Self {
        match tenant {
            access::Tenant::Domain(name) => Self::Domain(Arc::new(name.clone())),
            access::Tenant::User(_) => Self::Users,
            access::Tenant::Anonymous => Self::Anonymous,
        }
    }
}

/// What a request's head says about its sender. It authorises nothing: each handler checks the token itself.
pub struct Credentials {
    keys: Vec<Secret>,
    named_domain: Option<Name>,
    pub may_be_in_body: bool,
}

impl Credentials {
    pub fn of(parts: &Parts) -> Self {
        Self {
            keys: credentials::presented_keys(parts),
            named_domain: credentials::named_domain(parts),
            may_be_in_body: credentials::takes_key_in_body(parts),
        }
    }

    /// Fails only if the store does.
    pub async fn tenant(&self, store: &Store) -> Result<Tenant, Error> {
        let request = RequestContext::new(store.with_budget(TimeBudget::REQUEST));
        for key in &self.keys {
            let Some(caller) = unless_refused(Caller::authenticate(request.store(), key).await)?
            else {
                continue;
            };
            let mut domain = caller.domain().cloned();
            if domain.is_none()
                && let Some(named) = &self.named_domain
            {
                domain = unless_refused(Access::<View>::check(&request, key, named, None).await)?
                    .map(|_| named.clone());
            }
            return Ok(domain.map_or(Tenant::Users, |domain| Tenant::Domain(Arc::new(domain))));
        }
        Ok(Tenant::Anonymous)
    }
}

fn unless_refused<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_outage() => Err(error),
        result => Ok(result.ok()),
    }
}
