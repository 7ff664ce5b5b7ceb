//! A domain always keeps one admin.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::SignedDuration;
use store::{Condition, Edit, Error, Name, Query, Result, Store, Stored, Username, Write, schema::Table, text};

use super::seat::Seat;
use crate::{
    access::{Caller, Who},
    models::{Domain, Membership, Role, User, membership},
};

/// On a user: the domains of which they lately became admin, and when the last time was.
/// `username_index` can lag, and deleting the user must not overlook those.
const GRANTS: &str = "$admin_of";
const GRANTED: &str = "$admin_since";
const INDEX_LAG: SignedDuration = SignedDuration::from_mins(1);
const MOST_GRANTS: usize = 100;

pub(super) fn last_admin(username: &str, domains: &str) -> Error {
    let detail = format!("`{username}` is the only admin of {domains}; make another member admin first");
    Error::Conflict { code: "last_admin", detail }
}

/// The check for a transaction in which `caller` takes the admin role from `leaving`. An admin who removes another
/// must be the one who stays, so of two who remove each other at once one fails, however many admins there are.
pub(super) async fn check_removal(caller: &Caller, domain: &Stored<Domain>, leaving: &Username) -> Result<Write> {
    let any_other = another_stays(&caller.store, domain, leaving).await?;
    let Who::User(user) = &caller.who else { return Ok(any_other) };
    if user.value.operator || caller.is(leaving) {
        return Ok(any_other);
    }
    match Seat::read(&caller.store, domain, &user.value.username).await?.member {
        Some(own) if own.value.role == Role::Admin => Ok(Write::check(own.key(), own.unchanged())),
        _ => Err(Error::forbidden("you are no longer an admin of the domain: your role has just been changed")),
    }
}

/// A check, for the transaction that takes `leaving`'s role away, that another admin still has theirs.
pub(super) async fn another_stays(store: &Store, domain: &Stored<Domain>, leaving: &Username) -> Result<Write> {
    let members = store.query_all(Query::new(Table::Memberships, &domain.value.domain)).await?;
    let is_admin = |member: &Stored<Membership>| member.value.role == Role::Admin;
    let may_be_admin = |member: &Stored<Membership>| is_admin(member) || membership::unknown_word(member).is_some();
    for other in members.into_iter().filter_map(Stored::decode).filter(may_be_admin) {
        if other.value.username != *leaving
            && let Seat { user: Some(_), member: Some(other), .. } =
                Seat::read(store, domain, &other.value.username).await?
            && is_admin(&other)
        {
            return Ok(Write::check(other.key(), other.unchanged()));
        }
    }
    Err(last_admin(leaving, &format!("`{}`", domain.value.domain)))
}

pub(super) fn recent_grants(user: &Stored<User>) -> &[String] {
    user.item.get(GRANTS).and_then(|grants| grants.as_ss().ok()).map_or(&[], Vec::as_slice)
}

/// For the transaction that makes `user` an admin. It fails if the user has been deleted.
pub fn note_grant(store: &Store, user: &Stored<User>, domain: &Name) -> Write {
    let (now, domain) = (store.now(), AttributeValue::Ss(vec![domain.to_string()]));
    let last = user.time(GRANTED);
    let start_over =
        last.is_some_and(|last| now.duration_since(last) > INDEX_LAG) || recent_grants(user).len() >= MOST_GRANTS;
    let (note, condition) = if start_over || !user.has_version() {
        (Edit::set(GRANTS, domain), Condition::All(vec![user.still_live(), user.unchanged()]))
    } else {
        (Edit::Add(GRANTS, domain), user.still_live())
    };
    let edits = [vec![note, Edit::set(GRANTED, text(now))], user.version_edits()].concat();
    Write::update(user.key(), edits).when(condition)
}

/// As [`note_grant`], for a user who is created in that transaction.
pub fn with_grant(store: &Store, user: Stored<User>, domain: &Name) -> Stored<User> {
    user.with(GRANTS, AttributeValue::Ss(vec![domain.to_string()])).with(GRANTED, text(store.now()))
}
