//! Issuing, listing and revoking the tokens of one user, domain or thing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Zone, time::END};
use shared::{
    access::{Access, Admin, AuthLookup, Caller, Edit, UserAccess},
    audit_log::AuditLog,
    id_records,
    models::{Domain, Issuer, KeyRole, Secret, Thing, Token, TokenHolder, TokenInfo},
    thing_keys::thing_key_origin,
    users,
};
use store::{
    Condition, Error, Name, Page, PageItem, PageRequest, Query, Result, Store, Stored, Write,
    entity::{self, check_length},
    pagination::{ListSource, Paginator},
    schema::Table,
    text,
};
use utoipa::ToSchema;

/// What any new token can be given.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it is for.
    pub name: Option<String>,
    /// By default it never expires. A user's token that is issued with an API token ends no later than that one.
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
pub struct TokenManager {
    store: Store,
    holder: TokenHolder,
    secret: Secret,
    thing_tag: Option<String>,
    /// Of a key's domain.
    log: Option<AuditLog>,
    domain: Option<Stored<Domain>>,
    /// Where the holder's tokens are in `owner_index`.
    owners: Vec<String>,
    /// Records the holder's id along with a new token.
    id_record: Option<Write>,
    issuer: Option<Issuer>,
    parent: Option<String>,
    /// A new token expires by then.
    latest_expiry: Option<Timestamp>,
    /// Whether the caller is told who made a key.
    shows_issuer: bool,
}

impl TokenManager {
    pub fn new(store: &Store, holder: TokenHolder, secret: Secret) -> Self {
        Self {
            store: store.clone(),
            owners: vec![holder.owner()],
            holder,
            secret,
            thing_tag: None,
            log: None,
            domain: None,
            id_record: None,
            issuer: None,
            parent: None,
            latest_expiry: None,
            shows_issuer: true,
        }
    }

    pub async fn for_user(account: &UserAccess) -> Result<Self> {
        let store = account.caller().store();
        let user = users::load_account(account).await?;
        Ok(Self {
            owners: id_records::token_owners(store, &user).await?,
            id_record: id_records::save_write(&user),
            latest_expiry: account.caller().token().api_token_expiry(),
            ..Self::new(store, TokenHolder::user(&user), Secret::for_user())
        })
    }

    /// A key issued from it has `role`. Listing and revoking cover every role.
    pub async fn for_domain(access: &Access<Admin>, role: KeyRole) -> Result<Self> {
        Ok(Self {
            log: Some(access.audit_log()),
            domain: Some(access.stored_domain().clone()),
            owners: id_records::token_owners(access.store(), access.stored_domain()).await?,
            issuer: Issuer::of_caller(access).await?,
            ..Self::new(
                access.store(),
                TokenHolder::domain(access.stored_domain(), role),
                Secret::for_domain(),
            )
        })
    }

    pub async fn for_thing(access: &Access<Edit>, thing: &Name) -> Result<Self> {
        let thing = entity::load(access.store(), &Thing::key(access.domain_name(), thing)).await?;
        let holder = TokenHolder::thing(access.stored_domain(), &thing);
        let (issuer, parent) = thing_key_origin(access.caller());
        Ok(Self {
            log: Some(access.audit_log()),
            domain: Some(access.stored_domain().clone()),
            owners: id_records::token_owners(access.store(), &thing).await?,
            id_record: id_records::save_write(&thing),
            issuer,
            parent,
            shows_issuer: access.caller().can_see_usernames(),
            ..Self::new(access.store(), holder, Secret::for_thing())
        })
    }

    /// Makes the key take a point's thing from this tag of line protocol.
    pub fn with_thing_tag(self, tag: Option<String>) -> Result<Self> {
        if tag
            .as_ref()
            .is_some_and(|tag| !(1..=128).contains(&tag.chars().count()))
        {
            return Err(Error::invalid(
                "thing_tag",
                "this is a tag's key, of 1 to 128 characters",
            ));
        }
        Ok(Self {
            thing_tag: tag,
            ..self
        })
    }

    /// Makes [`Self::issue`] use a token that is already in firmware. Only for operators, since the
    /// answer tells whether any tenant uses that token.
    pub fn with_existing_secret(self, caller: &Caller, token: &str) -> Result<Self> {
        caller.require_operator("adopt a token")?;
        let rule = "a token has 16 to 256 printable ASCII characters, and no space or comma";
        Ok(Self {
            secret: Secret::parse(token).ok_or_else(|| Error::invalid("token", rule))?,
            ..self
        })
    }

    pub async fn issue(self, new: NewToken) -> Result<IssuedToken> {
        check_length("name", new.name.as_deref(), 256)
            .map_err(|flaw| Error::Invalid(vec![flaw]))?;
        if new.expires_in.is_some_and(|period| period.count() == 0) {
            return Err(Error::invalid(
                "expires_in",
                "this must be longer than zero",
            ));
        }
        let asked = new
            .expires_in
            .map(|period| period.after(self.store.now(), &Zone::UTC).min(END));
        let expires = asked.into_iter().chain(self.latest_expiry).min();
        let token = Token {
            thing_tag: self.thing_tag,
            issuer: self.issuer,
            parent: self.parent,
            ..Token::new(&self.store, &self.secret, self.holder, new.name, expires)
        };
        let mut writes = vec![token.put(&self.store)?];
        writes.extend(self.id_record);
        if let Some(log) = &self.log {
            writes.push(log.action_entry(
                "key.created",
                token.holder.name(),
                &Value::Null,
                &json!(token.info()),
            )?);
        }
        if !self.store.commit(writes).await? {
            return Err(Error::Conflict {
                code: "exists",
                detail: "this token is in use already".into(),
            });
        }
        let mut info = token.info();
        info.created_by.take_if(|_| !self.shows_issuer);
        Ok(IssuedToken {
            token: self.secret.reveal().to_owned(),
            info,
        })
    }

    /// Those that have not expired, and no sessions. The index can lag by a moment.
    pub async fn list(&self, request: &PageRequest) -> Result<Page<TokenInfo>> {
        let mut tokens = Vec::new();
        let mut cursors = Vec::new();
        for owner in &self.owners {
            let page = self.page_of(owner, request).await?;
            tokens.extend(page.items);
            cursors.extend(page.next);
        }
        // Each partition is in the order of ids, so the merged page is complete up to the smallest cursor.
        tokens.sort_by(|a, b| a.position.cmp(&b.position));
        cursors.extend(
            tokens
                .get(request.limit)
                .map(|_| tokens[request.limit - 1].position.clone()),
        );
        let next = cursors.into_iter().min();
        tokens.retain(|listed| next.as_ref().is_none_or(|next| listed.position <= *next));

        let mut lookup = AuthLookup::consistent(&self.store);
        let mut items = Vec::new();
        for PageItem {
            position,
            item: token,
        } in tokens
        {
            let restricted = match &self.domain {
                Some(domain) => token.is_restricted(&mut lookup, domain).await?,
                None => false,
            };
            let mut info = TokenInfo {
                restricted,
                ..token.info()
            };
            info.created_by.take_if(|_| !self.shows_issuer);
            items.push(PageItem {
                position,
                item: info,
            });
        }
        Ok(Page {
            items,
            next,
            unreadable: 0,
        })
    }

    async fn page_of(&self, owner: &str, request: &PageRequest) -> Result<Page<Token>> {
        let mut paginator = Paginator::new(
            &self.store,
            ListSource::Query(Query::index(Table::Tokens, owner)),
            request,
        );
        while let Some(found) = paginator.read().await? {
            paginator.extend(found.into_iter().filter_map(|PageItem { position, item }| {
                let token = Token::decode(&item, self.store.now())
                    .filter(|token| token.session.is_none())?;
                Some(PageItem {
                    position,
                    item: token,
                })
            }));
        }
        Ok(paginator.finish())
    }

    pub async fn revoke(&self, id: &Name) -> Result<()> {
        let is_own = self
            .owners
            .iter()
            .map(|owner| Condition::Equals("owner", text(owner)))
            .collect();
        let delete = Write::delete(Token::key(id)).when(Condition::Any(is_own));
        let mut writes = vec![delete];
        if let Some(log) = &self.log {
            writes.push(log.action_entry(
                "key.revoked",
                self.holder.name(),
                &json!({"id": id}),
                &Value::Null,
            )?);
        }
        self.store
            .commit(writes)
            .await?
            .then_some(())
            .ok_or(Error::NotFound("token"))
    }
}
