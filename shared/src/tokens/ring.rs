//! Issuing, listing and revoking the tokens of one user, domain or thing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Zone, time::END};
use utoipa::ToSchema;

use super::{Holder, KeyRole, Secret, Token, TokenInfo, key};
use crate::{
    Error, Listed, Name, Page, PageRequest, Result, Store,
    access::{Access, Account, Admin, Caller, Edit},
    audit::Log,
    entity::{self, check_length},
    list::{Lister, Source},
    schema::Table,
    store::{Condition, Query, Write, text},
    things, users,
};

/// What any new token can be given.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it is for.
    pub name: Option<String>,
    /// By default it never expires.
    #[schema(value_type = Option<String>, example = "90d")]
    pub expires_in: Option<Period>,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    /// Shown only here: just its hash is stored.
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

/// Proof that the caller may manage one holder's tokens.
pub struct Ring {
    store: Store,
    holder: Holder,
    secret: Secret,
    thing_tag: Option<String>,
    /// Of a key's domain.
    log: Option<Log>,
}

impl Ring {
    pub(crate) fn new(store: &Store, holder: Holder, secret: Secret) -> Self {
        Self { store: store.clone(), holder, secret, thing_tag: None, log: None }
    }

    pub async fn of_user(account: &Account) -> Result<Self> {
        Ok(Self::new(&account.caller.store, Holder::user(&users::get(account).await?), Secret::for_user()))
    }

    /// A key issued from it has `role`. Listing and revoking cover every role.
    pub fn of_domain(access: &Access<Admin>, role: KeyRole) -> Self {
        Self {
            log: Some(access.log()),
            ..Self::new(access.store(), Holder::domain(&access.domain, role), Secret::for_domain())
        }
    }

    pub async fn of_thing(access: &Access<Edit>, thing: &Name) -> Result<Self> {
        let thing = entity::load(access.store(), &things::key(access.name(), thing)).await?;
        Ok(Self {
            log: Some(access.log()),
            ..Self::new(access.store(), Holder::thing(&access.domain, &thing), Secret::for_thing())
        })
    }

    /// Makes the key take a point's thing from this tag of line protocol.
    pub fn with_thing_tag(self, tag: Option<String>) -> Result<Self> {
        if tag.as_ref().is_some_and(|tag| !(1..=128).contains(&tag.chars().count())) {
            return Err(Error::invalid("thing_tag", "this is a tag's key, of 1 to 128 characters"));
        }
        Ok(Self { thing_tag: tag, ..self })
    }

    /// Makes [`Self::issue`] use a token that is already in firmware. Only for operators, since the
    /// answer tells whether any tenant uses that token.
    pub fn adopting(self, caller: &Caller, token: &str) -> Result<Self> {
        caller.need_operator("adopt a token")?;
        let rule = "a token has 16 to 256 printable ASCII characters, and no space or comma";
        Ok(Self { secret: Secret::parse(token).ok_or_else(|| Error::invalid("token", rule))?, ..self })
    }

    pub async fn issue(self, new: NewToken) -> Result<IssuedToken> {
        check_length("name", new.name.as_deref(), 256).map_err(|flaw| Error::Invalid(vec![flaw]))?;
        if new.expires_in.is_some_and(|period| period.count() == 0) {
            return Err(Error::invalid("expires_in", "this must be longer than zero"));
        }
        let expires = new.expires_in.map(|period| period.after(self.store.now(), &Zone::UTC).min(END));
        let token = Token {
            thing_tag: self.thing_tag,
            ..Token::new(&self.store, &self.secret, self.holder, new.name, expires)
        };
        let mut writes = vec![token.put(&self.store)?];
        if let Some(log) = &self.log {
            writes.push(log.note("key.created", token.holder.name(), &Value::Null, &json!(token.info()))?);
        }
        if !self.store.commit(writes).await? {
            return Err(Error::Conflict { code: "exists", detail: "this token is in use already".into() });
        }
        Ok(IssuedToken { token: self.secret.reveal().to_owned(), info: token.info() })
    }

    /// Those that have not expired, and no sessions. The index can lag by a moment.
    pub async fn list(&self, request: &PageRequest) -> Result<Page<TokenInfo>> {
        let source = Source::Query(Query::index(Table::Tokens, &self.holder.owner()));
        let mut lister = Lister::new(&self.store, source, request);
        while let Some(found) = lister.read().await? {
            lister.keep(found.into_iter().filter_map(|Listed { position, item }| {
                Token::decode(&item, self.store.now())
                    .filter(|token| token.session.is_none())
                    .map(|token| Listed { position, item: token.info() })
            }));
        }
        Ok(lister.finish())
    }

    pub async fn revoke(&self, id: &Name) -> Result<()> {
        let delete = Write::delete(key(id)).when(Condition::Equals("owner", text(self.holder.owner())));
        let mut writes = vec![delete];
        if let Some(log) = &self.log {
            writes.push(log.note("key.revoked", self.holder.name(), &json!({"id": id}), &Value::Null)?);
        }
        self.store.commit(writes).await?.then_some(()).ok_or(Error::NotFound("token"))
    }
}
