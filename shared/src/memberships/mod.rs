//! Lists, reads, sets and removes the roles of users in domains. The model is [`Membership`].

pub mod admins;
mod former_admin;
mod index;
mod lookup;
mod removal;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use store::{
    Attempt, Entity, Error, Page, PageItem, PageRequest, Query, ReadConsistency, Result, Store,
    Stored, Username, entity,
    pagination::{ListSource, Paginator},
    retry_on_conflict,
    schema::Table,
};

use self::{
    lookup::MemberLookup,
    removal::{Removal, remove_member},
};
use crate::{
    access::{Access, Admin, Principal, UserAccess, View},
    foreign_roles,
    models::{
        Domain, Membership, Role, Scope, User, issuer::mark_demoted, membership, membership_scope,
    },
};

pub use self::{former_admin::FormerAdmin, index::list_by_username};
pub(crate) use self::{index::page_for_user, removal::remove_from_administered_domains};

pub async fn get(access: &Access<View>, username: &Username) -> Result<Stored<Membership>> {
    require_user_or_admin(access).await?;
    if access.scope().is_some() && !access.caller.is_user(username) {
        return Err(Error::NotFound(Membership::KIND));
    }
    MemberLookup::read(access.store(), &access.domain, username)
        .await?
        .member
        .ok_or(Error::NotFound(Membership::KIND))
}

/// Lists the domain's members by username. A member with a scope is the only one in their list.
pub async fn list(
    access: &Access<View>,
    request: &PageRequest,
) -> Result<Page<Stored<Membership>>> {
    require_user_or_admin(access).await?;
    let store = access.store();
    if let Some(own) = access.scope().and(access.caller.token.username()) {
        let only = PageItem {
            position: own.to_string(),
            item: get(access, own).await?,
        };
        return Ok(Page {
            items: vec![only],
            next: None,
            unreadable: 0,
        });
    }
    let query = Query::new(Table::Memberships, access.domain_name());
    let mut paginator = Paginator::new(store, ListSource::Query(query), request);
    while let Some(found) = paginator.read_entities::<Membership>().await? {
        let keys = found
            .iter()
            .map(|listed| User::key(&listed.position))
            .collect();
        let mut users = store.get_many(keys, ReadConsistency::Consistent).await?;
        for PageItem { position, item } in found {
            let user = users.remove(&User::key(&position)).and_then(Stored::decode);
            let item = foreign_roles::with_mapped_role(item, store).await?;
            if membership::grants_access(&item, &access.domain, user.as_ref()) {
                paginator.extend(Some(PageItem { position, item }));
            }
        }
    }
    Ok(paginator.finish())
}

/// Lists a user's memberships by domain name.
pub async fn list_of_user(
    account: &UserAccess,
    request: &PageRequest,
) -> Result<Page<Stored<Membership>>> {
    let store = &account.caller.store;
    let user = entity::load(store, &User::key(&account.username)).await?;
    page_for_user(store, &user, request, |membership, _| membership).await
}

/// The email addresses of those `usernames` that are current members and have an address, each with its member's scope.
pub async fn email_addresses(
    store: &Store,
    domain: &Stored<Domain>,
    usernames: &BTreeSet<Username>,
) -> Result<BTreeMap<Username, (String, Option<Scope>)>> {
    let reads = usernames
        .iter()
        .map(|name| MemberLookup::read(store, domain, name));
    let lookups = try_join_all(reads).await?;
    let entries = lookups.into_iter().filter_map(|found| {
        let user = found.user?.value;
        Some((user.username, (user.email?, found.member?.value.scope)))
    });
    Ok(entries.collect())
}

/// What [`put`] did.
pub struct RoleAssignment {
    pub membership: Stored<Membership>,
    pub is_new: bool,
    /// Set if the change has demoted an admin, unless that admin is an operator and so keeps an admin's rights.
    pub former_admin: Option<FormerAdmin>,
}

/// Sets a member's role, unless `precondition` fails. An operator can also add a member in this way.
///
/// A `scope` of `None` keeps the member's scope, and `Some(None)` removes it.
pub async fn put(
    access: &Access<Admin>,
    username: &Username,
    role: Role,
    scope: Option<Option<Scope>>,
    precondition: impl Fn(Option<&Stored<Membership>>) -> Result<()>,
) -> Result<RoleAssignment> {
    retry_on_conflict(|| async {
        let found = MemberLookup::read(access.store(), &access.domain, username).await?;
        if found.member.is_none() {
            // This comes first, so that no other error reveals whether the user exists.
            let action = "add a user who is not yet a member; send them an invitation";
            access.caller.require_operator(action)?;
        }
        precondition(found.member.as_ref())?;
        let mut new = membership_with_role(&found, &access.domain, role)?;
        if let Some(scope) = &scope {
            new = membership_scope::with_scope(new, scope.clone())?;
        }
        let new = membership_scope::effective(new);
        role.check_scope(new.value.scope.as_ref())?;
        try_assign(access, username, &found, new).await
    })
    .await
}

/// The next version of the user's membership, or the first version if the user has none.
fn membership_with_role(
    found: &MemberLookup,
    domain: &Stored<Domain>,
    role: Role,
) -> Result<Stored<Membership>> {
    if let Some(member) = &found.member {
        return foreign_roles::with_role(member, role);
    }
    let user = found.user.as_ref().ok_or(Error::NotFound(User::KIND))?;
    match &found.item {
        // The item has an unknown role and so gives no access, but its other attributes are kept.
        Some(item) if membership::matches_ids(item, domain, Some(user)) => {
            foreign_roles::with_role(item, role)
        }
        _ => Membership::new_stored(domain, user, role),
    }
}

/// Commits `new` with its audit entry, and with what a demotion from admin or a promotion to admin needs.
async fn try_assign(
    access: &Access<Admin>,
    username: &Username,
    found: &MemberLookup,
    mut new: Stored<Membership>,
) -> Result<Attempt<RoleAssignment>> {
    let store = access.store();
    let is_admin = new.value.role == Role::Admin;
    let is_demotion = found.is_admin() && !is_admin;
    let is_promotion = !found.is_admin() && is_admin;

    let mut former_admin = None;
    if is_demotion {
        new = mark_demoted(new);
        former_admin = FormerAdmin::if_admin(store, &access.domain, username).await?;
    }
    let mut writes = vec![new.conditional_put(found.item.as_ref())];
    let log = access.audit_log();
    writes.extend(log.change_entry("membership", username, found.member.as_ref(), Some(&new))?);
    if is_demotion {
        writes.push(admins::check_removal(&access.caller, &access.domain, username).await?);
    } else if is_promotion && let Some(user) = &found.user {
        writes.push(admins::record_admin_grant(
            store,
            user,
            access.domain_name(),
        ));
    }
    let assignment = RoleAssignment {
        membership: new,
        is_new: found.member.is_none(),
        former_admin,
    };
    Ok(Attempt::done_if(store.commit(writes).await?, assignment))
}

/// Removes a member, unless `precondition` fails. Any member may leave, but only an admin may remove another member.
pub async fn remove(
    access: &Access<View>,
    username: &Username,
    precondition: impl Fn(&Stored<Membership>) -> Result<()>,
) -> Result<Option<FormerAdmin>> {
    if !access.caller.is_user(username) {
        access.require_role(Role::Admin).await?;
    }
    let former_admin = FormerAdmin::if_admin(access.store(), &access.domain, username).await?;
    match remove_member(&access.caller, &access.domain, username, precondition).await? {
        Removal::Removed => Ok(former_admin),
        Removal::NotAMember => Err(Error::NotFound(Membership::KIND)),
    }
}

/// Only users and admin keys may see who the members are. Other keys are for dashboards and scripts.
async fn require_user_or_admin(access: &Access<View>) -> Result<()> {
    if matches!(access.caller.principal, Principal::User(_)) {
        Ok(())
    } else {
        access.require_role(Role::Admin).await
    }
}
