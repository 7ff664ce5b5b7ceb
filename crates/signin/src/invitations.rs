//! One-time links by which a person joins a domain, as a new user or as the one they are.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Unit};
use shared::{
    access::{Access, Admin, AnonymousAccess, AuthLookup, Caller, Principal, find_key},
    audit_log::AuditLog,
    domains, foreign_roles, id_records,
    memberships::admins,
    models::{
        Domain, Issuer, Membership, Role, Secret, User, membership, token,
        user::check_email_address,
    },
    usernames::UsernameMatches,
    users,
};
use store::{
    Backoff, Error, Name, Page, PageItem, PageRequest, Query, Result, Store, Stored, Username,
    Write,
    entity::{self, check_length},
    pagination::{ListSource, Paginator},
    schema::Table,
};
use utoipa::ToSchema;

use crate::{
    Session, attempts::LoginAttempts, identities::OidcIdentity, one_time_link::OneTimeLink,
    passwords::HashedPassword,
};

const DEFAULT_LIFETIME: Period = Period::new(7, Unit::Day);
const MAX_LIFETIME: Period = Period::new(30, Unit::Day);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    pub role: Role,
    /// Whom it is for. Only admins see this.
    pub name: Option<String>,
    /// By default 7 days, and at most 30.
    #[schema(value_type = Option<String>, example = "7d")]
    pub expires_in: Option<Period>,
}

#[derive(Serialize, Deserialize)]
struct InvitedRole {
    domain: Name,
    role: Role,
    name: Option<String>,
    /// A username, or `key:ID`.
    created_by: String,
    /// The user, or the maker of the key.
    issuer: Option<Issuer>,
}

impl InvitedRole {
    /// Whether whoever issued the invitation could still issue it.
    async fn is_authorised(
        &self,
        lookup: &mut AuthLookup<'_>,
        domain: &Stored<Domain>,
    ) -> Result<bool> {
        let key_id = self.created_by.strip_prefix("key:");
        // A username can start with `key:` too.
        let is_by_user = self.issuer.as_ref().map_or(key_id.is_none(), |issuer| {
            *issuer.username == *self.created_by
        });
        if let Some(key_id) = key_id.filter(|_| !is_by_user) {
            let Some(key) = find_key(lookup, key_id).await? else {
                return Ok(false);
            };
            if key.is_restricted(lookup, domain).await? {
                return Ok(false);
            }
        }
        let by_name = self
            .created_by
            .parse()
            .ok()
            .filter(|_| is_by_user)
            .map(Issuer::from_username);
        match self.issuer.as_ref().or(by_name.as_ref()) {
            Some(issuer) => issuer.is_still_admin(lookup, domain).await,
            None => Ok(true),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Invitation {
    pub id: String,
    pub role: Role,
    pub name: Option<String>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
}

/// What an invitation is to.
#[derive(Serialize, ToSchema)]
#[schema(as = Offer)]
pub struct InvitationPreview {
    pub domain: Name,
    /// The domain's display name.
    pub name: Option<String>,
    pub role: Role,
}

impl From<OneTimeLink<InvitedRole>> for Invitation {
    fn from(
        OneTimeLink {
            id,
            expires,
            payload:
                InvitedRole {
                    role,
                    name,
                    created_by,
                    ..
                },
            ..
        }: OneTimeLink<InvitedRole>,
    ) -> Self {
        Self {
            id,
            role,
            name,
            created_by,
            expires,
        }
    }
}

fn owner(domain: &Stored<Domain>) -> String {
    token::owner(&domain.key(), domain.id())
}

pub async fn create(access: &Access<Admin>, new: NewInvitation) -> Result<(Invitation, Secret)> {
    check_length("name", new.name.as_deref(), 256).map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let life = new.expires_in.unwrap_or(DEFAULT_LIFETIME).seconds();
    if !(1..=MAX_LIFETIME.seconds()).contains(&life) {
        return Err(Error::invalid(
            "expires_in",
            format!("this is from 1s to {MAX_LIFETIME}"),
        ));
    }
    let seat = InvitedRole {
        domain: access.domain_name().clone(),
        role: new.role,
        name: new.name,
        created_by: access.caller().token().actor(),
        issuer: Issuer::of_caller(access).await?,
    };
    let (one_time_link, secret) = OneTimeLink::new(
        access.store(),
        owner(access.stored_domain()),
        seat,
        SignedDuration::from_secs(life),
    );
    let put = one_time_link.put()?;
    let invitation = Invitation::from(one_time_link);
    let entry = access.audit_log().action_entry(
        "invitation.created",
        &invitation.id,
        &Value::Null,
        &json!({"role": new.role, "name": invitation.name}),
    )?;
    access
        .store()
        .commit(vec![put, entry])
        .await
        .map(|_| (invitation, secret))
}

/// Those that can still be used. The index can lag by a moment.
pub async fn list(access: &Access<Admin>, request: &PageRequest) -> Result<Page<Invitation>> {
    let mut paginator = Paginator::new(
        access.store(),
        ListSource::Query(Query::index(Table::Tokens, &owner(access.stored_domain()))),
        request,
    );
    let mut lookup = AuthLookup::consistent(access.store());
    while let Some(found) = paginator.read().await? {
        for PageItem { position, item } in found {
            if let Some(one_time_link) = OneTimeLink::<InvitedRole>::decode(&item, access.now())
                && one_time_link
                    .payload
                    .is_authorised(&mut lookup, access.stored_domain())
                    .await?
            {
                paginator.extend([PageItem {
                    position,
                    item: one_time_link.into(),
                }]);
            }
        }
    }
    Ok(paginator.finish())
}

pub async fn revoke(access: &Access<Admin>, id: &Name) -> Result<()> {
    let one_time_link = OneTimeLink::<InvitedRole>::by_id(access.store(), id)
        .await?
        .filter(|one_time_link| one_time_link.belongs_to(&owner(access.stored_domain())));
    let spend = one_time_link
        .ok_or(Error::NotFound("invitation"))?
        .consume();
    let entry =
        access
            .audit_log()
            .action_entry("invitation.revoked", id, &Value::Null, &Value::Null)?;
    access
        .store()
        .commit(vec![spend, entry])
        .await?
        .then_some(())
        .ok_or(Error::NotFound("invitation"))
}

/// An invitation that stands.
struct ValidInvitation {
    link: OneTimeLink<InvitedRole>,
    domain: Stored<Domain>,
}

impl ValidInvitation {
    async fn find(store: &Store, link: &str) -> Result<Self> {
        let gone =
            || Error::NotFound("invitation; it is used, revoked or expired, so ask for a new one");
        let one_time_link = OneTimeLink::<InvitedRole>::find(store, link)
            .await?
            .ok_or_else(gone)?;
        let domain = domains::find_live(store, &one_time_link.payload.domain)
            .await?
            .filter(|domain| one_time_link.belongs_to(&owner(domain)));
        let domain = domain.ok_or_else(gone)?;
        if !one_time_link
            .payload
            .is_authorised(&mut AuthLookup::consistent(store), &domain)
            .await?
        {
            return Err(Error::NotFound(
                "invitation; its issuer is no longer an admin, so ask for a new one",
            ));
        }
        Ok(Self {
            domain,
            link: one_time_link,
        })
    }

    fn preview(&self) -> InvitationPreview {
        InvitationPreview {
            domain: self.domain.value.domain.clone(),
            name: self.domain.value.name.clone(),
            role: self.link.payload.role,
        }
    }

    /// The writes that spend it on the user.
    async fn accept_writes(&self, store: &Store, user: &Stored<User>) -> Result<Vec<Write>> {
        let username = &user.value.username;
        let InvitedRole { domain, role, .. } = &self.link.payload;
        let item = entity::find::<Membership>(store, &Membership::key(domain, username)).await?;
        let item = foreign_roles::map_foreign_role(store, item).await?;
        let held = item
            .as_ref()
            .filter(|item| membership::grants_access(item, &self.domain, Some(user)))
            .map(|member| member.value.role);
        if let Some(held) = held.filter(|held| held >= role) {
            let detail = format!(
                "`{username}` is `{held}` in that domain already; the invitation stays good for someone else"
            );
            return Err(Error::Conflict {
                code: "exists",
                detail,
            });
        }
        let before = json!({"role": held});
        let after = json!({"role": role, "invitation": self.link.id});
        let entry = AuditLog::for_actor(username, store, &self.domain).action_entry(
            "invitation.accepted",
            username,
            &before,
            &after,
        )?;
        Ok(vec![
            self.link.consume(),
            Membership::new_stored(&self.domain, user, *role)?.conditional_put(item.as_ref()),
            entry,
        ])
    }
}

pub async fn preview(anonymous: &AnonymousAccess, link: &str) -> Result<InvitationPreview> {
    Ok(ValidInvitation::find(anonymous.store(), link)
        .await?
        .preview())
}

/// As the user who is signed in. It raises a member's role, and never lowers it.
pub async fn accept(caller: &Caller, link: &str) -> Result<(InvitationPreview, Username)> {
    let Principal::User(user) = caller.principal() else {
        return Err(Error::forbidden(
            "a key cannot join a domain; sign in as a user",
        ));
    };
    let store = caller.store();
    let mut backoff = Backoff::default();
    loop {
        let open = ValidInvitation::find(store, link).await?;
        let user = entity::find::<User>(store, &user.key())
            .await?
            .filter(|now| now.is_live() && now.id() == user.id())
            .ok_or(Error::Unauthenticated)?;
        let mut writes = open.accept_writes(store, &user).await?;
        writes.extend(
            (open.preview().role == Role::Admin)
                .then(|| admins::record_admin_grant(store, &user, &open.domain.value.domain)),
        );
        if store.commit(writes).await? {
            return Ok((open.preview(), user.value.username));
        }
        backoff.wait().await?;
    }
}

/// How a new user will sign in.
pub enum Credential<'a> {
    Password(&'a str),
    Oidc(&'a OidcIdentity),
}

/// As a new user, who is then signed in.
pub async fn join(
    anonymous: &AnonymousAccess,
    link: &str,
    profile: User,
    credential: Credential<'_>,
) -> Result<(InvitationPreview, Session)> {
    let store = anonymous.store();
    let mut backoff = Backoff::default();
    let mut open = ValidInvitation::find(store, link).await?;
    check_email_address(profile.email.as_deref())?;
    let mut user = admins::with_admin_grant(
        store,
        users::new_stored(
            store,
            User {
                operator: false,
                ..profile
            },
        )?,
        &open.domain.value.domain,
    );
    if let Credential::Password(password) = credential {
        user = HashedPassword::new(password).await?.apply_to(&user);
    }
    // A name that is taken has to be refused, so trying names is slowed down as guessing passwords is.
    let guesses = LoginAttempts::for_subject(&format!("invitation#{}", open.link.id));
    guesses.record_attempt(store).await?;
    loop {
        // A membership that another tool wrote goes by name, and must not fall to whoever picks that name.
        let seats = store
            .query_all(Query::index(Table::Memberships, &user.value.username))
            .await?;
        let matches = UsernameMatches::find(store, &user.value.username).await?;
        if !seats.is_empty() || matches.conflict().is_some() {
            return Err(Error::Conflict {
                code: "exists",
                detail: "this username cannot be had; choose another, or sign in first".into(),
            });
        }
        let (session, begin) = Session::prepare(store, &user)?;
        let mut writes = open.accept_writes(store, &user).await?;
        writes.extend([
            user.conditional_put(None),
            matches.reserve_name(),
            begin,
            guesses.reset_write(),
        ]);
        writes.extend(id_records::save_write(&user));
        if let Credential::Oidc(person) = credential {
            writes.push(person.link_write(&user)?);
        }
        if store.commit(writes).await? {
            return Ok((
                open.preview(),
                Session {
                    is_new: true,
                    ..session
                },
            ));
        }
        if let Credential::Oidc(person) = credential
            && person.linked_user(store).await?.is_some()
        {
            let detail =
                "this identity has just become a user's; sign in, and open the invitation again"
                    .into();
            return Err(Error::Conflict {
                code: "exists",
                detail,
            });
        }
        backoff.wait().await?;
        open = ValidInvitation::find(store, link).await?;
    }
}
