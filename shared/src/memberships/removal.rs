//! Removes a user from one domain, or from all domains in which they are an admin.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use store::{Attempt, Error, Result, Stored, Username, Write, retry_on_conflict};

use super::{
    FormerAdmin, admins, index,
    lookup::{MemberLookup, load_current_memberships},
};
use crate::{
    access::Caller,
    models::{Domain, Membership, Role, User},
};

/// The `last_admin` error names at most this many domains.
const MAX_DOMAINS_IN_ERROR: usize = 10;

pub(super) enum Removal {
    Removed,
    NotAMember,
}

pub(super) async fn remove_member(
    caller: &Caller,
    domain: &Stored<Domain>,
    username: &Username,
    precondition: impl Fn(&Stored<Membership>) -> Result<()>,
) -> Result<Removal> {
    let store = &caller.store;
    // A member who is gone on a retry counts as removed: the SDK may have sent the first delete twice.
    let was_member = AtomicBool::new(false);
    retry_on_conflict(|| async {
        let found = MemberLookup::read(store, domain, username).await?;
        let member = match found.removable(domain) {
            Some(member) => member,
            None if was_member.load(Relaxed) => return Ok(Attempt::Done(Removal::Removed)),
            None => return Ok(Attempt::Done(Removal::NotAMember)),
        };
        was_member.store(true, Relaxed);
        precondition(&member)?;
        let mut writes = vec![Write::delete(member.key()).when(member.unchanged_condition())];
        let log = caller.audit_log(domain);
        writes.extend(log.change_entry("membership", username, Some(&member), None)?);
        if member.value.role == Role::Admin {
            writes.push(admins::check_removal(caller, domain, username).await?);
        }
        let is_committed = store.commit(writes).await?;
        Ok(Attempt::done_if(is_committed, Removal::Removed))
    })
    .await
}

/// Removes a user who is about to be deleted from the domains in which they are an admin. If the user is the only admin
/// of any domain, this fails before it removes anything.
pub(crate) async fn remove_from_administered_domains(
    caller: &Caller,
    user: &Stored<User>,
) -> Result<Vec<FormerAdmin>> {
    let store = &caller.store;
    let username = &user.value.username;
    let mut names = index::domain_names(store, username).await?;
    names.extend(admins::recent_grants(user).iter().cloned());
    let mut memberships = load_current_memberships(store, user, &Vec::from_iter(names)).await?;
    memberships.retain(|(membership, _)| membership.value.role == Role::Admin);

    let mut sole_admin_of = Vec::new();
    for (_, domain) in &memberships {
        match admins::require_another_admin(store, domain, username).await {
            Err(Error::Conflict { .. }) if sole_admin_of.len() == MAX_DOMAINS_IN_ERROR => break,
            Err(Error::Conflict { .. }) => sole_admin_of.push(format!("`{}`", domain.value.domain)),
            other => drop(other?),
        }
    }
    if !sole_admin_of.is_empty() {
        return Err(admins::last_admin_error(
            username,
            &sole_admin_of.join(", "),
        ));
    }
    let mut former_admins = Vec::new();
    for (_, domain) in &memberships {
        former_admins.push(FormerAdmin::new(store, domain, username));
        remove_member(caller, domain, username, |_| Ok(())).await?;
    }
    Ok(former_admins)
}
