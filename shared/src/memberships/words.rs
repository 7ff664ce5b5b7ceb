//! The role words of memberships that other tools wrote. Ours count in any case. Any other word,
//! such as `owner` or `banned`, gives nothing until `thingstead init` is told what it means.

use serde::{Deserialize, de::value::StrDeserializer};
use series::Value;

use super::{Membership, Role};
use crate::{
    Error, Result, Store, Stored,
    setup::Answers,
    store::{Freshness, text},
};

impl Role {
    /// One of our own words, in any case.
    pub fn from_word(word: &str) -> Option<Self> {
        let word = word.trim().to_lowercase();
        Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(&word)).ok()
    }
}

impl Stored<Membership> {
    /// The stored role in lower case, if it has not been read as one of ours.
    pub(crate) fn unknown_word(&self) -> Option<String> {
        self.unread("role").map(|role| match role {
            Value::Text(word) => word.trim().to_lowercase(),
            other => serde_json::to_string(other).unwrap_or_default().to_lowercase(),
        })
    }

    /// The membership with the role that its word stands for. Only an unknown word costs a read.
    pub(crate) async fn interpreted(self, store: &Store) -> Result<Self> {
        let Some(word) = self.unknown_word() else { return Ok(self) };
        let role = match Role::from_word(&word) {
            Some(role) => Some(role),
            None => Answers::read(store, Freshness::Recent).await?.roles.get(&word).copied().flatten(),
        };
        let Some(role) = role else { return Ok(self) };
        let value = Membership { role, ..self.value.clone() };
        Ok(self.read_as("role", value))
    }

    /// The next version. It has our word for the role, whatever word this one has.
    pub(super) fn with_role(&self, role: Role) -> Result<Self> {
        let item = self.clone().with(self.attribute_of("role"), text(role)).item;
        let reworded = Self::decode(item).ok_or_else(|| Error::storage("a role made a membership unreadable"))?;
        reworded.changed(reworded.value.clone())
    }
}

/// As `interpreted`, for a membership that may be missing.
pub(crate) async fn interpret(store: &Store, found: Option<Stored<Membership>>) -> Result<Option<Stored<Membership>>> {
    match found {
        Some(membership) => membership.interpreted(store).await.map(Some),
        None => Ok(None),
    }
}
