//! Previews an invitation, and accepts it as an existing user or as a new user.

use serde::Serialize;
use serde_json::json;
use shared::{
    access::{AnonymousAccess, AuthLookup, Caller, Principal},
    audit_log::AuditLog,
    domains, foreign_roles, id_records,
    memberships::admins,
    models::{
        Brand, Domain, Membership, Role, Scope, User, membership, membership_scope,
        user::check_email_address,
    },
    users,
};
use store::{
    Attempt, Error, Name, Query, Result, Store, Stored, Username, Write, entity, retry_on_conflict,
    schema::Table,
};
use usernames::UsernameMatches;
use utoipa::ToSchema;

use super::invited_role::{InvitedRole, link_owner};
use crate::{
    Session, attempts::LoginAttempts, grant::Grant, identities::OidcIdentity,
    one_time_link::OneTimeLink, passwords::HashedPassword,
};

/// The domain, the role and the scope that an invitation offers.
#[derive(Serialize, ToSchema)]
#[schema(as = Offer)]
pub struct InvitationPreview {
    pub domain: Name,
    /// The domain's display name.
    pub name: Option<String>,
    /// The domain's own brand, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brand: Option<Brand>,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

/// How a new user will sign in.
#[derive(Clone, Copy)]
pub enum Credential<'a> {
    Password(&'a str),
    Oidc(&'a OidcIdentity),
}

/// Shows what the invitation offers, without using the invitation.
pub async fn preview(anonymous: &AnonymousAccess, link: &str) -> Result<InvitationPreview> {
    let invitation = ValidInvitation::find(anonymous.store(), link).await?;
    Ok(invitation.preview())
}

/// Accepts the invitation as the user who is signed in. A member gets exactly the invitation's rights
/// besides their own, and the result is what they then have.
pub async fn accept(caller: &Caller, link: &str) -> Result<(InvitationPreview, Username)> {
    let Principal::User(user) = caller.principal() else {
        return Err(Error::forbidden(
            "a key cannot join a domain; sign in as a user",
        ));
    };
    retry_on_conflict(|| try_accept(caller.store(), user, link)).await
}

async fn try_accept(
    store: &Store,
    signed_in: &Stored<User>,
    link: &str,
) -> Result<Attempt<(InvitationPreview, Username)>> {
    let invitation = ValidInvitation::find(store, link).await?;
    // The caller's copy of the user may come from the cache, so read the user again.
    let user = entity::find::<User>(store, &signed_in.key())
        .await?
        .filter(|current| current.is_live() && current.id() == signed_in.id())
        .ok_or(Error::Unauthenticated)?;
    let (mut writes, granted) = invitation.accept_writes(store, &user).await?;
    let offer = InvitationPreview {
        scope: granted.scope,
        ..invitation.preview()
    };
    if offer.role == Role::Admin {
        writes.push(admins::record_admin_grant(store, &user, &offer.domain));
    }
    let is_committed = store.commit(writes).await?;
    Ok(Attempt::done_if(is_committed, (offer, user.value.username)))
}

/// Accepts the invitation as a new user: creates the user, the membership and a session.
pub async fn join(
    anonymous: &AnonymousAccess,
    link: &str,
    profile: User,
    credential: Credential<'_>,
) -> Result<(InvitationPreview, Session)> {
    let store = anonymous.store();
    let invitation = ValidInvitation::find(store, link).await?;
    let user = new_user(store, profile, credential, &invitation.domain.value.domain).await?;
    // Refusing a taken username reveals that the user exists. So attempts with one invitation are
    // rate-limited like password guesses.
    let attempts = LoginAttempts::for_subject(&format!("invitation#{}", invitation.link.id));
    attempts.record_attempt(store).await?;

    // The first try uses the invitation that was just read. A retry reads the invitation again.
    let mut already_read = Some(invitation);
    retry_on_conflict(|| {
        let already_read = already_read.take();
        async {
            let invitation = match already_read {
                Some(invitation) => invitation,
                None => ValidInvitation::find(store, link).await?,
            };
            try_join(store, &invitation, &user, credential, &attempts).await
        }
    })
    .await
}

/// Builds the new user's item. Nothing is stored yet.
async fn new_user(
    store: &Store,
    profile: User,
    credential: Credential<'_>,
    domain: &Name,
) -> Result<Stored<User>> {
    check_email_address(profile.email.as_deref())?;
    let profile = User {
        operator: false,
        ..profile
    };
    let user = admins::with_admin_grant(store, users::new_stored(store, profile)?, domain);
    match credential {
        Credential::Password(password) => Ok(HashedPassword::new(password).await?.apply_to(&user)),
        Credential::Oidc(_) => Ok(user),
    }
}

async fn try_join(
    store: &Store,
    invitation: &ValidInvitation,
    user: &Stored<User>,
    credential: Credential<'_>,
    attempts: &LoginAttempts,
) -> Result<Attempt<(InvitationPreview, Session)>> {
    let reserve_username = reserve_username_write(store, &user.value.username).await?;
    let (mut session, session_write) = Session::prepare(store, user)?;
    session.is_new = true;

    let (mut writes, _) = invitation.accept_writes(store, user).await?;
    writes.extend([
        user.conditional_put(None),
        reserve_username,
        session_write,
        attempts.reset_write(),
    ]);
    writes.extend(id_records::save_write(user));
    if let Credential::Oidc(identity) = credential {
        writes.push(identity.link_write(user)?);
    }
    if store.commit(writes).await? {
        return Ok(Attempt::Done((invitation.preview(), session)));
    }

    // If a concurrent request has linked the identity, a retry cannot succeed.
    if let Credential::Oidc(identity) = credential
        && identity.linked_user(store).await?.is_some()
    {
        return Err(conflict(
            "this identity has just been connected to a user; sign in, and open the invitation again",
        ));
    }
    Ok(Attempt::Conflict)
}

/// The write that reserves the username. Fails if the username is not free.
async fn reserve_username_write(store: &Store, username: &Username) -> Result<Write> {
    // A membership that another tool wrote names its user only by username. Someone who picks that
    // username must not inherit the membership.
    let memberships = store
        .query_all(Query::index(Table::Memberships, username))
        .await?;
    let matches = UsernameMatches::find(store, username).await?;
    if !memberships.is_empty() || matches.conflict().is_some() {
        return Err(conflict(
            "this username cannot be had; choose another, or sign in first",
        ));
    }
    Ok(matches.reserve_name())
}

fn conflict(detail: impl Into<String>) -> Error {
    Error::Conflict {
        code: "exists",
        detail: detail.into(),
    }
}

/// An invitation that can be used: it has not expired, its domain exists, and its issuer still has
/// the right to invite.
struct ValidInvitation {
    link: OneTimeLink<InvitedRole>,
    domain: Stored<Domain>,
}

impl ValidInvitation {
    async fn find(store: &Store, link: &str) -> Result<Self> {
        let not_found =
            || Error::NotFound("invitation; it is used, revoked or expired, so ask for a new one");
        let link = OneTimeLink::<InvitedRole>::find(store, link)
            .await?
            .ok_or_else(not_found)?;
        let domain = domains::find_live(store, &link.payload.domain)
            .await?
            .filter(|domain| link.belongs_to(&link_owner(domain)))
            .ok_or_else(not_found)?;
        let mut lookup = AuthLookup::consistent(store);
        if !link.payload.is_authorised(&mut lookup, &domain).await? {
            return Err(Error::NotFound(
                "invitation; its issuer is no longer an admin, so ask for a new one",
            ));
        }
        Ok(Self { link, domain })
    }

    fn preview(&self) -> InvitationPreview {
        InvitationPreview {
            domain: self.domain.value.domain.clone(),
            name: self.domain.value.name.clone(),
            brand: self.domain.value.brand.clone(),
            role: self.link.payload.role,
            scope: self.link.payload.scope.clone(),
        }
    }

    /// The writes that use the invitation up and store the user's membership, and what that
    /// membership gives.
    async fn accept_writes(
        &self,
        store: &Store,
        user: &Stored<User>,
    ) -> Result<(Vec<Write>, Grant)> {
        let username = &user.value.username;
        let InvitedRole {
            domain,
            role,
            scope,
            ..
        } = &self.link.payload;
        let offered = Grant {
            role: *role,
            scope: scope.clone(),
        };
        let existing =
            entity::find::<Membership>(store, &Membership::key(domain, username)).await?;
        let existing = foreign_roles::map_foreign_role(store, existing).await?;
        let current = existing
            .as_ref()
            .filter(|member| membership::grants_access(member, &self.domain, Some(user)))
            .map(|member| Grant {
                role: member.value.role,
                scope: member.value.scope.clone(),
            });
        let granted = match &current {
            Some(current) => combine(username, current, &offered)?,
            None => offered,
        };

        let mut after = json!(granted);
        after["invitation"] = json!(self.link.id);
        let log = AuditLog::for_actor(username, store, &self.domain);
        let audit_entry =
            log.action_entry("invitation.accepted", username, &json!(current), &after)?;
        let membership = Membership::new_stored(&self.domain, user, granted.role)?;
        let membership = membership_scope::with_scope(membership, granted.scope.clone())?;
        let writes = vec![
            self.link.consume(),
            membership.conditional_put(existing.as_ref()),
            audit_entry,
        ];
        Ok((writes, granted))
    }
}

/// What a member has after accepting an invitation. Fails if the invitation adds nothing, or if one
/// membership cannot hold exactly the rights of both.
fn combine(username: &Username, current: &Grant, offered: &Grant) -> Result<Grant> {
    if current.includes(offered) {
        return Err(conflict(format!(
            "`{username}` is `{}` in that domain already; the invitation stays good for someone else",
            current.role
        )));
    }
    current.union(offered).ok_or_else(|| Error::Conflict {
        code: "scope_conflict",
        detail: format!(
            "`{username}` is `{}` in that domain already, for other things or times than the \
             invitation's, and a member has one role and one scope; ask an admin to change the \
             membership. The invitation stays good",
            current.role
        ),
    })
}
