//! Records on whose authority the caller issues a key or an invitation.

use store::{Error, Result};

use super::{Access, Principal, issuer::admin_membership, lookup::AuthLookup};
use crate::models::{Issuer, Membership, User, issuer::admin_term};

impl Issuer {
    /// The calling user, or the issuer of the calling key. `None` for a key that has no recorded issuer.
    pub async fn of_caller<N>(access: &Access<N>) -> Result<Option<Self>> {
        let Principal::User(cached) = &access.caller.principal else {
            return Ok(access.caller.token.issuer.clone());
        };
        // A term from the cache may have just ended, which would make the new key useless.
        let mut lookup = AuthLookup::consistent(access.store());
        let membership_key = Membership::key(access.domain_name(), &cached.value.username);
        lookup.fetch([cached.key(), membership_key.clone()]).await?;
        let user = lookup
            .live_entity::<User>(&cached.key())
            .ok_or(Error::Unauthenticated)?;
        if !lookup.has_id(&user, cached.id()).await? {
            return Err(Error::Unauthenticated);
        }
        let membership = admin_membership(&lookup, &access.domain, &user).await?;
        if membership.is_none() && !user.value.operator {
            return Err(Error::forbidden(
                "this needs the `admin` role in the domain; ask one of its admins",
            ));
        }
        let admin_term = membership.map(|membership| admin_term(&membership).to_owned());
        Ok(Some(Self {
            admin_term,
            ..Self::from_user(&user)
        }))
    }
}
