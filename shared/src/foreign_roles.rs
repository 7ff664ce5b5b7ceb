//! Maps the role names in memberships that other tools wrote.
//!
//! Thingstead's own role names count in upper or lower case. Any other name, such as `owner` or `banned`, gives no
//! access until `thingstead init` is told which role it means.

use store::{Error, ReadConsistency, Result, Store, Stored, text};

use crate::{
    init_answers::InitAnswers,
    models::{Membership, Role, membership, membership_scope},
};

/// The membership with the role and the scope that take effect. Only an unknown role name costs a read.
pub(crate) async fn with_mapped_role(
    membership: Stored<Membership>,
    store: &Store,
) -> Result<Stored<Membership>> {
    let mapped = map_role_name(membership, store).await?;
    Ok(membership_scope::effective(mapped))
}

async fn map_role_name(
    membership: Stored<Membership>,
    store: &Store,
) -> Result<Stored<Membership>> {
    let Some(role_name) = membership::unknown_role(&membership) else {
        return Ok(membership);
    };
    let role = match Role::from_name(&role_name) {
        Some(role) => Some(role),
        None => {
            let answers = InitAnswers::read(store, ReadConsistency::Cached).await?;
            answers.roles.get(&role_name).copied().flatten()
        }
    };
    let Some(role) = role else {
        return Ok(membership);
    };
    let value = Membership {
        role,
        ..membership.value.clone()
    };
    Ok(membership.with_parsed_property("role", value))
}

/// Gives a membership, if there is one, the [`Role`] that its stored role name means.
pub async fn map_foreign_role(
    store: &Store,
    found: Option<Stored<Membership>>,
) -> Result<Option<Stored<Membership>>> {
    match found {
        Some(membership) => with_mapped_role(membership, store).await.map(Some),
        None => Ok(None),
    }
}

/// The next version of the membership. Thingstead's name for `role` replaces whatever role name is stored.
pub(crate) fn with_role(membership: &Stored<Membership>, role: Role) -> Result<Stored<Membership>> {
    let item = membership
        .clone()
        .with_attribute(membership.attribute_of("role"), text(role))
        .item;
    let updated = Stored::<Membership>::decode(item)
        .ok_or_else(|| Error::storage("a role made a membership unreadable"))?;
    updated.next_version(updated.value.clone())
}
