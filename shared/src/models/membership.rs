//! A membership: the role of one user in one domain. The memberships table is keyed by `domain` and `username`.
//!
//! Bookkeeping attributes of the item, besides those listed in [`crate::models`]:
//! - `$domain_id` and `$user_id`, defined below.
//! - `$demotion`, defined in `models/issuer.rs`, and `$scoped`, defined in `models/membership_scope.rs`.

use scope::Scope;
use serde::{Deserialize, Serialize, de::value::StrDeserializer};
use series::Value;
use store::{
    Entity, Error, Extra, Item, Key, Name, Result, Stored, Username,
    entity::{ID, VERSION},
    get_text,
    schema::Table,
    text,
};
use utoipa::ToSchema;

use super::{Domain, User};

/// The `$id` of the domain that the membership was created for.
const DOMAIN_ID: &str = "$domain_id";
/// The `$id` of the user that the membership was created for.
const USER_ID: &str = "$user_id";

/// A member's role in a domain. Each role includes the rights of the roles before it.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Viewer,
    Responder,
    Editor,
    Admin,
}

impl Role {
    /// Parses the name of a role, ignoring case and surrounding spaces.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(&name)).ok()
    }

    /// Refuses a scope for an admin, who could lift it.
    pub fn check_scope(self, scope: Option<&Scope>) -> Result<()> {
        if self < Self::Admin || scope.is_none() {
            return Ok(());
        }
        let detail = "an admin sees the whole domain and cannot have a scope; choose another role, or set `scope` to null";
        Err(Error::invalid("scope", detail))
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The role of one user in one domain.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Membership {
    pub domain: Name,
    pub username: Username,
    #[serde(default)]
    pub role: Role,
    /// Limits the member to some things and times. An admin cannot have a scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Attributes that another tool put into the item.
    #[serde(skip_deserializing, skip_serializing_if = "Extra::is_empty")]
    #[schema(value_type = Object, read_only)]
    pub extra: Extra,
}

impl Membership {
    pub fn key(domain: &str, username: &str) -> Key {
        Key::new(Table::Memberships, domain, username)
    }

    /// Builds the item of a new membership, which carries the ids of its domain and its user.
    pub fn new_stored(
        domain: &Stored<Domain>,
        user: &Stored<User>,
        role: Role,
    ) -> Result<Stored<Self>> {
        let new = Stored::new(Self {
            domain: domain.value.domain.clone(),
            username: user.value.username.clone(),
            role,
            scope: None,
            extra: Extra::new(),
        })?;
        Ok(new
            .with_attribute(DOMAIN_ID, text(domain.id()))
            .with_attribute(USER_ID, text(user.id())))
    }
}

impl Entity for Membership {
    const TABLE: Table = Table::Memberships;
    const KIND: &'static str = "membership";
    const IMMUTABLE_FIELDS: &'static [&'static str] = &["domain", "username"];

    fn extra_mut(&mut self) -> &mut Extra {
        &mut self.extra
    }

    /// Corrects an item from release 0.1.0, which left another tool's role name in place when an admin made that member
    /// a viewer.
    fn upgrade(item: &mut Item) {
        let was_changed_by_admin = item.contains_key(VERSION) && !item.contains_key(ID);
        let role = get_text(item, "role");
        if was_changed_by_admin && !matches!(role, Some("responder" | "editor" | "admin")) {
            item.insert("role".into(), text("viewer"));
        }
    }
}

/// Whether the membership gives this user a role in this domain. Call [`crate::foreign_roles::map_foreign_role`] first,
/// or a role name from another tool gives no access.
///
/// A domain or user that a script has overwritten has no id to compare. In that case, authentication checks the
/// membership against the id record.
pub fn grants_access(
    membership: &Stored<Membership>,
    domain: &Stored<Domain>,
    user: Option<&Stored<User>>,
) -> bool {
    matches_ids(membership, domain, user) && unknown_role(membership).is_none()
}

/// Whether the membership belongs to this domain and user, and not to deleted ones of the same names. A membership that
/// another tool wrote carries no ids and matches by name alone, even if the user has no item.
pub(crate) fn matches_ids(
    membership: &Stored<Membership>,
    domain: &Stored<Domain>,
    user: Option<&Stored<User>>,
) -> bool {
    let is_same_id = |carried: Option<&str>, id: Option<&str>| {
        carried.is_none() || carried == id || id == Some("")
    };
    domain.is_live()
        && user.is_none_or(Stored::is_live)
        && is_same_id(domain_id(membership), Some(domain.id()))
        && is_same_id(user_id(membership), user.map(Stored::id))
}

pub fn domain_id(membership: &Stored<Membership>) -> Option<&str> {
    get_text(&membership.item, DOMAIN_ID)
}

pub fn user_id(membership: &Stored<Membership>) -> Option<&str> {
    get_text(&membership.item, USER_ID)
}

/// The stored role in lower case, if it is not a [`Role`] and has not been mapped to one.
pub fn unknown_role(membership: &Stored<Membership>) -> Option<String> {
    membership.unparsed_property("role").map(|role| match role {
        Value::Text(name) => name.trim().to_lowercase(),
        other => serde_json::to_string(other)
            .unwrap_or_default()
            .to_lowercase(),
    })
}
