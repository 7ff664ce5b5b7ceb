//! Makes the rows that a survey found under keys unlike ours count, where they are.

use std::collections::BTreeMap;

use series::quote;
use shared::{access::System, init_answers::InitAnswers, metrics};
use store::{Name, ReadConsistency, Result};
use telemetry::foreign::{KeyDiscovery, KeySamples};

use super::{TableScan, retry_while_unavailable};

/// One partition, of a thing that has rows under keys unlike ours.
#[derive(Debug)]
pub(super) struct ForeignPartition {
    pub key: String,
    pub thing: (Name, Name),
    /// Whether the key has the thing's dots as they are.
    pub is_unescaped: bool,
    pub samples: KeySamples,
}

impl ForeignPartition {
    /// The thing's layout with these rows in it. `None` if the thing has no item, or is being deleted.
    async fn discover(
        &self,
        system: &System,
        answers: &InitAnswers,
        earlier: &InitAnswers,
    ) -> Result<Option<KeyDiscovery>> {
        let (domain, thing) = &self.thing;
        let (Some(live), Some(thing)) =
            metrics::find_domain_and_thing(system, domain, thing, ReadConsistency::Consistent)
                .await?
        else {
            return Ok(None);
        };
        if !thing.is_live() {
            return Ok(None);
        }
        let mut discovery = KeyDiscovery::begin(system.store(), live, thing).await?;
        if self.samples.without_zone > 0 {
            // An earlier answer does not overrule a zone that `rebuild` or `restore` has given this thing since.
            let is_new = answers.key_zones.get(domain) != earlier.key_zones.get(domain);
            if let Some(zone) = answers
                .key_zones
                .get(domain)
                .filter(|_| is_new || discovery.zone().is_none())
            {
                discovery.set_zone(zone.clone());
            }
            discovery.reset_needs_zone();
        }
        discovery
            .add(self.samples.keys(), self.is_unescaped)
            .await?;
        Ok(Some(discovery))
    }

    fn describe(&self) -> Option<String> {
        let (domain, thing) = &self.thing;
        let key = quote(&self.key);
        match (self.is_unescaped, self.samples.other_format) {
            (true, _) => Some(format!(
                "read the rows of {key}, later ones too, as those of `{thing}` in `{domain}`"
            )),
            (false, 0) => None,
            (false, count) => Some(format!(
                "read in place the rows of {key} that write their time another way: {count}"
            )),
        }
    }
}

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

    /// What [`Self::adopt`] would change about how rows are read.
    pub async fn key_changes(&self, system: &System, answers: &InitAnswers) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        for partition in &self.foreign {
            let is_new = self.lacks_own_tables
                || retry_while_unavailable(|| partition.discover(system, answers, &self.answers))
                    .await?
                    .is_none_or(|discovery| discovery.is_changed());
            changes.extend(partition.describe().filter(|_| is_new));
        }
        let naive = self
            .foreign
            .iter()
            .filter(|partition| partition.samples.without_zone > 0);
        let mut in_utc: Vec<&Name> = naive.map(|partition| &partition.thing.0).collect();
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
