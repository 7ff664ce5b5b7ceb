//! A partition of the metrics table whose keys another tool wrote in its own format.

use series::quote;
use shared::{access::System, init_answers::InitAnswers, metrics};
use store::{Name, ReadConsistency, Result};
use telemetry::foreign::{KeyDiscovery, KeySamples};

/// A partition whose partition key or sort keys differ from the format that Thingstead writes.
#[derive(Debug)]
pub(super) struct ForeignPartition {
    pub key: String,
    pub thing: (Name, Name),
    /// Whether the dots in the thing's name are left unescaped in the partition key.
    pub is_unescaped: bool,
    pub samples: KeySamples,
}

impl ForeignPartition {
    /// Adds this partition to the thing's key layout, without saving the layout. `None` if the
    /// domain or the thing has no item, or the thing is being deleted.
    pub async fn discover(
        &self,
        system: &System,
        answers: &InitAnswers,
        earlier: &InitAnswers,
    ) -> Result<Option<KeyDiscovery>> {
        let (domain, thing) = &self.thing;
        let (Some(stored_domain), Some(thing)) =
            metrics::find_domain_and_thing(system, domain, thing, ReadConsistency::Consistent)
                .await?
        else {
            return Ok(None);
        };
        if !thing.is_live() {
            return Ok(None);
        }
        let mut discovery = KeyDiscovery::begin(system.store(), stored_domain, thing).await?;
        if self.samples.without_zone > 0 {
            // An earlier answer does not overrule a zone that `rebuild` or `restore` has given this
            // thing since.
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

    /// Describes to the user how these rows will be read. `None` if there is nothing to report.
    pub fn describe(&self) -> Option<String> {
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
