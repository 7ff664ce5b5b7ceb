//! Checks that whoever issued a key, an invitation or a reset link still has the right to do so.
//!
//! The check runs each time the key, invitation or link is used. So it needs no list of what a person has issued, and
//! it works however they lose their rights, even through another tool's change to the tables.

use store::{Result, Stored};

use super::lookup::AuthLookup;
use crate::{
    foreign_roles,
    models::{
        Domain, Issuer, Membership, Role, Token, User,
        issuer::{admin_term, is_same_term, operator_term},
        membership,
    },
};

impl Issuer {
    /// The issuer's user. `None` if that user has been deleted, even if another user now has the name.
    async fn find_user(&self, lookup: &mut AuthLookup<'_>) -> Result<Option<Stored<User>>> {
        let key = User::key(&self.username);
        lookup.fetch([key.clone()]).await?;
        let Some(user) = lookup.live_entity::<User>(&key) else {
            return Ok(None);
        };
        let is_same = match &self.user_id {
            Some(id) => lookup.has_id(&user, id).await?,
            None => true,
        };
        Ok(is_same.then_some(user))
    }

    /// Whether the issuer is an operator, and has not been demoted since issuing.
    pub async fn is_still_operator(&self, lookup: &mut AuthLookup<'_>) -> Result<bool> {
        let Some(user) = self.find_user(lookup).await? else {
            return Ok(false);
        };
        let is_same = is_same_term(self.operator_term.as_deref(), operator_term(&user));
        Ok(user.value.operator && is_same)
    }

    /// Whether the issuer is an admin, and has not been demoted since issuing. An operator is an admin of every domain.
    pub async fn is_still_admin(
        &self,
        lookup: &mut AuthLookup<'_>,
        domain: &Stored<Domain>,
    ) -> Result<bool> {
        let membership_key = Membership::key(&domain.value.domain, &self.username);
        // Reads both items in one call, but only if the membership is likely to exist: a missing item is not cached.
        if self.admin_term.is_some() {
            lookup
                .fetch([User::key(&self.username), membership_key.clone()])
                .await?;
        }
        if self.is_still_operator(lookup).await? {
            return Ok(true);
        }
        let Some(user) = self.find_user(lookup).await? else {
            return Ok(false);
        };
        lookup.fetch([membership_key]).await?;
        let membership = admin_membership(lookup, domain, &user).await?;
        Ok(membership.is_some_and(|membership| {
            is_same_term(self.admin_term.as_deref(), admin_term(&membership))
        }))
    }
}

impl Token {
    /// Whether this key may only write readings, because its issuer is no longer an admin.
    pub async fn is_restricted(
        &self,
        lookup: &mut AuthLookup<'_>,
        domain: &Stored<Domain>,
    ) -> Result<bool> {
        let Some(issuer) = &self.issuer else {
            return Ok(false);
        };
        if issuer.is_still_admin(lookup, domain).await? {
            return Ok(false);
        }
        // A domain key can issue thousands of thing keys, so an admin who takes it over takes them over too.
        let Some(parent) = &self.parent else {
            return Ok(true);
        };
        let parent = find_key(lookup, parent).await?;
        match parent.and_then(|parent| parent.issuer) {
            Some(issuer) => Ok(!issuer.is_still_admin(lookup, domain).await?),
            None => Ok(true),
        }
    }
}

/// Reads a key by its id. `None` if the key is revoked or has expired.
pub async fn find_key(lookup: &mut AuthLookup<'_>, id: &str) -> Result<Option<Token>> {
    let key = Token::key(id);
    lookup.fetch([key.clone()]).await?;
    let item = lookup.item(&key);
    Ok(item.and_then(|item| Token::decode(item, lookup.store.now())))
}

/// The user's membership, if it makes them an admin of the domain. `lookup` must have fetched it.
pub(super) async fn admin_membership(
    lookup: &AuthLookup<'_>,
    domain: &Stored<Domain>,
    user: &Stored<User>,
) -> Result<Option<Stored<Membership>>> {
    let key = Membership::key(&domain.value.domain, &user.value.username);
    let membership = lookup.live_entity::<Membership>(&key);
    let membership = foreign_roles::map_foreign_role(lookup.store, membership).await?;
    Ok(membership.filter(|membership| {
        membership::grants_access(membership, domain, Some(user))
            && membership.value.role == Role::Admin
    }))
}
