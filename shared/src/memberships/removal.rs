//! Takes a user out of one domain, or out of all in which they are an admin.

use std::collections::BTreeSet;

use store::{Backoff, Error, Query, Result, Stored, Username, Write, get_text, schema::Table};

use super::{
    FormerAdmin, admins,
    lookup::{MemberLookup, load_current_memberships},
};
use crate::{
    access::Caller,
    models::{Domain, Membership, Role, User},
};

/// Returns whether there was such a member.
pub(super) async fn remove_member(
    caller: &Caller,
    domain: &Stored<Domain>,
    username: &Username,
    allow: impl Fn(&Stored<Membership>) -> Result<()>,
) -> Result<bool> {
    let store = &caller.store;
    let mut backoff = Backoff::default();
    let mut seen = false;
    while let Some(member) = MemberLookup::read(store, domain, username)
        .await?
        .removable(domain)
    {
        seen = true;
        allow(&member)?;
        let mut writes = vec![Write::delete(member.key()).when(member.unchanged_condition())];
        writes.extend(caller.audit_log(domain).change_entry(
            "membership",
            username,
            Some(&member),
            None,
        )?);
        if member.value.role == Role::Admin {
            writes.push(admins::check_removal(caller, domain, username).await?);
        }
        if store.commit(writes).await? {
            break;
        }
        backoff.wait().await?;
    }
    Ok(seen)
}

/// Takes a user who is about to be deleted out of the domains where they are admin, or out of none.
pub(crate) async fn remove_from_administered_domains(
    caller: &Caller,
    user: &Stored<User>,
) -> Result<Vec<FormerAdmin>> {
    let store = &caller.store;
    let username = &user.value.username;
    let indexed = store
        .query_all(Query::index(Table::Memberships, username))
        .await?;
    let indexed = indexed
        .iter()
        .filter_map(|item| get_text(item, "domain").map(str::to_owned));
    let names: BTreeSet<String> = indexed
        .chain(admins::recent_grants(user).iter().cloned())
        .collect();
    let mut seats = load_current_memberships(store, user, &Vec::from_iter(names)).await?;
    seats.retain(|(membership, _)| membership.value.role == Role::Admin);

    let mut alone_in = Vec::new();
    for (_, domain) in &seats {
        match admins::require_another_admin(store, domain, username).await {
            Err(Error::Conflict { .. }) if alone_in.len() == 10 => break,
            Err(Error::Conflict { .. }) => alone_in.push(format!("`{}`", domain.value.domain)),
            other => drop(other?),
        }
    }
    if !alone_in.is_empty() {
        return Err(admins::last_admin(username, &alone_in.join(", ")));
    }
    let mut former_admins = Vec::new();
    for (_, domain) in &seats {
        former_admins.push(FormerAdmin::new(store, domain, username));
        remove_member(caller, domain, username, |_| Ok(())).await?;
    }
    Ok(former_admins)
}
