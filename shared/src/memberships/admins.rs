//! Makes sure that a domain always keeps at least one admin.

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

/// On a user: the domains in which they recently became an admin. `username_index` can lag, and deleting the user must
/// not overlook these domains.
const ADMIN_OF: &str = "$admin_of";
/// On a user: when they last became an admin.
const ADMIN_SINCE: &str = "$admin_since";
/// After this time the index shows a new membership, so [`ADMIN_OF`] can start again from empty.
const INDEX_LAG: SignedDuration = SignedDuration::from_mins(1);
const MAX_GRANTS: usize = 100;

pub(super) fn last_admin_error(username: &str, domains: &str) -> Error {
    let detail =
        format!("`{username}` is the only admin of {domains}; make another member admin first");
    Error::Conflict {
        code: "last_admin",
        detail,
    }
}

/// The check for a transaction in which `caller` takes the admin role from `leaving`. An admin who removes another
/// admin must still be an admin at the commit. So if two admins remove each other at once, one of them fails.
pub(super) async fn check_removal(
    caller: &Caller,
    domain: &Stored<Domain>,
    leaving: &Username,
) -> Result<Write> {
    let another_admin_stays = require_another_admin(&caller.store, domain, leaving).await?;
    let Principal::User(user) = &caller.principal else {
        return Ok(another_admin_stays);
    };
    if user.value.operator || caller.is_user(leaving) {
        return Ok(another_admin_stays);
    }
    let caller_lookup = MemberLookup::read(&caller.store, domain, &user.value.username).await?;
    match caller_lookup.member {
        Some(own) if own.value.role == Role::Admin => {
            Ok(Write::check(own.key(), own.unchanged_condition()))
        }
        _ => Err(Error::forbidden(
            "you are no longer an admin of the domain: your role has just been changed",
        )),
    }
}

/// Finds an admin other than `leaving`, and returns a transaction's check that this admin's membership is unchanged.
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
    let members = members.into_iter().filter_map(Stored::decode);
    for other in members.filter(may_be_admin) {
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
    let name = format!("`{}`", domain.value.domain);
    Err(last_admin_error(leaving, &name))
}

pub(super) fn recent_grants(user: &Stored<User>) -> &[String] {
    user.item
        .get(ADMIN_OF)
        .and_then(|grants| grants.as_ss().ok())
        .map_or(&[], Vec::as_slice)
}

/// Records on the user that they become an admin of `domain`. The write fails if the user has been deleted.
pub fn record_admin_grant(store: &Store, user: &Stored<User>, domain: &Name) -> Write {
    let now = store.now();
    let domain = AttributeValue::Ss(vec![domain.to_string()]);
    let last = user.time_attribute(ADMIN_SINCE);
    let start_over = last.is_some_and(|last| now.duration_since(last) > INDEX_LAG)
        || recent_grants(user).len() >= MAX_GRANTS;
    let (update_grants, condition) = if start_over || !user.has_version() {
        (
            UpdateAction::set(ADMIN_OF, domain),
            Condition::All(vec![user.live_condition(), user.unchanged_condition()]),
        )
    } else {
        (UpdateAction::Add(ADMIN_OF, domain), user.live_condition())
    };
    let mut updates = vec![update_grants, UpdateAction::set(ADMIN_SINCE, text(now))];
    updates.extend(user.version_updates());
    Write::update(user.key(), updates).when(condition)
}

/// Like [`record_admin_grant`], for a user who is created in the same transaction.
pub fn with_admin_grant(store: &Store, user: Stored<User>, domain: &Name) -> Stored<User> {
    user.with_attribute(ADMIN_OF, AttributeValue::Ss(vec![domain.to_string()]))
        .with_attribute(ADMIN_SINCE, text(store.now()))
}
