//! The person on whose authority a key, an invitation or a reset link was issued.
//!
//! What they issued is checked against their rights each time it is used. So it needs no list of everything that
//! they issued, and it holds however they lose those rights, also by another tool's change to the tables.

use serde::{Deserialize, Serialize};

use super::{Access, Caller, Who, lookup::Lookup};
use crate::{
    Entity, Error, Result, Stored, Username,
    domains::Domain,
    memberships::{self, Membership, Role},
    random_id,
    store::{text, text_of},
    tokens::{self, Token},
    users::{self, User},
};

/// On a user or a membership: a random value that changes with each demotion from operator or admin.
const DEMOTION: &str = "$demotion";

/// Makes what was issued before a demotion stay void after a later promotion.
pub(crate) fn demoted<T: Entity>(entity: Stored<T>) -> Stored<T> {
    entity.with(DEMOTION, text(random_id()))
}

/// Identifies one unbroken period as an operator.
fn operator_term(user: &Stored<User>) -> &str {
    text_of(&user.item, DEMOTION).unwrap_or_default()
}

/// Identifies one unbroken period as an admin. A member who is removed and added again has a new id.
fn admin_term(membership: &Stored<Membership>) -> &str {
    text_of(&membership.item, DEMOTION).unwrap_or(membership.id())
}

/// An item that a script has overwritten has no term, and counts as unchanged.
fn is_same_term(recorded: Option<&str>, current: &str) -> bool {
    current.is_empty() || recorded.is_none_or(|recorded| recorded == current)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Issuer {
    pub username: Username,
    user_id: Option<String>,
    operator_term: Option<String>,
    /// `None` for an operator who was no admin of the domain.
    admin_term: Option<String>,
}

impl Issuer {
    /// Whoever has the name, where nothing more was recorded.
    pub fn named(username: Username) -> Self {
        Self { username, user_id: None, operator_term: None, admin_term: None }
    }

    pub fn user(user: &Stored<User>) -> Self {
        Self {
            user_id: Some(user.id().to_owned()),
            operator_term: Some(operator_term(user).to_owned()),
            ..Self::named(user.value.username.clone())
        }
    }

    /// The caller, or the maker of the caller's key. `None` for a key with no recorded maker.
    pub async fn of<N>(access: &Access<N>) -> Result<Option<Self>> {
        let Who::User(cached) = &access.caller.who else { return Ok(access.caller.token.issuer.clone()) };
        // Not from the cache: a term that is seconds old would make the new key useless.
        let mut lookup = Lookup::consistent(access.store());
        let membership_key = memberships::key(access.name(), &cached.value.username);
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

    async fn find(&self, lookup: &mut Lookup<'_>) -> Result<Option<Stored<User>>> {
        let key = users::key(&self.username);
        lookup.fetch([key.clone()]).await?;
        let Some(user) = lookup.live::<User>(&key) else { return Ok(None) };
        let is_same = match &self.user_id {
            Some(id) => lookup.owns(&user, id).await?,
            None => true,
        };
        Ok(is_same.then_some(user))
    }

    pub async fn is_still_operator(&self, lookup: &mut Lookup<'_>) -> Result<bool> {
        let Some(user) = self.find(lookup).await? else { return Ok(false) };
        Ok(user.value.operator && is_same_term(self.operator_term.as_deref(), operator_term(&user)))
    }

    /// An operator counts as an admin of every domain.
    pub async fn is_still_admin(&self, lookup: &mut Lookup<'_>, domain: &Stored<Domain>) -> Result<bool> {
        let membership_key = memberships::key(&domain.value.domain, &self.username);
        // One call for both, but only if the membership is likely to exist: a missing item is not cached.
        if self.admin_term.is_some() {
            lookup.fetch([users::key(&self.username), membership_key.clone()]).await?;
        }
        if self.is_still_operator(lookup).await? {
            return Ok(true);
        }
        let Some(user) = self.find(lookup).await? else { return Ok(false) };
        lookup.fetch([membership_key]).await?;
        let membership = admin_membership(lookup, domain, &user).await?;
        Ok(membership.is_some_and(|membership| is_same_term(self.admin_term.as_deref(), admin_term(&membership))))
    }
}

async fn admin_membership(
    lookup: &Lookup<'_>,
    domain: &Stored<Domain>,
    user: &Stored<User>,
) -> Result<Option<Stored<Membership>>> {
    let membership = lookup.live::<Membership>(&memberships::key(&domain.value.domain, &user.value.username));
    let membership = memberships::interpret(lookup.store, membership).await?;
    Ok(membership.filter(|membership| membership.binds(domain, Some(user)) && membership.value.role == Role::Admin))
}

impl Token {
    /// Whether this key has lost every right but writing readings, because its maker is no longer an admin.
    pub async fn is_restricted(&self, lookup: &mut Lookup<'_>, domain: &Stored<Domain>) -> Result<bool> {
        let Some(issuer) = &self.issuer else { return Ok(false) };
        if issuer.is_still_admin(lookup, domain).await? {
            return Ok(false);
        }
        // A domain key can have issued thousands of thing keys, so taking it over covers them.
        let Some(parent) = &self.parent else { return Ok(true) };
        let parent = find_key(lookup, parent).await?;
        match parent.and_then(|parent| parent.issuer) {
            Some(issuer) => Ok(!issuer.is_still_admin(lookup, domain).await?),
            None => Ok(true),
        }
    }
}

/// `None` if it is revoked or has expired.
pub(crate) async fn find_key(lookup: &mut Lookup<'_>, id: &str) -> Result<Option<Token>> {
    let key = tokens::key(id);
    lookup.fetch([key.clone()]).await?;
    Ok(lookup.item(&key).and_then(|item| Token::decode(item, lookup.store.now())))
}

impl Caller {
    /// The user, or the maker of the key.
    pub(crate) fn person(&self) -> Option<&Username> {
        self.token.username().or(self.token.issuer.as_ref().map(|issuer| &issuer.username))
    }

    /// Finds out whether a key is restricted. Writing readings does not need this, and saves its reads.
    pub(super) async fn check_issuer(&mut self, lookup: &mut Lookup<'_>) -> Result<()> {
        if let Who::DomainKey { domain, .. } | Who::ThingKey { domain, .. } = &self.who {
            self.is_restricted = self.token.is_restricted(lookup, domain).await?;
        }
        Ok(())
    }

    pub(crate) fn refuse_restricted(&self) -> Result<()> {
        if !self.is_restricted {
            return Ok(());
        }
        let detail = "the maker of this key is no longer an admin of the domain; ask an admin to take the key over";
        Err(Error::Forbidden { code: "restricted", detail: detail.into() })
    }
}
