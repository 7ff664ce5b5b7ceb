//! The tokens table: users' tokens, domain keys and thing keys.

mod ring;
mod secret;
mod voucher;

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub(crate) use self::voucher::Voucher;
pub use self::{
    ring::{IssuedToken, NewToken, Ring},
    secret::Secret,
};
use crate::{
    Error, Name, Result, Store, Stored, Username,
    access::Caller,
    audit::Log,
    domains::Domain,
    entity::VERSION,
    memberships::Role,
    random_id,
    records::Shelf,
    schema::{EXPIRES, Table},
    store::{Condition, Edit, Item, Key, Write, number, text},
    things::Thing,
    users::User,
};

/// A member's role, or `ingest`: write any thing's readings and read nothing.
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
    pub(crate) fn as_role(self) -> Option<Role> {
        match self {
            Self::Ingest => None,
            Self::Viewer => Some(Role::Viewer),
            Self::Responder => Some(Role::Responder),
            Self::Editor => Some(Role::Editor),
            Self::Admin => Some(Role::Admin),
        }
    }
}

/// Whose token it is. The ids keep it from working for a later holder of the same name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Holder {
    User { username: Username, user_id: String },
    Domain { domain: Name, domain_id: String, role: KeyRole },
    Thing { domain: Name, domain_id: String, thing: Name, thing_id: String },
}

impl Holder {
    pub fn user(user: &Stored<User>) -> Self {
        Self::User { username: user.value.username.clone(), user_id: user.id().to_owned() }
    }

    pub fn domain(domain: &Stored<Domain>, role: KeyRole) -> Self {
        Self::Domain { domain: domain.value.domain.clone(), domain_id: domain.id().to_owned(), role }
    }

    pub fn thing(domain: &Stored<Domain>, thing: &Stored<Thing>) -> Self {
        Self::Thing {
            domain: domain.value.domain.clone(),
            domain_id: domain.id().to_owned(),
            thing: thing.value.thing.clone(),
            thing_id: thing.id().to_owned(),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::User { username, .. } => username,
            Self::Domain { domain: name, .. } | Self::Thing { thing: name, .. } => name,
        }
    }

    pub fn owner(&self) -> String {
        match self {
            Self::User { username, user_id } => owner(&crate::users::key(username), user_id),
            Self::Domain { domain, domain_id, .. } => owner(&crate::domains::key(domain), domain_id),
            Self::Thing { domain, thing, thing_id, .. } => owner(&crate::things::key(domain, thing), thing_id),
        }
    }
}

/// The partition of `owner_index` that holds an entity's tokens.
pub(crate) fn owner(entity: &Key, id: &str) -> String {
    let parts = [entity.table.spec().name, &entity.partition, &entity.sort, id];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("#")
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    id: String,
    owner: String,
    #[serde(flatten)]
    pub holder: Holder,
    name: Option<String>,
    created: Timestamp,
    expires: Option<Timestamp>,
    last_used: Option<Date>,
    pub thing_tag: Option<String>,
    /// Of a session: its user's [`crate::signin::epoch`] when it began.
    pub session: Option<String>,
}

/// A token without its secret.
#[derive(Debug, Serialize, ToSchema)]
pub struct TokenInfo {
    pub id: String,
    pub name: Option<String>,
    /// Of a domain key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<KeyRole>,
    #[schema(value_type = String, format = DateTime)]
    pub created: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires: Option<Timestamp>,
    /// Of a user's token: the UTC day of its last use, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub last_used: Option<Option<Date>>,
    /// Of a domain key: the tag that names the thing in line protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thing_tag: Option<String>,
}

pub(crate) fn key(id: &str) -> Key {
    Key::new(Table::Tokens, id, "")
}

impl Token {
    pub fn new(
        store: &Store,
        secret: &Secret,
        holder: Holder,
        name: Option<String>,
        expires: Option<Timestamp>,
    ) -> Self {
        let whole = |at: Timestamp| series::time::from_second(at.as_second());
        let (id, owner, created) = (secret.id(), holder.owner(), whole(store.now()));
        Self {
            id,
            owner,
            holder,
            name,
            created,
            expires: expires.map(whole),
            last_used: None,
            thing_tag: None,
            session: None,
        }
    }

    /// An `ingest` key that is stored nowhere, and that nobody can present.
    pub fn stand_in(store: &Store, domain: &Stored<Domain>, name: &str) -> Self {
        let holder = Holder::domain(domain, KeyRole::Ingest);
        Self { id: name.to_owned(), ..Self::new(store, &Secret::for_domain(), holder, Some(name.to_owned()), None) }
    }

    /// `None` once it has expired, which TTL notices only days later.
    pub fn decode(item: &Item, now: Timestamp) -> Option<Self> {
        serde_dynamo::from_item(item.clone()).ok().filter(|token: &Self| token.expires.is_none_or(|end| now < end))
    }

    /// Fails its condition if the token is in use.
    pub fn put(&self, store: &Store) -> Result<Write> {
        let mut item: Item = serde_dynamo::to_item(self).map_err(Error::storage)?;
        item.retain(|_, attribute| !attribute.is_null());
        item.extend(self.expires.map(|end| (EXPIRES.to_owned(), number(end.as_second()))));
        let version = text(random_id());
        item.insert(VERSION.into(), version.clone());
        let expired = Condition::AtMost(EXPIRES, number(store.now().as_second()));
        let free = Condition::Any(vec![Condition::Missing("id"), expired, Condition::Equals(VERSION, version)]);
        Ok(Write::put(Table::Tokens, item).when(free))
    }

    pub fn username(&self) -> Option<&Username> {
        if let Holder::User { username, .. } = &self.holder { Some(username) } else { None }
    }

    /// Who it is, in a log.
    pub fn actor(&self) -> String {
        self.username().map_or_else(|| format!("key:{}", self.id), Username::to_string)
    }

    /// The log of a key's own domain, and its thing.
    pub fn log(&self, store: &Store) -> Option<(Log, Option<&Name>)> {
        let (domain, domain_id, thing) = match &self.holder {
            Holder::User { .. } => return None,
            Holder::Domain { domain, domain_id, .. } => (domain, domain_id, None),
            Holder::Thing { domain, domain_id, thing, .. } => (domain, domain_id, Some(thing)),
        };
        let shelf = Shelf { store: store.clone(), domain: domain.clone(), domain_id: domain_id.clone() };
        Some((Log::of_token(shelf, self), thing))
    }

    pub fn info(&self) -> TokenInfo {
        TokenInfo {
            id: self.id.clone(),
            name: self.name.clone(),
            role: if let Holder::Domain { role, .. } = self.holder { Some(role) } else { None },
            created: self.created,
            expires: self.expires,
            last_used: matches!(self.holder, Holder::User { .. }).then_some(self.last_used),
            thing_tag: self.thing_tag.clone(),
        }
    }

    /// One write a day for a user's token, and none for keys. Failing at it fails no request.
    pub async fn note_use(&mut self, store: &Store) {
        let today = Offset::UTC.to_datetime(store.now()).date();
        if matches!(self.holder, Holder::User { .. }) && self.last_used.replace(today) != Some(today) {
            let note = Write::update(key(&self.id), vec![Edit::set("last_used", text(today))]);
            if let Err(error) = store.write(note.when(Condition::Exists("id"))).await {
                tracing::warn!(%error, "could not note a token's use");
            }
        }
    }
}

/// Revokes the token that the caller came with.
pub async fn revoke_own(caller: &Caller) -> Result<()> {
    let (token, mut writes) = (&caller.token, vec![Write::delete(key(&caller.token.id))]);
    if let Some((log, _)) = token.log(&caller.store) {
        writes.push(log.note("key.revoked", token.holder.name(), &json!({"id": token.id}), &Value::Null)?);
    }
    caller.store.commit(writes).await.map(drop)
}
