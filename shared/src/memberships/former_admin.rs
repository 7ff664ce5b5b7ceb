//! An admin whom a request has just demoted or removed.

use store::{Result, Store, Stored, Username};

use super::lookup::MemberLookup;
use crate::models::{Domain, Role};

/// Proof that the caller has ended this user's time as an admin of the domain, and may see what they leave behind.
pub struct FormerAdmin {
    store: Store,
    domain: Stored<Domain>,
    username: Username,
}

impl FormerAdmin {
    pub(super) fn new(store: &Store, domain: &Stored<Domain>, username: &Username) -> Self {
        Self {
            store: store.clone(),
            domain: domain.clone(),
            username: username.clone(),
        }
    }

    /// Call this before the member loses their role. `None` if they have no admin's rights to lose.
    pub(super) async fn if_admin(
        store: &Store,
        domain: &Stored<Domain>,
        username: &Username,
    ) -> Result<Option<Self>> {
        let seat = MemberLookup::read(store, domain, username).await?;
        let is_admin = seat
            .member
            .is_some_and(|member| member.value.role == Role::Admin);
        // An operator keeps an admin's rights without the membership.
        let is_operator = seat.user.is_some_and(|user| user.value.operator);
        Ok((is_admin && !is_operator).then(|| Self::new(store, domain, username)))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn domain(&self) -> &Stored<Domain> {
        &self.domain
    }

    pub fn username(&self) -> &Username {
        &self.username
    }
}
