//! Who holds a token, and the proofs that need no domain.

use serde::Serialize;
use utoipa::ToSchema;

use super::lookup::Lookup;
use crate::{
    Error, Name, Result, Store, Stored, Username,
    domains::{self, Domain},
    memberships, signin,
    store::Key,
    things::{self, Thing},
    tokens::{self, Holder, KeyRole, Secret, Token, TokenInfo},
    users::{self, User},
};

#[derive(Clone)]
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
            let caller = Self::identify(&mut lookup, secret, None, None).await?;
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
            Holder::User { username, user_id } => {
                let membership = domain.map(|domain| memberships::key(domain, username));
                lookup.fetch(Vec::from_iter(membership.into_iter().chain([users::key(username)]))).await?;
                let user = holder(lookup, &users::key(username), user_id)?;
                if token.session.as_ref().is_some_and(|epoch| epoch != signin::epoch(&user)) {
                    return Err(Error::Unauthenticated);
                }
                Who::User(user)
            }
            Holder::Domain { domain, domain_id, role } => {
                lookup.fetch([domains::key(domain)]).await?;
                Who::DomainKey { domain: holder(lookup, &domains::key(domain), domain_id)?, role: *role }
            }
            Holder::Thing { domain, domain_id, thing, thing_id } => {
                let (domain, thing) = (domains::key(domain), things::key(domain, thing));
                lookup.fetch([domain.clone(), thing.clone()]).await?;
                Who::ThingKey { domain: holder(lookup, &domain, domain_id)?, thing: holder(lookup, &thing, thing_id)? }
            }
        };
        Ok(Self { store: lookup.store.clone(), token, who })
    }

    pub fn identity(&self) -> Identity {
        let (kind, thing) = match &self.who {
            Who::User(_) => ("user", None),
            Who::DomainKey { .. } => ("domain_key", None),
            Who::ThingKey { thing, .. } => ("thing_key", Some(thing.value.thing.clone())),
        };
        let (token, domain) = (self.token.info(), self.domain().cloned());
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

    pub(crate) fn is_operator(&self) -> bool {
        self.user().is_some_and(|user| user.operator)
    }

    pub(crate) fn need_operator(&self, to: &str) -> Result<()> {
        self.is_operator().then_some(()).ok_or_else(|| Error::forbidden(format!("only an operator may {to}")))
    }
}

fn holder<T: crate::Entity>(lookup: &Lookup<'_>, key: &Key, id: &str) -> Result<Stored<T>> {
    lookup.live(key).filter(|holder| holder.id() == id).ok_or(Error::Unauthenticated)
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
