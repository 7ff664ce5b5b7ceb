//! Who holds a token, and the proofs that need no domain.

use serde::Serialize;
use utoipa::ToSchema;

use super::lookup::Lookup;
use crate::{
    Error, Name, Result, Store, Stored, Username,
    domains::{self, Domain},
    id_records,
    memberships::{self, Membership},
    signin,
    store::Key,
    things::{self, Thing},
    tokens::{self, Holder, KeyRole, Secret, Token, TokenInfo},
    users::{self, User},
};

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a request has one, and most requests are of the largest variant")]
pub(crate) enum Who {
    User(Stored<User>),
    DomainKey { domain: Stored<Domain>, role: KeyRole },
    ThingKey { domain: Stored<Domain>, thing: Stored<Thing> },
}

/// Proof of a valid token of any kind.
#[derive(Clone)]
pub struct Caller {
    pub(crate) store: Store,
    pub(crate) token: Token,
    pub(crate) who: Who,
    /// Set by [`Self::check_issuer`].
    pub(super) is_restricted: bool,
}

/// Who a token is.
#[derive(Serialize, ToSchema)]
pub struct Identity {
    /// `user`, `domain_key` or `thing_key`.
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    username: Option<Username>,
    operator: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<KeyRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thing: Option<Name>,
    token: TokenInfo,
}

impl Caller {
    pub async fn check(store: &Store, secret: &Secret) -> Result<Self> {
        Self::check_that(store, secret, |_| Ok(())).await
    }

    async fn check_that(store: &Store, secret: &Secret, rule: impl Fn(&Self) -> Result<()>) -> Result<Self> {
        let rule = &rule;
        let mut caller = Lookup::twice(store, |mut lookup| async move {
            let mut caller = Self::identify(&mut lookup, secret, None, None).await?;
            caller.check_issuer(&mut lookup).await?;
            rule(&caller).map(|()| caller)
        })
        .await?;
        caller.token.note_use(store).await;
        Ok(caller)
    }

    /// Reads the domain and thing of the request's path along with the token, since for a key they
    /// are nearly always its own: one call then settles everything.
    pub(super) async fn identify(
        lookup: &mut Lookup<'_>,
        secret: &Secret,
        domain: Option<&Name>,
        thing: Option<&Name>,
    ) -> Result<Self> {
        let key = tokens::key(&secret.id());
        let likely = [domain.map(|name| domains::key(name)), domain.zip(thing).map(|(of, name)| things::key(of, name))];
        lookup.fetch(Vec::from_iter(likely.into_iter().flatten().chain([key.clone()]))).await?;
        let token = lookup.item(&key).and_then(|item| Token::decode(item, lookup.store.now()));
        let token = token.ok_or(Error::Unauthenticated)?;

        let who = match &token.holder {
            Holder::User { username, user_id, .. } => {
                let membership = domain.map(|domain| memberships::key(domain, username));
                lookup.fetch(Vec::from_iter(membership.clone().into_iter().chain([users::key(username)]))).await?;
                let mut user = holder(lookup, &token, &users::key(username), user_id).await?;
                if token.session.is_some() && id_records::lacks_credentials(&user) {
                    user = lookup.id_record(&user.key()).await?.restore_credentials(user);
                }
                signin::check_not_ended(&token, &user)?;
                if let Some(membership) = membership {
                    discard_left_over(lookup, membership, &user).await?;
                }
                Who::User(user)
            }
            Holder::Domain { domain, domain_id, role } => {
                lookup.fetch([domains::key(domain)]).await?;
                Who::DomainKey { domain: holder(lookup, &token, &domains::key(domain), domain_id).await?, role: *role }
            }
            Holder::Thing { domain, domain_id, thing, thing_id } => {
                let thing = things::key(domain, thing);
                let domain = domains::key(domain);
                lookup.fetch([domain.clone(), thing.clone()]).await?;
                Who::ThingKey {
                    domain: holder(lookup, &token, &domain, domain_id).await?,
                    thing: holder(lookup, &token, &thing, thing_id).await?,
                }
            }
        };
        Ok(Self { store: lookup.store.clone(), token, who, is_restricted: false })
    }

    pub fn identity(&self) -> Identity {
        let (kind, thing) = match &self.who {
            Who::User(_) => ("user", None),
            Who::DomainKey { .. } => ("domain_key", None),
            Who::ThingKey { thing, .. } => ("thing_key", Some(thing.value.thing.clone())),
        };
        let mut token = TokenInfo { restricted: self.is_restricted, ..self.token.info() };
        token.created_by.take_if(|_| !self.sees_usernames());
        let domain = self.domain().cloned();
        let username = self.user().map(|user| user.username.clone());
        Identity { kind, username, operator: self.is_operator(), domain, role: token.role, thing, token }
    }

    /// The domain of a key.
    pub fn domain(&self) -> Option<&Name> {
        match &self.who {
            Who::User(_) => None,
            Who::DomainKey { domain, .. } | Who::ThingKey { domain, .. } => Some(&domain.value.domain),
        }
    }

    /// The tag by which this key's line protocol names things.
    pub fn thing_tag(&self) -> Option<&str> {
        self.token.thing_tag.as_deref()
    }

    fn user(&self) -> Option<&User> {
        if let Who::User(user) = &self.who { Some(&user.value) } else { None }
    }

    pub(crate) fn is(&self, username: &Username) -> bool {
        self.user().is_some_and(|user| user.username == *username)
    }

    /// Keys are given to dashboards and scripts, which have no need of people's names. Only an admin's sees them.
    pub(crate) fn sees_usernames(&self) -> bool {
        matches!(self.who, Who::User(_) | Who::DomainKey { role: KeyRole::Admin, .. })
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.user().is_some_and(|user| user.operator)
    }

    pub(crate) fn need_operator(&self, to: &str) -> Result<()> {
        self.is_operator().then_some(()).ok_or_else(|| Error::forbidden(format!("only an operator may {to}")))
    }
}

/// The user, domain or thing that the token was issued for, also if a script has overwritten its item.
async fn holder<T: crate::Entity>(lookup: &mut Lookup<'_>, token: &Token, key: &Key, id: &str) -> Result<Stored<T>> {
    match lookup.live::<T>(key) {
        Some(holder) if holder.id() == id => return Ok(holder),
        Some(holder) if holder.id().is_empty() && !token.holder_was_gone => {
            let is_own = match lookup.id_record(key).await?.current_id() {
                Some(current) => current == id,
                None => id_records::adopt(lookup.store, key, id).await?,
            };
            if is_own {
                return Ok(holder);
            }
        }
        // Another tool's delete leaves no record, so a later `put_item` would look like an overwrite.
        _ if lookup.is_consistent() && !token.holder_was_gone => token.note_holder_gone(lookup.store).await,
        _ => {}
    }
    Err(Error::Unauthenticated)
}

/// Hides a membership that was made for a deleted user or domain, whose name a script has put back.
async fn discard_left_over(lookup: &mut Lookup<'_>, key: Key, user: &Stored<User>) -> Result<()> {
    let Some(membership) = lookup.live::<Membership>(&key) else { return Ok(()) };
    let Some(domain) = lookup.live::<Domain>(&domains::key(&membership.value.domain)) else { return Ok(()) };
    let is_of_user = lookup.owns(user, membership.user_id().unwrap_or(user.id())).await?;
    let is_of_domain = lookup.owns(&domain, membership.domain_id().unwrap_or(domain.id())).await?;
    if !is_of_user || !is_of_domain {
        lookup.discard(key);
    }
    Ok(())
}

/// Proof that the caller is an operator.
pub struct Operator {
    pub(crate) caller: Caller,
    pub(crate) username: Username,
}

impl Operator {
    pub fn username(&self) -> &Username {
        &self.username
    }

    pub async fn check(store: &Store, secret: &Secret) -> Result<Self> {
        let caller = Caller::check_that(store, secret, |caller| caller.need_operator("do this")).await?;
        let username = caller.user().ok_or(Error::Unauthenticated)?.username.clone();
        Ok(Self { caller, username })
    }
}

/// Proof that the caller is this user, or an operator. The refusal does not tell whether the user exists.
pub struct Account {
    pub(crate) caller: Caller,
    pub(crate) username: Username,
}

impl Account {
    pub async fn check(store: &Store, secret: &Secret, username: Username) -> Result<Self> {
        let rule = |caller: &Caller| {
            if caller.is(&username) { Ok(()) } else { caller.need_operator("see or change another user") }
        };
        Ok(Self { caller: Caller::check_that(store, secret, rule).await?, username })
    }
}
