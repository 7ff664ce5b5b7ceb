//! The person on whose authority a key, an invitation or a reset link was issued.
//!
//! A term is one unbroken period as an operator or as an admin. What a person issues is valid only within that term.

use serde::{Deserialize, Serialize};
use store::{Entity, Stored, Username, get_text, random_id, text};

use super::{Membership, User};

/// On a user or a membership: a random value that changes with each demotion from operator or admin.
const DEMOTION: &str = "$demotion";

/// A user, with the terms that they were in when they issued something. `access/issuer.rs` checks these terms.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Issuer {
    pub username: Username,
    pub(crate) user_id: Option<String>,
    pub(crate) operator_term: Option<String>,
    /// `None` for an operator who was not an admin of the domain.
    pub(crate) admin_term: Option<String>,
}

impl Issuer {
    /// An issuer of whom only the name was recorded. It matches whichever user has that name.
    pub fn from_username(username: Username) -> Self {
        Self {
            username,
            user_id: None,
            operator_term: None,
            admin_term: None,
        }
    }

    pub fn from_user(user: &Stored<User>) -> Self {
        Self {
            user_id: Some(user.id().to_owned()),
            operator_term: Some(operator_term(user).to_owned()),
            ..Self::from_username(user.value.username.clone())
        }
    }
}

/// Ends the current term, so that what was issued before a demotion stays invalid after a later promotion.
pub(crate) fn mark_demoted<T: Entity>(entity: Stored<T>) -> Stored<T> {
    entity.with_attribute(DEMOTION, text(random_id()))
}

/// Identifies the user's current term as an operator.
pub(crate) fn operator_term(user: &Stored<User>) -> &str {
    get_text(&user.item, DEMOTION).unwrap_or_default()
}

/// Identifies the member's current term as an admin. A member who is removed and added again has a new id.
pub(crate) fn admin_term(membership: &Stored<Membership>) -> &str {
    get_text(&membership.item, DEMOTION).unwrap_or(membership.id())
}

/// An item that a script has overwritten has an empty term, which counts as unchanged.
pub(crate) fn is_same_term(recorded: Option<&str>, current: &str) -> bool {
    current.is_empty() || recorded.is_none_or(|recorded| recorded == current)
}
