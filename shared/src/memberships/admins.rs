//! A domain always keeps one admin.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::SignedDuration;
use store::{
    Condition, Error, Name, Query, Result, Store, Stored, UpdateAction, Username, Write,
    schema::Table, text,
};

use super::lookup::MemberLookup;
use crate::{
    access::{Caller, Principal},
    models::{Domain, Membership, Role, User, membership},
};

/// On a user: the domains of which they lately became admin, and when the last time was.
/// `username_index` can lag, and deleting the user must not overlook those.
const GRANTS: &str = "$admin_of";
const GRANTED: &str = "$admin_since";
const INDEX_LAG: SignedDuration = SignedDuration::from_mins(1);
const MAX_GRANTS: usize = 100;

pub(super) fn last_admin(username: &str, domains: &str) -> Error {
    let detail =
        format!("`{username}` is the only admin of {domains}; make another member admin first");
    Error::Conflict {
        code: "last_admin",
        detail,
    }
}

/// The check for a transaction in which `caller` takes the admin role from `leaving`. An admin who removes another
/// must be the one who stays, so of two who remove each other at once one fails, however many admins there are.
pub(super) async fn check_removal(
    caller: &Caller,
    domain: &Stored<Domain>,
    leaving: &Username,
) -> Result<Write> {
    let any_other = require_another_admin(&caller.store, domain, leaving).await?;
    let Principal::User(user) = &caller.principal else {
        return Ok(any_other);
    };
    if user.value.operator || caller.is_user(leaving) {
        return Ok(any_other);
    }
    match MemberLookup::read(&caller.store, domain, &user.value.username)
        .await?
        .member
    {
        Some(own) if own.value.role == Role::Admin => {
            Ok(Write::check(own.key(), own.unchanged_condition()))
        }
        _ => Err(Error::forbidden(
            "you are no longer an admin of the domain: your role has just been changed",
        )),
    }
}

/// A check, for the transaction that takes `leaving`'s role away, that another admin still has theirs.
pub(super) async fn require_another_admin(
    store: &Store,
    domain: &Stored<Domain>,
    leaving: &Username,
) -> Result<Write> {
    let members = store
        .query_all(Query::new(Table::Memberships, &domain.value.domain))
        .await?;
    let is_admin = |member: &Stored<Membership>| member.value.role == Role::Admin;
    let may_be_admin = |member: &Stored<Membership>| {
        is_admin(member) || membership::unknown_role(member).is_some()
    };
    for other in members
        .into_iter()
        .filter_map(Stored::decode)
        .filter(may_be_admin)
    {
        if other.value.username != *leaving
            && let MemberLookup {
                user: Some(_),
                member: Some(other),
                ..
            } = MemberLookup::read(store, domain, &other.value.username).await?
            && is_admin(&other)
        {
            return Ok(Write::check(other.key(), other.unchanged_condition()));
        }
    }
    Err(last_admin(leaving, &format!("`{}`", domain.value.domain)))
}

pub(super) fn recent_grants(user: &Stored<User>) -> &[String] {
    user.item
        .get(GRANTS)
        .and_then(|grants| grants.as_ss().ok())
        .map_or(&[], Vec::as_slice)
}

/// For the transaction that makes `user` an admin. It fails if the user has been deleted.
pub fn record_admin_grant(store: &Store, user: &Stored<User>, domain: &Name) -> Write {
    let now = store.now();
    let domain = AttributeValue::Ss(vec![domain.to_string()]);
    let last = user.time_attribute(GRANTED);
    let start_over = last.is_some_and(|last| now.duration_since(last) > INDEX_LAG)
        || recent_grants(user).len() >= MAX_GRANTS;
    let (note, condition) = if start_over || !user.has_version() {
        (
            UpdateAction::set(GRANTS, domain),
            Condition::All(vec![user.live_condition(), user.unchanged_condition()]),
        )
    } else {
        (UpdateAction::Add(GRANTS, domain), user.live_condition())
    };
    let edits = [
        vec![note, UpdateAction::set(GRANTED, text(now))],
        user.version_updates(),
    ]
    .concat();
    Write::update(user.key(), edits).when(condition)
}

/// As [`record_admin_grant`], for a user who is created in that transaction.
pub fn with_admin_grant(store: &Store, user: Stored<User>, domain: &Name) -> Stored<User> {
    user.with_attribute(GRANTS, AttributeValue::Ss(vec![domain.to_string()]))
        .with_attribute(GRANTED, text(store.now()))
}
