//! The attributes of a user's item that decide which passwords, sessions and tokens still work.

use store::{Stored, get_text};

use super::User;

/// A value that changes with the password. This ends all sessions and links at once, without a search for them.
pub const EPOCH: &str = "$epoch";
/// The hash of the password.
pub const PASSWORD: &str = "$password";
/// A value that changes when the password is reset, which also revokes all API tokens.
pub const LAST_RESET: &str = "$last_reset";
/// The attributes of a user that are also kept in their id record.
pub(crate) const CREDENTIALS: [&str; 2] = [PASSWORD, EPOCH];

pub fn session_epoch(user: &Stored<User>) -> &str {
    get_text(&user.item, EPOCH).unwrap_or_default()
}

pub(crate) fn last_reset(user: &Stored<User>) -> Option<&str> {
    get_text(&user.item, LAST_RESET)
}

/// Whether a script may have overwritten the user's item, so that only their id record still has the credentials.
pub(crate) fn lacks_credentials(user: &Stored<User>) -> bool {
    user.id().is_empty() && !CREDENTIALS.iter().any(|name| user.item.contains_key(*name))
}
