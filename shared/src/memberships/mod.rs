//! The memberships table: who has which role in which domain.

pub mod admins;
mod former_admin;
mod index;
mod removal;
mod seat;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use store::{
    Backoff, Entity, Error, Freshness, Listed, Page, PageRequest, Query, Result, Store, Stored, Username, entity,
    list::{Lister, Source},
    schema::Table,
};

use self::{removal::unseat, seat::Seat};
use crate::{
    access::{Access, Account, Admin, View, Who},
    models::{Domain, Membership, Role, User, issuer::demoted, membership},
    role_words,
};

pub use self::{former_admin::FormerAdmin, index::named};
pub(crate) use self::{index::of_user, removal::resign_everywhere};

/// Keys are given to dashboards and scripts, which have no need of people's names.
async fn need_user_or_admin(access: &Access<View>) -> Result<()> {
    if matches!(access.caller.who, Who::User(_)) { Ok(()) } else { access.need(Role::Admin).await }
}

pub async fn get(access: &Access<View>, username: &Username) -> Result<Stored<Membership>> {
    need_user_or_admin(access).await?;
    Seat::read(access.store(), &access.domain, username).await?.member.ok_or(Error::NotFound(Membership::KIND))
}

/// The mail addresses of those of the users who are members now, and have one.
pub async fn addresses(
    store: &Store,
    domain: &Stored<Domain>,
    usernames: &BTreeSet<Username>,
) -> Result<BTreeMap<Username, String>> {
    let seats = try_join_all(usernames.iter().map(|username| Seat::read(store, domain, username))).await?;
    let members = seats.into_iter().filter_map(|seat| seat.member.and(seat.user));
    Ok(members.filter_map(|user| Some((user.value.username, user.value.email?))).collect())
}

/// By username.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Stored<Membership>>> {
    need_user_or_admin(access).await?;
    let store = access.store();
    let mut lister = Lister::new(store, Source::Query(Query::new(Table::Memberships, access.name())), request);
    while let Some(found) = lister.read_entities::<Membership>().await? {
        let keys = found.iter().map(|listed| User::key(&listed.position)).collect();
        let mut users = store.get_many(keys, Freshness::Consistent).await?;
        for Listed { position, item } in found {
            let user = users.remove(&User::key(&position)).and_then(Stored::decode);
            let item = role_words::interpreted(item, store).await?;
            lister.keep(membership::binds(&item, &access.domain, user.as_ref()).then_some(Listed { position, item }));
        }
    }
    Ok(lister.finish())
}

/// By domain.
pub async fn list_of_user(account: &Account, request: &PageRequest) -> Result<Page<Stored<Membership>>> {
    let user = entity::load(&account.caller.store, &User::key(&account.username)).await?;
    of_user(&account.caller.store, &user, request, |membership, _| membership).await
}

/// What [`put`] did.
pub struct Assigned {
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
) -> Result<Assigned> {
    let (store, mut backoff) = (access.store(), Backoff::default());
    loop {
        let Seat { user, item, member } = Seat::read(store, &access.domain, username).await?;
        if member.is_none() {
            // Before anything that would tell whether the user exists.
            access.caller.need_operator("add a user who is not yet a member; send them an invitation")?;
        }
        allow(member.as_ref())?;
        // An item whose role word gives nothing is no member, but its other attributes are kept.
        let roleless =
            item.as_ref().filter(|item| user.is_some() && membership::is_between(item, &access.domain, user.as_ref()));
        let mut new = match (member.as_ref().or(roleless), &user) {
            (Some(old), _) => role_words::with_role(old, role)?,
            (None, Some(user)) => Membership::between(&access.domain, user, role)?,
            (None, None) => return Err(Error::NotFound(User::KIND)),
        };
        let mut former_admin = None;
        if role != Role::Admin && member.as_ref().is_some_and(|old| old.value.role == Role::Admin) {
            new = demoted(new);
            former_admin = FormerAdmin::if_admin(store, &access.domain, username).await?;
        }
        let mut writes = vec![new.put_over(item.as_ref())];
        writes.extend(access.log().change("membership", username, member.as_ref(), Some(&new))?);
        match (member.as_ref().is_some_and(|old| old.value.role == Role::Admin), role == Role::Admin, &user) {
            (true, false, _) => writes.push(admins::check_removal(&access.caller, &access.domain, username).await?),
            (false, true, Some(user)) => writes.push(admins::note_grant(store, user, access.name())),
            _ => {}
        }
        if store.commit(writes).await? {
            return Ok(Assigned { membership: new, is_new: member.is_none(), former_admin });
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
    if !access.caller.is(username) {
        access.need(Role::Admin).await?;
    }
    let former_admin = FormerAdmin::if_admin(access.store(), &access.domain, username).await?;
    unseat(&access.caller, &access.domain, username, allow)
        .await?
        .then_some(former_admin)
        .ok_or(Error::NotFound(Membership::KIND))
}
