//! A transfer, as the API shows it.

use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::ToSchema;

/// The progress of absorbing, renaming or moving a thing.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Transfer {
    pub kind: Kind,
    pub state: State,
    /// The thing that the readings come from.
    pub source: Place,
    /// The thing that gets the readings.
    pub target: Place,
    /// How many readings have been copied so far.
    pub copied: u64,
    /// Why the transfer failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The source's keys that have stopped working.
    pub revoked_keys: Vec<RevokedKey>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = TransferKind)]
pub enum Kind {
    Absorb,
    Rename,
    Move,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = TransferState)]
pub enum State {
    Running,
    Done,
    Failed,
}

/// One side of a transfer. Both names are null if the caller has no access to that domain.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TransferPlace)]
pub struct Place {
    pub domain: Option<Name>,
    pub thing: Option<Name>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RevokedKey {
    pub id: String,
    pub name: Option<String>,
}

impl Place {
    pub(crate) fn new(domain: &Name, thing: &Name) -> Self {
        Self {
            domain: Some(domain.clone()),
            thing: Some(thing.clone()),
        }
    }
}

impl Transfer {
    /// The domain that a move involves besides `own`.
    pub fn other_domain(&self, own: &Name) -> Option<&Name> {
        let domains = [&self.source.domain, &self.target.domain];
        domains.into_iter().flatten().find(|domain| *domain != own)
    }

    /// Removes everything that concerns a domain other than `own`.
    pub fn hide_other_domain(&mut self, own: &Name) {
        if self.source.domain.as_ref() != Some(own) {
            self.source = Place::default();
            self.revoked_keys.clear();
        }
        if self.target.domain.as_ref() != Some(own) {
            self.target = Place::default();
            self.detail = None;
        }
    }
}
