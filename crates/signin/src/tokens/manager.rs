//! Issuing, listing and revoking the tokens of one user, domain or thing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Zone};
use shared::{
    access::{Access, Admin, AuthLookup, Caller, Edit, UserAccess},
    audit_log::AuditLog,
    id_records,
    models::{
        Domain, Issuer, KeyRole, NewScope, Scope, Secret, Thing, Token, TokenHolder, TokenInfo,
        token::check_new_token,
    },
    thing_keys::thing_key_origin,
    users,
};
use store::{
    Condition, Error, Name, Page, PageItem, PageRequest, Query, Result, Store, Stored, Write,
    entity,
    pagination::{ListSource, Paginator},
    schema::Table,
    text,
};
use utoipa::ToSchema;

/// The settings of a new API token or key.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// A note on what the token is for.
    pub name: Option<String>,
    /// How long the token works. By default it never expires. If the request is made with an API
    /// token, a new user token expires no later than that API token.
    #[schema(value_type = Option<String>, example = "90d")]
    pub expires_in: Option<Period>,
}

/// A new API token or key, with its secret.
#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    /// The secret. It is shown only in this reply, because only its hash is stored.
    pub token: String,
    #[serde(flatten)]
    pub info: TokenInfo,
}

/// Manages the tokens of one holder: a user, a domain or a thing.
///
/// The `for_*` constructors take a proof of access, so the other methods need no further check.
pub struct TokenManager {
    store: Store,
    holder: TokenHolder,
    /// The secret of the token that [`Self::issue`] will create.
    secret: Secret,
    thing_tag: Option<String>,
    scope: Option<Scope>,
    /// The audit log of the keys' domain. `None` for a user's tokens.
    log: Option<AuditLog>,
    domain: Option<Stored<Domain>>,
    /// The partitions of `owner_index` that hold the holder's tokens.
    owners: Vec<String>,
    /// A write that records the holder's id. It is committed together with a new token.
    id_record: Option<Write>,
    /// The user whom a new key's rights depend on.
    issuer: Option<Issuer>,
    /// For a new thing key: the id of the domain key that issues it.
    parent: Option<String>,
    /// A new token expires no later than this time.
    latest_expiry: Option<Timestamp>,
    /// Whether the caller may see who created a key.
    shows_issuer: bool,
}

impl TokenManager {
    /// Makes no access check. This is for the installer, which acts without a caller.
    pub fn new(store: &Store, holder: TokenHolder, secret: Secret) -> Self {
        Self {
            store: store.clone(),
            owners: vec![holder.owner()],
            holder,
            secret,
            thing_tag: None,
            scope: None,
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

    /// `role` is the role of a new key. Listing and revoking cover the keys of every role.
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

    /// Sets the line protocol tag that names the thing in writes with the new key.
    pub fn with_thing_tag(self, tag: Option<String>) -> Result<Self> {
        if tag
            .as_ref()
            .is_some_and(|tag| !(1..=128).contains(&tag.chars().count()))
        {
            return Err(Error::invalid(
                "thing_tag",
                "this must be a tag's key, of 1 to 128 characters",
            ));
        }
        Ok(Self {
            thing_tag: tag,
            ..self
        })
    }

    /// Limits a new domain key to some things and times.
    pub fn with_scope(self, scope: Option<NewScope>, zone: &Zone) -> Result<Self> {
        let scope = scope.map(|scope| scope.resolve(zone)).transpose()?;
        if let TokenHolder::Domain { role, .. } = &self.holder
            && let Some(role) = role.as_role()
        {
            role.check_scope(scope.as_ref())?;
        }
        Ok(Self { scope, ..self })
    }

    /// Makes [`Self::issue`] use an existing token, such as one built into a device's firmware.
    ///
    /// Only operators may do this, because the result reveals whether any tenant uses that token.
    pub fn with_existing_secret(self, caller: &Caller, token: &str) -> Result<Self> {
        caller.require_operator("adopt a token")?;
        let rule = "a token has 16 to 256 printable ASCII characters, and no space or comma";
        Ok(Self {
            secret: Secret::parse(token).ok_or_else(|| Error::invalid("token", rule))?,
            ..self
        })
    }

    /// Stores the new token, and for a key also an audit entry.
    pub async fn issue(self, new: NewToken) -> Result<IssuedToken> {
        let requested_expiry =
            check_new_token(new.name.as_deref(), new.expires_in, self.store.now())?;
        let expires = requested_expiry.into_iter().chain(self.latest_expiry).min();
        let token = Token {
            thing_tag: self.thing_tag,
            scope: self.scope,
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
        if !self.shows_issuer {
            info.created_by = None;
        }
        Ok(IssuedToken {
            token: self.secret.reveal().to_owned(),
            info,
        })
    }

    /// Lists the unexpired tokens, without sessions and share links. This reads an index, which can
    /// lag by a moment.
    pub async fn list(&self, request: &PageRequest) -> Result<Page<TokenInfo>> {
        let page = self.merged_page(request).await?;
        let mut lookup = AuthLookup::consistent(&self.store);
        let mut items = Vec::new();
        for PageItem { position, item } in page.items {
            let mut info = item.info();
            info.restricted = match &self.domain {
                Some(domain) => item.is_restricted(&mut lookup, domain).await?,
                None => false,
            };
            if !self.shows_issuer {
                info.created_by = None;
            }
            items.push(PageItem {
                position,
                item: info,
            });
        }
        Ok(Page {
            items,
            next: page.next,
            unreadable: 0,
        })
    }

    /// Reads one page from each of the holder's partitions, and merges the pages into one.
    async fn merged_page(&self, request: &PageRequest) -> Result<Page<Token>> {
        let mut items = Vec::new();
        let mut cursors = Vec::new();
        for owner in &self.owners {
            let page = self.page_for_owner(owner, request).await?;
            items.extend(page.items);
            cursors.extend(page.next);
        }
        items.sort_by(|a, b| a.position.cmp(&b.position));
        if items.len() > request.limit {
            cursors.push(items[request.limit - 1].position.clone());
        }
        // Each partition is ordered by id, so the merged page is complete up to the smallest
        // cursor.
        let next = cursors.into_iter().min();
        if let Some(next) = &next {
            items.retain(|item| item.position <= *next);
        }
        Ok(Page {
            items,
            next,
            unreadable: 0,
        })
    }

    async fn page_for_owner(&self, owner: &str, request: &PageRequest) -> Result<Page<Token>> {
        let query = Query::index(Table::Tokens, owner);
        let mut paginator = Paginator::new(&self.store, ListSource::Query(query), request);
        while let Some(found) = paginator.read().await? {
            paginator.extend(found.into_iter().filter_map(|PageItem { position, item }| {
                let token = Token::decode(&item, self.store.now()).filter(|token| {
                    token.session.is_none() && token.shared_dashboard().is_none()
                })?;
                Some(PageItem {
                    position,
                    item: token,
                })
            }));
        }
        Ok(paginator.finish())
    }

    /// Deletes the token. A token of another holder is reported as not found.
    pub async fn revoke(&self, id: &Name) -> Result<()> {
        let owner_conditions = self
            .owners
            .iter()
            .map(|owner| Condition::Equals("owner", text(owner)))
            .collect();
        let delete = Write::delete(Token::key(id)).when(Condition::Any(owner_conditions));
        let mut writes = vec![delete];
        if let Some(log) = &self.log {
            writes.push(log.action_entry(
                "key.revoked",
                self.holder.name(),
                &json!({"id": id}),
                &Value::Null,
            )?);
        }
        if !self.store.commit(writes).await? {
            return Err(Error::NotFound("token"));
        }
        Ok(())
    }
}
