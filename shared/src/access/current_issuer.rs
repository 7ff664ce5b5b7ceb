//! Records on whose authority the caller issues a key or an invitation.

use store::{Error, Result};

use super::{Access, Who, issuer::admin_membership, lookup::Lookup};
use crate::models::{Issuer, Membership, User, issuer::admin_term};

impl Issuer {
    /// The caller, or the maker of the caller's key. `None` for a key with no recorded maker.
    pub async fn of<N>(access: &Access<N>) -> Result<Option<Self>> {
        let Who::User(cached) = &access.caller.who else { return Ok(access.caller.token.issuer.clone()) };
        // Not from the cache: a term that is seconds old would make the new key useless.
        let mut lookup = Lookup::consistent(access.store());
        let membership_key = Membership::key(access.name(), &cached.value.username);
        lookup.fetch([cached.key(), membership_key.clone()]).await?;
        let user = lookup.live::<User>(&cached.key()).ok_or(Error::Unauthenticated)?;
        if !lookup.owns(&user, cached.id()).await? {
            return Err(Error::Unauthenticated);
        }
        let membership = admin_membership(&lookup, &access.domain, &user).await?;
        if membership.is_none() && !user.value.operator {
            return Err(Error::forbidden("this needs the `admin` role in the domain; ask one of its admins"));
        }
        let admin_term = membership.map(|membership| admin_term(&membership).to_owned());
        Ok(Some(Self { admin_term, ..Self::user(&user) }))
    }
}
