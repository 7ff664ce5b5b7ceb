//! An admin whom a request has just demoted or removed.
//!
//! The handler lists what this admin leaves behind only after the commit. If that listing fails, the request gets an
//! error although the change has been made.

use store::{Result, Store, Stored, Username};

use super::lookup::MemberLookup;
use crate::models::Domain;

/// Proof that the caller has just demoted or removed this admin, and so may see what the admin has issued.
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

    /// Call this before the member loses their role. `None` if the member has no admin rights to lose.
    pub(super) async fn if_admin(
        store: &Store,
        domain: &Stored<Domain>,
        username: &Username,
    ) -> Result<Option<Self>> {
        let found = MemberLookup::read(store, domain, username).await?;
        let is_admin = found.is_admin();
        // An operator keeps an admin's rights without the membership.
        let is_operator = found.user.is_some_and(|user| user.value.operator);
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
