//! Authenticates a token. Also has the proofs of access that involve no domain.

use serde::Serialize;
use store::{Entity, Error, Key, Name, Result, Store, Stored, Username};
use utoipa::ToSchema;

use super::{
    lookup::AuthLookup,
    token_use::{record_holder_gone, record_use},
};
use crate::{
    audit_log::AuditLog,
    id_records,
    models::{
        Domain, KeyRole, Membership, Scope, Secret, Thing, Token, TokenHolder, TokenInfo, User,
        credentials, membership, token::check_not_revoked,
    },
};

/// The holder of a token: a user, the domain or thing that a key belongs to, or whoever has a share link.
#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "a request has only one principal, and most requests use the largest variant"
)]
pub enum Principal {
    User(Stored<User>),
    DomainKey {
        domain: Stored<Domain>,
        role: KeyRole,
    },
    ThingKey {
        domain: Stored<Domain>,
        thing: Stored<Thing>,
    },
    ShareLink(Stored<Domain>),
}

impl Principal {
    /// The domain that a key or a share link belongs to. `None` for a user.
    pub(super) fn domain(&self) -> Option<&Stored<Domain>> {
        match self {
            Self::User(_) => None,
            Self::DomainKey { domain, .. }
            | Self::ThingKey { domain, .. }
            | Self::ShareLink(domain) => Some(domain),
        }
    }
}

/// Proof of a valid token. [`Self::authenticate`] refuses a share link, which only an `Access` can hold.
#[derive(Clone)]
pub struct Caller {
    pub(crate) store: Store,
    pub(crate) token: Token,
    pub(crate) principal: Principal,
    /// Whether the caller is a key whose issuer is no longer an admin. Set by [`Self::check_issuer`].
    pub(super) is_restricted: bool,
}

/// Who a token belongs to, and what it may do.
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
    /// The scope of a domain key. A user's scopes are in their memberships.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thing: Option<Name>,
    token: TokenInfo,
}

impl Caller {
    pub async fn authenticate(store: &Store, secret: &Secret) -> Result<Self> {
        Self::authenticate_with(store, secret, |_| Ok(())).await
    }

    /// Authenticates the token, and refuses the caller if `authorize` fails.
    async fn authenticate_with(
        store: &Store,
        secret: &Secret,
        authorize: impl Fn(&Self) -> Result<()>,
    ) -> Result<Self> {
        let authorize = &authorize;
        let mut caller = AuthLookup::with_consistent_retry(store, |mut lookup| async move {
            let mut caller = Self::identify(&mut lookup, secret, None, None).await?;
            caller.refuse_share_link()?;
            caller.check_issuer(&mut lookup).await?;
            authorize(&caller).map(|()| caller)
        })
        .await?;
        record_use(&mut caller.token, store).await;
        Ok(caller)
    }

    /// Finds the token and its holder. `domain` and `thing` come from the request's path. They are read in the same
    /// call as the token, because for a key they are nearly always its holder, and then no second call is needed.
    pub(super) async fn identify(
        lookup: &mut AuthLookup<'_>,
        secret: &Secret,
        domain: Option<&Name>,
        thing: Option<&Name>,
    ) -> Result<Self> {
        let key = Token::key(&secret.id());
        let domain_key = domain.map(|domain| Domain::key(domain));
        let thing_key = domain
            .zip(thing)
            .map(|(domain, thing)| Thing::key(domain, thing));
        let keys = [domain_key, thing_key, Some(key.clone())];
        lookup
            .fetch(Vec::from_iter(keys.into_iter().flatten()))
            .await?;
        let token = lookup
            .item(&key)
            .and_then(|item| Token::decode(item, lookup.store.now()));
        let token = token.ok_or(Error::Unauthenticated)?;

        let principal = match &token.holder {
            TokenHolder::User {
                username, user_id, ..
            } => Principal::User(load_user(lookup, &token, username, user_id, domain).await?),
            TokenHolder::Domain {
                domain,
                domain_id,
                role,
            } => {
                let domain = load_domain(lookup, &token, domain, domain_id).await?;
                Principal::DomainKey {
                    domain,
                    role: *role,
                }
            }
            TokenHolder::Share {
                domain, domain_id, ..
            } => Principal::ShareLink(load_domain(lookup, &token, domain, domain_id).await?),
            TokenHolder::Thing {
                domain,
                domain_id,
                thing,
                thing_id,
            } => {
                let thing = Thing::key(domain, thing);
                let domain = Domain::key(domain);
                lookup.fetch([domain.clone(), thing.clone()]).await?;
                Principal::ThingKey {
                    domain: load_token_holder(lookup, &token, &domain, domain_id).await?,
                    thing: load_token_holder(lookup, &token, &thing, thing_id).await?,
                }
            }
        };
        Ok(Self {
            store: lookup.store.clone(),
            token,
            principal,
            is_restricted: false,
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn token(&self) -> &Token {
        &self.token
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    /// Builds this caller's entries for the domain's audit log.
    pub fn audit_log(&self, domain: &Stored<Domain>) -> AuditLog {
        AuditLog::for_token(Domain::records(&self.store, domain), &self.token)
    }

    /// Whether the caller may see the `extra` of users, and of domains in a list.
    pub fn can_see_extra(&self) -> bool {
        self.is_operator()
    }

    pub fn identity(&self) -> Identity {
        let (kind, thing) = match &self.principal {
            Principal::User(_) => ("user", None),
            Principal::DomainKey { .. } => ("domain_key", None),
            Principal::ThingKey { thing, .. } => ("thing_key", Some(thing.value.thing.clone())),
            Principal::ShareLink(_) => ("share_link", None),
        };
        let mut token = TokenInfo {
            restricted: self.is_restricted,
            ..self.token.info()
        };
        token.created_by.take_if(|_| !self.can_see_usernames());
        let domain = self.domain().cloned();
        let username = self.user().map(|user| user.username.clone());
        Identity {
            kind,
            username,
            operator: self.is_operator(),
            domain,
            role: token.role,
            scope: token.scope.clone(),
            thing,
            token,
        }
    }

    /// The domain that a key belongs to. `None` for a user.
    pub fn domain(&self) -> Option<&Name> {
        self.principal.domain().map(|domain| &domain.value.domain)
    }

    /// The tag that names the thing in line protocol that is sent with this key.
    pub fn thing_tag(&self) -> Option<&str> {
        self.token.thing_tag.as_deref()
    }

    /// The user, or the admin who issued the key.
    pub fn responsible_user(&self) -> Option<&Username> {
        self.token
            .username()
            .or(self.token.issuer.as_ref().map(|issuer| &issuer.username))
    }

    /// Finds out whether a key is restricted. A restricted key may still write readings, so writes skip these reads.
    pub(super) async fn check_issuer(&mut self, lookup: &mut AuthLookup<'_>) -> Result<()> {
        if let Some(domain) = self.principal.domain() {
            self.is_restricted = self.token.is_restricted(lookup, domain).await?;
        }
        Ok(())
    }

    pub(crate) fn require_unrestricted(&self) -> Result<()> {
        if !self.is_restricted {
            return Ok(());
        }
        let detail = if self.is_share_link() {
            "this link is paused, because its maker is no longer an admin; ask an admin to take the link over"
        } else {
            "the maker of this key is no longer an admin of the domain; ask an admin to take the key over"
        };
        Err(Error::Forbidden {
            code: "restricted",
            detail: detail.into(),
        })
    }

    pub(super) fn is_share_link(&self) -> bool {
        matches!(self.principal, Principal::ShareLink(_))
    }

    pub(super) fn refuse_share_link(&self) -> Result<()> {
        if self.is_share_link() {
            return Err(Error::forbidden("a share link only shows its dashboard"));
        }
        Ok(())
    }

    fn user(&self) -> Option<&User> {
        match &self.principal {
            Principal::User(user) => Some(&user.value),
            _ => None,
        }
    }

    pub fn is_user(&self, username: &Username) -> bool {
        self.user().is_some_and(|user| user.username == *username)
    }

    /// Only users and admin keys may see usernames. Other keys are for dashboards and scripts.
    pub fn can_see_usernames(&self) -> bool {
        match self.principal {
            Principal::User(_) => true,
            Principal::DomainKey { role, .. } => role == KeyRole::Admin,
            Principal::ThingKey { .. } | Principal::ShareLink(_) => false,
        }
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.user().is_some_and(|user| user.operator)
    }

    /// `action` completes the error message "only an operator may ...".
    pub fn require_operator(&self, action: &str) -> Result<()> {
        if self.is_operator() {
            return Ok(());
        }
        Err(Error::forbidden(format!("only an operator may {action}")))
    }
}

/// Loads the user that a token belongs to. The same call fetches their membership of `domain` into `lookup`.
async fn load_user(
    lookup: &mut AuthLookup<'_>,
    token: &Token,
    username: &Username,
    user_id: &str,
    domain: Option<&Name>,
) -> Result<Stored<User>> {
    let user_key = User::key(username);
    let membership_key = domain.map(|domain| Membership::key(domain, username));
    let keys = Vec::from_iter(membership_key.clone().into_iter().chain([user_key.clone()]));
    lookup.fetch(keys).await?;
    let mut user = load_token_holder(lookup, token, &user_key, user_id).await?;
    if token.session.is_some() && credentials::lacks_credentials(&user) {
        user = lookup.id_record(&user_key).await?.restore_credentials(user);
    }
    check_not_revoked(token, &user)?;
    if let Some(key) = membership_key {
        discard_stale_membership(lookup, key, &user).await?;
    }
    Ok(user)
}

async fn load_domain(
    lookup: &mut AuthLookup<'_>,
    token: &Token,
    domain: &Name,
    id: &str,
) -> Result<Stored<Domain>> {
    let key = Domain::key(domain);
    lookup.fetch([key.clone()]).await?;
    load_token_holder(lookup, token, &key, id).await
}

/// The user, domain or thing that the token was issued for, even if a script has overwritten its item.
async fn load_token_holder<T: Entity>(
    lookup: &mut AuthLookup<'_>,
    token: &Token,
    key: &Key,
    id: &str,
) -> Result<Stored<T>> {
    match lookup.live_entity::<T>(key) {
        Some(holder) if holder.id() == id => return Ok(holder),
        Some(holder) if holder.id().is_empty() && !token.holder_was_gone => {
            let is_own = match lookup.id_record(key).await?.current_id() {
                Some(current) => current == id,
                None => id_records::claim_id(lookup.store, key, id).await?,
            };
            if is_own {
                return Ok(holder);
            }
        }
        // A deletion by another tool leaves no id record, so a later `put_item` would look like an overwrite. Marking
        // the token keeps it invalid.
        _ if lookup.is_consistent() && !token.holder_was_gone => {
            record_holder_gone(token, lookup.store).await
        }
        _ => {}
    }
    Err(Error::Unauthenticated)
}

/// Hides a membership that belongs to a deleted user or domain whose name a script has used again.
async fn discard_stale_membership(
    lookup: &mut AuthLookup<'_>,
    key: Key,
    user: &Stored<User>,
) -> Result<()> {
    let Some(membership) = lookup.live_entity::<Membership>(&key) else {
        return Ok(());
    };
    let Some(domain) = lookup.live_entity::<Domain>(&Domain::key(&membership.value.domain)) else {
        return Ok(());
    };
    let user_id = membership::user_id(&membership).unwrap_or(user.id());
    let domain_id = membership::domain_id(&membership).unwrap_or(domain.id());
    let is_of_user = lookup.has_id(user, user_id).await?;
    let is_of_domain = lookup.has_id(&domain, domain_id).await?;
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
        let authorize = |caller: &Caller| caller.require_operator("do this");
        let caller = Caller::authenticate_with(store, secret, authorize).await?;
        let user = caller.user().ok_or(Error::Unauthenticated)?;
        let username = user.username.clone();
        Ok(Self { caller, username })
    }
}

/// Proof that the caller is this user, or an operator. A refusal does not reveal whether the user exists.
pub struct UserAccess {
    pub(crate) caller: Caller,
    pub(crate) username: Username,
}

impl UserAccess {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn username(&self) -> &Username {
        &self.username
    }

    /// Whether the caller may see the user's `extra`, and remove attributes from it.
    pub fn can_see_extra(&self) -> bool {
        self.caller.is_operator()
    }

    pub async fn check(store: &Store, secret: &Secret, username: Username) -> Result<Self> {
        let authorize = |caller: &Caller| {
            if caller.is_user(&username) {
                Ok(())
            } else {
                caller.require_operator("see or change another user")
            }
        };
        Ok(Self {
            caller: Caller::authenticate_with(store, secret, authorize).await?,
            username,
        })
    }
}
