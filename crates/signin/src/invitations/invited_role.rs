//! What is stored for an invitation, and whether its issuer still has the right to invite.

use serde::{Deserialize, Serialize};
use shared::{
    access::{AuthLookup, find_key},
    models::{Domain, Issuer, Role, Scope, token},
};
use store::{Name, Result, Stored};

/// The stored payload of an invitation's link.
#[derive(Serialize, Deserialize)]
pub(super) struct InvitedRole {
    pub domain: Name,
    pub role: Role,
    pub scope: Option<Scope>,
    /// The admin's note on whom the invitation is for.
    pub name: Option<String>,
    /// A username, or `key:ID`.
    pub created_by: String,
    /// The user who issued the invitation, or who created the key that issued the invitation.
    pub issuer: Option<Issuer>,
}

impl InvitedRole {
    /// Whether the user or key that issued the invitation could still issue it now.
    pub async fn is_authorised(
        &self,
        lookup: &mut AuthLookup<'_>,
        domain: &Stored<Domain>,
    ) -> Result<bool> {
        let key_id = self.issuing_key_id();
        if let Some(key_id) = key_id {
            let Some(key) = find_key(lookup, key_id).await? else {
                return Ok(false);
            };
            if key.is_restricted(lookup, domain).await? {
                return Ok(false);
            }
        }
        if let Some(issuer) = &self.issuer {
            return issuer.is_still_admin(lookup, domain).await;
        }
        // No issuer is recorded. A user can still be checked by name, but a key's creator cannot.
        if key_id.is_none()
            && let Ok(username) = self.created_by.parse()
        {
            return Issuer::from_username(username)
                .is_still_admin(lookup, domain)
                .await;
        }
        Ok(true)
    }

    /// The id of the key that issued the invitation, or `None` if a user issued it.
    fn issuing_key_id(&self) -> Option<&str> {
        // A username can start with `key:` too.
        if let Some(issuer) = &self.issuer
            && *issuer.username == *self.created_by
        {
            return None;
        }
        self.created_by.strip_prefix("key:")
    }
}

/// The owner under which the domain's invitations are stored in the tokens table.
pub(super) fn link_owner(domain: &Stored<Domain>) -> String {
    token::owner(&domain.key(), domain.id())
}
