//! How a membership's item stores its scope, so that damage to the item never widens the member's access.

use aws_sdk_dynamodb::types::AttributeValue;
use scope::Scope;
use series::Value;
use store::{Error, Result, Stored};

use super::membership::{Membership, Role};

/// Marks a membership that was given a scope, in case another tool overwrites or removes the scope itself.
const SCOPED: &str = "$scoped";

/// Whether the membership is meant to have a scope, but has none that can be read. Any other attribute named `scope`,
/// such as `"read write"`, belongs to another tool and has no effect.
fn is_damaged(membership: &Stored<Membership>) -> bool {
    let resembles_scope = matches!(
        membership.unparsed_property("scope"),
        Some(Value::Map(parts)) if parts.contains_key("labels") || parts.contains_key("things")
    );
    membership.value.scope.is_none() && (resembles_scope || membership.item.contains_key(SCOPED))
}

/// The membership as it takes effect. A damaged scope covers nothing, and an admin to whom another tool gave a scope is
/// an editor. The item does not change.
pub(crate) fn effective(mut membership: Stored<Membership>) -> Stored<Membership> {
    if is_damaged(&membership) {
        membership.value.scope = Some(Scope::default());
    }
    if membership.value.scope.is_some() {
        membership.value.role = membership.value.role.min(Role::Editor);
    }
    membership
}

/// The next version of the membership, with this scope or without one. Do not pass the result of [`effective`].
pub fn with_scope(old: Stored<Membership>, scope: Option<Scope>) -> Result<Stored<Membership>> {
    let is_foreign = old.unparsed_property("scope").is_some() && !is_damaged(&old);
    let cleared = if is_foreign {
        old
    } else {
        let item = old
            .without_attribute("scope")
            .without_attribute(SCOPED)
            .item;
        Stored::decode(item)
            .ok_or_else(|| Error::storage("a scope made a membership unreadable"))?
    };
    if scope.is_none() {
        return Ok(cleared);
    }
    if is_foreign {
        let detail = "another tool stored a value of its own in the membership's `scope`, which this change would \
                      erase; remove that attribute from the item first";
        return Err(Error::invalid("scope", detail));
    }
    let scoped = cleared.next_version(Membership {
        scope,
        ..cleared.value.clone()
    })?;
    Ok(scoped.with_attribute(SCOPED, AttributeValue::Bool(true)))
}
