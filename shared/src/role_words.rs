//! The role words of memberships that other tools wrote. Ours count in any case. Any other word,
//! such as `owner` or `banned`, gives nothing until `thingstead init` is told what it means.

use store::{Error, Freshness, Result, Store, Stored, text};

use crate::{
    init_answers::Answers,
    models::{Membership, Role, membership},
};

/// The membership with the role that its word stands for. Only an unknown word costs a read.
pub async fn interpreted(membership: Stored<Membership>, store: &Store) -> Result<Stored<Membership>> {
    let Some(word) = membership::unknown_word(&membership) else { return Ok(membership) };
    let role = match Role::from_word(&word) {
        Some(role) => Some(role),
        None => Answers::read(store, Freshness::Recent).await?.roles.get(&word).copied().flatten(),
    };
    let Some(role) = role else { return Ok(membership) };
    let value = Membership { role, ..membership.value.clone() };
    Ok(membership.read_as("role", value))
}

/// The next version. It has our word for the role, whatever word this one has.
pub fn with_role(membership: &Stored<Membership>, role: Role) -> Result<Stored<Membership>> {
    let item = membership.clone().with(membership.attribute_of("role"), text(role)).item;
    let reworded =
        Stored::<Membership>::decode(item).ok_or_else(|| Error::storage("a role made a membership unreadable"))?;
    reworded.changed(reworded.value.clone())
}

/// As `interpreted`, for a membership that may be missing.
pub async fn interpret(store: &Store, found: Option<Stored<Membership>>) -> Result<Option<Stored<Membership>>> {
    match found {
        Some(membership) => interpreted(membership, store).await.map(Some),
        None => Ok(None),
    }
}
