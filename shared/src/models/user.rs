//! A user: a person who signs in. The users table is keyed by `username`.
//!
//! Bookkeeping attributes of the item, besides those listed in [`crate::models`]:
//! - `$password`, `$epoch` and `$last_reset`, defined in `models/credentials.rs`.
//! - `$demotion`, defined in `models/issuer.rs`.
//! - `$admin_of` and `$admin_since`, defined in `memberships/admins.rs`.
//! - `$person`, defined in the `restore` crate.

use email_address::EmailAddress;
use serde::{Deserialize, Serialize};
use series::InputError;
use store::{
    Attributes, Entity, Error, Extra, Key, Result, Username, entity::check_length, schema::Table,
};
use utoipa::ToSchema;

const NOT_AN_ADDRESS: &str = "this is not an address like name@example.com";

/// A person who signs in. Memberships give a user roles in domains.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub username: Username,
    /// The display name.
    pub name: Option<String>,
    pub email: Option<String>,
    /// Free-form JSON for your own use.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub preferences: Attributes,
    /// An operator may do everything, in every domain.
    #[serde(default)]
    pub operator: bool,
    /// When the user was created.
    #[schema(read_only)]
    pub joined: Option<String>,
    /// Attributes that another tool put into the item.
    #[serde(skip_deserializing, skip_serializing_if = "Extra::is_empty")]
    #[schema(value_type = Object, read_only)]
    pub extra: Extra,
}

impl User {
    pub fn key(username: &str) -> Key {
        Key::new(Table::Users, username, "")
    }

    /// A user with the default value in every other field.
    pub fn new(username: Username) -> Self {
        Self {
            username,
            name: None,
            email: None,
            preferences: Attributes::new(),
            operator: false,
            joined: None,
            extra: Extra::new(),
        }
    }
}

impl Entity for User {
    const TABLE: Table = Table::Users;
    const KIND: &'static str = "user";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["username", "joined"];
    const GUARDED: &'static [&'static str] = &["operator"];

    fn extra_mut(&mut self) -> &mut Extra {
        &mut self.extra
    }

    fn check(&self) -> Result<(), InputError> {
        check_length("name", self.name.as_deref(), 256)?;
        check_length("email", self.email.as_deref(), 254)?;
        let is_address = |email: &str| {
            email
                .split_once('@')
                .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
                && !email.contains(|c: char| c.is_whitespace() || c.is_control())
        };
        match &self.email {
            Some(email) if !is_address(email) => {
                Err(InputError::for_field("email", NOT_AN_ADDRESS))
            }
            _ => Ok(()),
        }
    }
}

/// Checks an address as strictly as the mail library does. Only an address that is being set gets this check, so that a
/// stored address cannot block other changes to the user.
pub fn check_email_address(email: Option<&str>) -> Result<()> {
    let is_valid = |(user, host)| {
        EmailAddress::is_valid_local_part(user)
            && idna::domain_to_ascii(host).is_ok_and(|host| EmailAddress::is_valid_domain(&host))
    };
    if email.is_some_and(|email| !email.rsplit_once('@').is_some_and(is_valid)) {
        return Err(Error::invalid("email", NOT_AN_ADDRESS));
    }
    Ok(())
}
