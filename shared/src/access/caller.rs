//! Who holds a token, and the proofs that need no domain.

use serde::Serialize;
use store::{Entity, Error, Key, Name, Result, Store, Stored, Username};
use utoipa::ToSchema;

use super::{
    lookup::Lookup,
    token_use::{note_holder_gone, note_use},
};
use crate::{
    audit_log::Log,
    id_records,
    models::{
        Domain, Holder, KeyRole, Membership, Secret, Thing, Token, TokenInfo, User, credentials, membership,
        token::check_not_ended,
    },
};

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a request has one, and most requests are of the largest variant")]
/// The user, or the domain or thing whose key it is.
pub enum Who {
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
        note_use(&mut caller.token, store).await;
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
        let key = Token::key(&secret.id());
        let likely = [domain.map(|name| Domain::key(name)), domain.zip(thing).map(|(of, name)| Thing::key(of, name))];
        lookup.fetch(Vec::from_iter(likely.into_iter().flatten().chain([key.clone()]))).await?;
        let token = lookup.item(&key).and_then(|item| Token::decode(item, lookup.store.now()));
        let token = token.ok_or(Error::Unauthenticated)?;

        let who = match &token.holder {
            Holder::User { username, user_id, .. } => {
                let membership = domain.map(|domain| Membership::key(domain, username));
                lookup.fetch(Vec::from_iter(membership.clone().into_iter().chain([User::key(username)]))).await?;
                let mut user = holder(lookup, &token, &User::key(username), user_id).await?;
                if token.session.is_some() && credentials::lacks_credentials(&user) {
                    user = lookup.id_record(&user.key()).await?.restore_credentials(user);
                }
                check_not_ended(&token, &user)?;
                if let Some(membership) = membership {
                    discard_left_over(lookup, membership, &user).await?;
                }
                Who::User(user)
            }
            Holder::Domain { domain, domain_id, role } => {
                lookup.fetch([Domain::key(domain)]).await?;
                Who::DomainKey { domain: holder(lookup, &token, &Domain::key(domain), domain_id).await?, role: *role }
            }
            Holder::Thing { domain, domain_id, thing, thing_id } => {
                let thing = Thing::key(domain, thing);
                let domain = Domain::key(domain);
                lookup.fetch([domain.clone(), thing.clone()]).await?;
                Who::ThingKey {
                    domain: holder(lookup, &token, &domain, domain_id).await?,
                    thing: holder(lookup, &token, &thing, thing_id).await?,
                }
            }
        };
        Ok(Self { store: lookup.store.clone(), token, who, is_restricted: false })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    pub fn who(&self) -> &Who {
        &self.who
    }

    /// Writes this caller's entries in the domain's audit log.
    pub fn log(&self, domain: &Stored<Domain>) -> Log {
        Log::of_token(Domain::records(&self.store, domain), &self.token)
    }

    /// Whether the caller is shown `extra` of users, and of domains in a list.
    pub fn sees_extra(&self) -> bool {
        self.is_operator()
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

    /// The user, or the maker of the key.
    pub fn person(&self) -> Option<&Username> {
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

    fn user(&self) -> Option<&User> {
        if let Who::User(user) = &self.who { Some(&user.value) } else { None }
    }

    pub fn is(&self, username: &Username) -> bool {
        self.user().is_some_and(|user| user.username == *username)
    }

    /// Keys are given to dashboards and scripts, which have no need of people's names. Only an admin's sees them.
    pub fn sees_usernames(&self) -> bool {
        matches!(self.who, Who::User(_) | Who::DomainKey { role: KeyRole::Admin, .. })
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.user().is_some_and(|user| user.operator)
    }

    pub fn need_operator(&self, to: &str) -> Result<()> {
        self.is_operator().then_some(()).ok_or_else(|| Error::forbidden(format!("only an operator may {to}")))
    }
}

/// The user, domain or thing that the token was issued for, also if a script has overwritten its item.
async fn holder<T: Entity>(lookup: &mut Lookup<'_>, token: &Token, key: &Key, id: &str) -> Result<Stored<T>> {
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
        _ if lookup.is_consistent() && !token.holder_was_gone => note_holder_gone(token, lookup.store).await,
        _ => {}
    }
    Err(Error::Unauthenticated)
}

/// Hides a membership that was made for a deleted user or domain, whose name a script has put back.
async fn discard_left_over(lookup: &mut Lookup<'_>, key: Key, user: &Stored<User>) -> Result<()> {
    let Some(membership) = lookup.live::<Membership>(&key) else { return Ok(()) };
    let Some(domain) = lookup.live::<Domain>(&Domain::key(&membership.value.domain)) else { return Ok(()) };
    let is_of_user = lookup.owns(user, membership::user_id(&membership).unwrap_or(user.id())).await?;
    let is_of_domain = lookup.owns(&domain, membership::domain_id(&membership).unwrap_or(domain.id())).await?;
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
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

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
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn username(&self) -> &Username {
        &self.username
    }

    /// Whether the caller is shown the user's `extra`, and may remove from it.
    pub fn sees_extra(&self) -> bool {
        self.caller.is_operator()
    }

    pub async fn check(store: &Store, secret: &Secret, username: Username) -> Result<Self> {
        let rule = |caller: &Caller| {
            if caller.is(&username) { Ok(()) } else { caller.need_operator("see or change another user") }
        };
        Ok(Self { caller: Caller::check_that(store, secret, rule).await?, username })
    }
}
