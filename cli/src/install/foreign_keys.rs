//! Updates the key layouts of things, so that rows with another tool's key format can be read
//! without being moved.

use std::collections::BTreeMap;

use shared::{access::System, init_answers::InitAnswers, metrics};
use store::{Name, ReadConsistency, Result};
use telemetry::foreign::KeyDiscovery;

use super::{table_scan::TableScan, wait::retry_while_unavailable};

impl TableScan {
    /// For each domain that is not in UTC, how many rows have a time with no zone.
    pub fn rows_without_zone(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        for partition in self
            .foreign
            .iter()
            .filter(|partition| partition.samples.without_zone > 0)
        {
            if self.local_domains.contains(&partition.thing.0) {
                *counts.entry(partition.thing.0.clone()).or_default() +=
                    partition.samples.without_zone;
            }
        }
        counts
    }

    /// Describes how [`Self::adopt`] would change the way rows are read.
    pub async fn key_changes(&self, system: &System, answers: &InitAnswers) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        for partition in &self.foreign {
            let is_new = self.lacks_own_tables
                || retry_while_unavailable(|| partition.discover(system, answers, &self.answers))
                    .await?
                    .is_none_or(|discovery| discovery.is_changed());
            changes.extend(partition.describe().filter(|_| is_new));
        }
        let without_zone = self
            .foreign
            .iter()
            .filter(|partition| partition.samples.without_zone > 0);
        let mut in_utc: Vec<&Name> = without_zone.map(|partition| &partition.thing.0).collect();
        in_utc.retain(|domain| {
            !self.local_domains.contains(*domain) && !answers.key_zones.contains_key(*domain)
        });
        in_utc.sort();
        in_utc.dedup();
        if !changes.is_empty() {
            changes.extend(in_utc.iter().map(|domain| {
                format!("read times with no zone in `{domain}` as UTC, the domain's zone; else give --key-zone {domain}=ZONE")
            }));
        }
        Ok(changes)
    }

    /// Releases the claims on unescaped keys that no longer hold, and then saves the new key
    /// layouts.
    pub(super) async fn adopt_keys(&self, system: &System, answers: &InitAnswers) -> Result<()> {
        for (domain, thing) in &self.released {
            if let (Some(domain), Some(thing)) = retry_while_unavailable(|| {
                metrics::find_domain_and_thing(system, domain, thing, ReadConsistency::Consistent)
            })
            .await?
            {
                let mut discovery = KeyDiscovery::begin(system.store(), domain, thing).await?;
                discovery.release_unescaped();
                discovery.finish().await?;
            }
        }
        for partition in &self.foreign {
            retry_while_unavailable(|| async {
                match partition.discover(system, answers, &self.answers).await? {
                    Some(discovery) => discovery.finish().await,
                    None => Ok(()),
                }
            })
            .await?;
        }
        Ok(())
    }
}
