//! Decides whose share of the server's capacity a request uses. This grants no access: the handler checks the token.

use std::fmt;

use store::{Name, Username};

use super::{Caller, Principal, System, lookup::AuthLookup};
use crate::models::{Domain, Membership, Secret};

/// A group of callers who use the same share of the server.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Tenant {
    /// The domain's keys and share links, and its members and operators while they act in the domain.
    Domain(Name),
    /// A user who acts outside their domains.
    User(Username),
    /// Everyone without a valid token.
    Anonymous,
}

impl fmt::Display for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain(domain) => write!(f, "domain {domain}"),
            Self::User(username) => write!(f, "user {username}"),
            Self::Anonymous => f.write_str("anonymous"),
        }
    }
}

impl Tenant {
    /// `domain` and `thing` come from the request. Only a caller who belongs to the domain uses its share. The items
    /// that this reads stay in the cache for the handler.
    pub async fn of(
        system: &System,
        secret: &Secret,
        domain: Option<&Name>,
        thing: Option<&Name>,
    ) -> Self {
        let mut lookup = AuthLookup::cached(&system.store);
        let caller = Caller::identify(&mut lookup, secret, domain, thing).await;
        let user = match caller.map(|caller| caller.principal) {
            Ok(Principal::User(user)) => user.value,
            Ok(
                Principal::DomainKey { domain, .. }
                | Principal::ThingKey { domain, .. }
                | Principal::ShareLink(domain),
            ) => {
                return Self::Domain(domain.value.domain);
            }
            Err(_) => return Self::Anonymous,
        };
        let acts_in = |domain: &&Name| {
            let membership_key = Membership::key(domain, &user.username);
            let is_member = lookup.item(&membership_key).is_some();
            (user.operator || is_member)
                && lookup.live_entity::<Domain>(&Domain::key(domain)).is_some()
        };
        match domain.filter(acts_in) {
            Some(domain) => Self::Domain(domain.clone()),
            None => Self::User(user.username),
        }
    }
}
