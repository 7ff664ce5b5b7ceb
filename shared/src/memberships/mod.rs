//! The memberships table: who has which role in which domain.

pub mod admins;
mod former_admin;
mod index;
mod lookup;
mod removal;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use store::{
    Backoff, Entity, Error, Page, PageItem, PageRequest, Query, ReadConsistency, Result, Store,
    Stored, Username, entity,
    pagination::{ListSource, Paginator},
    schema::Table,
};

use self::{lookup::MemberLookup, removal::remove_member};
use crate::{
    access::{Access, Admin, Principal, UserAccess, View},
    foreign_roles,
    models::{Domain, Membership, Role, User, issuer::mark_demoted, membership},
};

pub use self::{former_admin::FormerAdmin, index::list_by_username};
pub(crate) use self::{index::page_for_user, removal::remove_from_administered_domains};

/// Keys are given to dashboards and scripts, which have no need of people's names.
async fn require_user_or_admin(access: &Access<View>) -> Result<()> {
    if matches!(access.caller.principal, Principal::User(_)) {
        Ok(())
    } else {
        access.require_role(Role::Admin).await
    }
}

pub async fn get(access: &Access<View>, username: &Username) -> Result<Stored<Membership>> {
    require_user_or_admin(access).await?;
    MemberLookup::read(access.store(), &access.domain, username)
        .await?
        .member
        .ok_or(Error::NotFound(Membership::KIND))
}

/// The mail addresses of those of the users who are members now, and have one.
pub async fn email_addresses(
    store: &Store,
    domain: &Stored<Domain>,
    usernames: &BTreeSet<Username>,
) -> Result<BTreeMap<Username, String>> {
    let seats = try_join_all(
        usernames
            .iter()
            .map(|username| MemberLookup::read(store, domain, username)),
    )
    .await?;
    let members = seats
        .into_iter()
        .filter_map(|seat| seat.member.and(seat.user));
    Ok(members
        .filter_map(|user| Some((user.value.username, user.value.email?)))
        .collect())
}

/// By username.
pub async fn list(
    access: &Access<View>,
    request: &PageRequest,
) -> Result<Page<Stored<Membership>>> {
    require_user_or_admin(access).await?;
    let store = access.store();
    let mut paginator = Paginator::new(
        store,
        ListSource::Query(Query::new(Table::Memberships, access.domain_name())),
        request,
    );
    while let Some(found) = paginator.read_entities::<Membership>().await? {
        let keys = found
            .iter()
            .map(|listed| User::key(&listed.position))
            .collect();
        let mut users = store.get_many(keys, ReadConsistency::Consistent).await?;
        for PageItem { position, item } in found {
            let user = users.remove(&User::key(&position)).and_then(Stored::decode);
            let item = foreign_roles::with_mapped_role(item, store).await?;
            paginator.extend(
                membership::grants_access(&item, &access.domain, user.as_ref())
                    .then_some(PageItem { position, item }),
            );
        }
    }
    Ok(paginator.finish())
}

/// By domain.
pub async fn list_of_user(
    account: &UserAccess,
    request: &PageRequest,
) -> Result<Page<Stored<Membership>>> {
    let user = entity::load(&account.caller.store, &User::key(&account.username)).await?;
    page_for_user(&account.caller.store, &user, request, |membership, _| {
        membership
    })
    .await
}

/// What [`put`] did.
pub struct RoleAssignment {
    pub membership: Stored<Membership>,
    pub is_new: bool,
    /// If it took an admin's role away.
    pub former_admin: Option<FormerAdmin>,
}

/// Sets a member's role; an operator can also add a member.
pub async fn put(
    access: &Access<Admin>,
    username: &Username,
    role: Role,
    allow: impl Fn(Option<&Stored<Membership>>) -> Result<()>,
) -> Result<RoleAssignment> {
    let store = access.store();
    let mut backoff = Backoff::default();
    loop {
        let MemberLookup { user, item, member } =
            MemberLookup::read(store, &access.domain, username).await?;
        if member.is_none() {
            // Before anything that would tell whether the user exists.
            access
                .caller
                .require_operator("add a user who is not yet a member; send them an invitation")?;
        }
        allow(member.as_ref())?;
        // An item whose role word gives nothing is no member, but its other attributes are kept.
        let roleless = item.as_ref().filter(|item| {
            user.is_some() && membership::matches_ids(item, &access.domain, user.as_ref())
        });
        let mut new = match (member.as_ref().or(roleless), &user) {
            (Some(old), _) => foreign_roles::with_role(old, role)?,
            (None, Some(user)) => Membership::new_stored(&access.domain, user, role)?,
            (None, None) => return Err(Error::NotFound(User::KIND)),
        };
        let mut former_admin = None;
        if role != Role::Admin
            && member
                .as_ref()
                .is_some_and(|old| old.value.role == Role::Admin)
        {
            new = mark_demoted(new);
            former_admin = FormerAdmin::if_admin(store, &access.domain, username).await?;
        }
        let mut writes = vec![new.conditional_put(item.as_ref())];
        writes.extend(access.audit_log().change_entry(
            "membership",
            username,
            member.as_ref(),
            Some(&new),
        )?);
        match (
            member
                .as_ref()
                .is_some_and(|old| old.value.role == Role::Admin),
            role == Role::Admin,
            &user,
        ) {
            (true, false, _) => {
                writes.push(admins::check_removal(&access.caller, &access.domain, username).await?)
            }
            (false, true, Some(user)) => writes.push(admins::record_admin_grant(
                store,
                user,
                access.domain_name(),
            )),
            _ => {}
        }
        if store.commit(writes).await? {
            return Ok(RoleAssignment {
                membership: new,
                is_new: member.is_none(),
                former_admin,
            });
        }
        backoff.wait().await?;
    }
}

/// Removes a member. Anyone may leave; only an admin removes another.
pub async fn remove(
    access: &Access<View>,
    username: &Username,
    allow: impl Fn(&Stored<Membership>) -> Result<()>,
) -> Result<Option<FormerAdmin>> {
    if !access.caller.is_user(username) {
        access.require_role(Role::Admin).await?;
    }
    let former_admin = FormerAdmin::if_admin(access.store(), &access.domain, username).await?;
    remove_member(&access.caller, &access.domain, username, allow)
        .await?
        .then_some(former_admin)
        .ok_or(Error::NotFound(Membership::KIND))
}
