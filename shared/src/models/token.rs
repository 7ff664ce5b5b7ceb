//! A user's token, the key of a domain or a thing, or a share link. The tokens table is keyed by the hash of the secret.
//!
//! Bookkeeping attributes of the item: `$version`, defined in [`store::entity`], and the TTL `$expires`, defined in
//! [`store::schema`].

use jiff::{Timestamp, civil::Date};
use scope::Scope;
use serde::{Deserialize, Serialize};
use series::{Period, Zone, time::END};
use store::{
    Condition, Error, Item, Key, Name, Result, Store, Stored, Username, Write,
    entity::{VERSION, check_length},
    number, random_id,
    schema::{EXPIRES, Table},
    text,
};
use utoipa::ToSchema;

use super::{Domain, Issuer, Role, Secret, Thing, User, credentials};

/// The role of a domain key: a member's role, or `ingest`, which may write any thing's readings and read nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyRole {
    Ingest,
    Viewer,
    Responder,
    Editor,
    Admin,
}

impl KeyRole {
    pub fn as_role(self) -> Option<Role> {
        match self {
            Self::Ingest => None,
            Self::Viewer => Some(Role::Viewer),
            Self::Responder => Some(Role::Responder),
            Self::Editor => Some(Role::Editor),
            Self::Admin => Some(Role::Admin),
        }
    }
}

/// What a token belongs to. The ids stop it from working for a later holder of the same name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TokenHolder {
    User {
        username: Username,
        user_id: String,
        /// The user's [`credentials::last_reset`] when the token was issued.
        last_reset: Option<String>,
    },
    Domain {
        domain: Name,
        domain_id: String,
        role: KeyRole,
    },
    Thing {
        domain: Name,
        domain_id: String,
        thing: Name,
        thing_id: String,
    },
    Share {
        domain: Name,
        domain_id: String,
        dashboard: Name,
        dashboard_id: String,
    },
}

impl TokenHolder {
    pub fn user(user: &Stored<User>) -> Self {
        Self::User {
            username: user.value.username.clone(),
            user_id: user.id().to_owned(),
            last_reset: credentials::last_reset(user).map(str::to_owned),
        }
    }

    pub fn domain(domain: &Stored<Domain>, role: KeyRole) -> Self {
        Self::Domain {
            domain: domain.value.domain.clone(),
            domain_id: domain.id().to_owned(),
            role,
        }
    }

    pub fn thing(domain: &Stored<Domain>, thing: &Stored<Thing>) -> Self {
        Self::Thing {
            domain: domain.value.domain.clone(),
            domain_id: domain.id().to_owned(),
            thing: thing.value.thing.clone(),
            thing_id: thing.id().to_owned(),
        }
    }

    /// The name of the user, the domain, the thing or the dashboard.
    pub fn name(&self) -> &str {
        match self {
            Self::User { username, .. } => username,
            Self::Domain { domain: name, .. } | Self::Thing { thing: name, .. } => name,
            Self::Share { dashboard, .. } => dashboard,
        }
    }

    /// The partition of `owner_index` that holds this holder's tokens.
    pub fn owner(&self) -> String {
        match self {
            Self::User {
                username, user_id, ..
            } => owner(&User::key(username), user_id),
            Self::Domain {
                domain, domain_id, ..
            }
            | Self::Share {
                domain, domain_id, ..
            } => owner(&Domain::key(domain), domain_id),
            Self::Thing {
                domain,
                thing,
                thing_id,
                ..
            } => owner(&Thing::key(domain, thing), thing_id),
        }
    }
}

/// The partition of `owner_index` that holds an entity's tokens.
pub fn owner(entity: &Key, id: &str) -> String {
    let parts = [
        entity.table.spec().name,
        &entity.partition,
        &entity.sort,
        id,
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("#")
}

/// An item of the tokens table. It does not contain the secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    /// See [`Secret::id`].
    pub id: String,
    /// See [`TokenHolder::owner`].
    pub owner: String,
    #[serde(flatten)]
    pub holder: TokenHolder,
    pub name: Option<String>,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
    pub last_used: Option<Date>,
    /// For a domain key: the tag that names the thing in line protocol.
    pub thing_tag: Option<String>,
    /// For a domain key or a share link: the things and times that it is limited to.
    pub scope: Option<Scope>,
    /// For a session: the user's [`credentials::session_epoch`] when the session began.
    pub session: Option<String>,
    /// For a domain key, a share link, and a thing key that a domain key issued: the admin on whom its rights depend.
    pub issuer: Option<Issuer>,
    /// For a thing key: the id of the domain key that issued it.
    pub parent: Option<String>,
    /// Whether the token was presented while its holder did not exist. It then stays invalid even if a script writes an
    /// item with the holder's name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holder_was_gone: bool,
}

impl Token {
    pub fn key(id: &str) -> Key {
        Key::new(Table::Tokens, id, "")
    }

    pub fn new(
        store: &Store,
        secret: &Secret,
        holder: TokenHolder,
        name: Option<String>,
        expires: Option<Timestamp>,
    ) -> Self {
        let whole_second = |at: Timestamp| series::time::from_second(at.as_second());
        Self {
            id: secret.id(),
            owner: holder.owner(),
            holder,
            name,
            created: whole_second(store.now()),
            expires: expires.map(whole_second),
            last_used: None,
            thing_tag: None,
            scope: None,
            session: None,
            issuer: None,
            parent: None,
            holder_was_gone: false,
        }
    }

    /// An `ingest` key that is not stored, so nobody can present it.
    pub(crate) fn synthetic_ingest_key(store: &Store, domain: &Stored<Domain>, name: &str) -> Self {
        let holder = TokenHolder::domain(domain, KeyRole::Ingest);
        let secret = Secret::for_domain();
        let mut token = Self::new(store, &secret, holder, Some(name.to_owned()), None);
        token.id = name.to_owned();
        token
    }

    /// `None` if the item is not a token, or if the token has expired: DynamoDB's TTL can take days to remove the item.
    pub fn decode(item: &Item, now: Timestamp) -> Option<Self> {
        serde_dynamo::from_item(item.clone())
            .ok()
            .filter(|token: &Self| token.expires.is_none_or(|end| now < end))
    }

    pub fn item(&self) -> Result<Item> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        item.retain(|_, attribute| !attribute.is_null());
        if let Some(expires) = self.expires {
            item.insert(EXPIRES.to_owned(), number(expires.as_second()));
        }
        Ok(item)
    }

    /// The write that stores the token. Its condition fails if an unexpired token has the same secret.
    pub fn put(&self, store: &Store) -> Result<Write> {
        let mut item = self.item()?;
        let version = text(random_id());
        item.insert(VERSION.into(), version.clone());
        let expired = Condition::AtMost(EXPIRES, number(store.now().as_second()));
        let free = Condition::Any(vec![
            Condition::Missing("id"),
            expired,
            Condition::Equals(VERSION, version),
        ]);
        Ok(Write::put(Table::Tokens, item).when(free))
    }

    pub fn username(&self) -> Option<&Username> {
        match &self.holder {
            TokenHolder::User { username, .. } => Some(username),
            _ => None,
        }
    }

    /// The dashboard that a share link opens. `None` for any other token.
    pub fn shared_dashboard(&self) -> Option<&Name> {
        match &self.holder {
            TokenHolder::Share { dashboard, .. } => Some(dashboard),
            _ => None,
        }
    }

    /// When a user's API token expires. `None` for a session, and for a token that never expires.
    pub fn api_token_expiry(&self) -> Option<Timestamp> {
        self.expires.filter(|_| self.session.is_none())
    }

    /// How logs name the caller: the username, or `key:ID`.
    pub fn actor(&self) -> String {
        self.username()
            .map_or_else(|| format!("key:{}", self.id), Username::to_string)
    }

    pub fn info(&self) -> TokenInfo {
        TokenInfo {
            id: self.id.clone(),
            name: self.name.clone(),
            role: match self.holder {
                TokenHolder::Domain { role, .. } => Some(role),
                _ => None,
            },
            created: self.created,
            expires: self.expires,
            last_used: matches!(self.holder, TokenHolder::User { .. }).then_some(self.last_used),
            thing_tag: self.thing_tag.clone(),
            scope: self.scope.clone(),
            created_by: self.issuer.as_ref().map(|issuer| issuer.username.clone()),
            restricted: false,
        }
    }
}

/// A token, a key or a share link, without its secret.
#[derive(Debug, Serialize, ToSchema)]
pub struct TokenInfo {
    pub id: String,
    pub name: Option<String>,
    /// The role of a domain key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<KeyRole>,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires: Option<Timestamp>,
    /// For a user's token: the UTC day of its last use, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub last_used: Option<Option<Date>>,
    /// For a domain key: the tag that names the thing in line protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thing_tag: Option<String>,
    /// For a domain key or a share link: the things and times that it is limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The admin who created the key, directly or through another key, or who took it over. Absent if none is recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by: Option<Username>,
    /// Present if `created_by` is no longer an admin. A key can then only write readings, and a share link is paused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub restricted: bool,
}

/// Checks the name and the lifetime that a caller gives a new token, and returns when the token expires.
pub fn check_new_token(
    name: Option<&str>,
    expires_in: Option<Period>,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    check_length("name", name, 256).map_err(|error| Error::Invalid(vec![error]))?;
    if expires_in.is_some_and(|period| period.count() == 0) {
        let detail = "this must be longer than zero";
        return Err(Error::invalid("expires_in", detail));
    }
    Ok(expires_in.map(|period| period.after(now, &Zone::UTC).min(END)))
}

/// Refuses a session from before the last change of password, and any user's token from before the last reset.
pub(crate) fn check_not_revoked(token: &Token, user: &Stored<User>) -> Result<()> {
    let TokenHolder::User { last_reset, .. } = &token.holder else {
        return Ok(());
    };
    let latest_reset = credentials::last_reset(user);
    let is_reset = latest_reset.is_some() && latest_reset != last_reset.as_deref();
    let epoch = credentials::session_epoch(user);
    let is_old_session = token.session.as_ref().is_some_and(|began| began != epoch);
    if is_reset || is_old_session {
        Err(Error::Unauthenticated)
    } else {
        Ok(())
    }
}
