//! Loads what a thing's fields mean, from the thing's own settings and its domain's profiles.

use fields::{FieldModel, Profile};
use store::{Result, SortKeyCondition, Stored, records::DomainRecords};

use crate::models::{Domain, Thing, marks::profiles_version};

/// Reads a domain's profiles. For a domain without profiles, it makes no call.
#[derive(Clone)]
pub struct ProfileSource {
    records: DomainRecords,
    version: Option<String>,
}

impl ProfileSource {
    pub fn new(records: DomainRecords, domain: &Stored<Domain>) -> Self {
        let version = profiles_version(domain).map(|version| format!("profiles {version}"));
        Self { records, version }
    }

    /// The profiles in order of name. They may come from the cache, but are at least as new as the
    /// domain's item.
    pub async fn load(&self) -> Result<Vec<Profile>> {
        let Some(version) = &self.version else {
            return Ok(Vec::new());
        };
        let prefix = SortKeyCondition::Prefix(Profile::RECORD_PREFIX.into());
        let query = self.records.query(prefix);
        let items = Box::pin(self.records.store.query_cached(query, version)).await?;
        self.records.decode_all(&items)
    }

    pub async fn field_model(&self, thing: &Thing) -> Result<FieldModel> {
        Ok(thing.field_model(&self.load().await?))
    }
}
