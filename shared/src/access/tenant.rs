//! Whose share of a server a request uses. This grants nothing: the request's handler checks the token itself.

use std::fmt;

use store::{Name, Username};

use super::{Caller, Principal, System, lookup::AuthLookup};
use crate::models::{Domain, Membership, Secret};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Tenant {
    /// Its keys, and its members and operators while they act in it.
    Domain(Name),
    /// A user outside their domains.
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
    /// `domain` and `thing` are those that the request names. Naming a domain is not enough to use its share.
    /// The items that this reads stay in the cache for the handler.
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
            Ok(Principal::DomainKey { domain, .. } | Principal::ThingKey { domain, .. }) => {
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
