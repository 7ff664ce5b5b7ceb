//! Updates things after an import of line protocol, as a write over HTTP does: the tag that names a
//! thing becomes its label, and the thing records its InfluxDB retention policies.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use formats::lines::{DEFAULT_POLICY, LineFile};
use serde_json::json;
use series::quote;
use shared::models::Thing;
use store::Name;

use super::{
    messages::with_flags,
    target::{FoundThing, Server, Target},
};
use crate::{
    client::{paths, status_of},
    output,
};

/// The things of a line protocol file, as they should be after the import.
#[derive(Default)]
pub struct ThingUpdates {
    things: BTreeMap<Name, Thing>,
}

impl ThingUpdates {
    /// Works out the updates. This also tells `file` what it needs to name the fields: which tags
    /// cannot become labels, and which retention policy each thing had first.
    pub fn plan(
        file: &mut LineFile,
        target: &mut Target,
        only_thing: Option<&Name>,
    ) -> Result<Self> {
        let mut updates = Self::default();
        file.naming.own_thing = only_thing.map(Name::to_string);
        if let Some(name) = only_thing
            && let Some(thing) = target.find_thing(name.clone())?.stored
        {
            let names = thing.aliases.iter().chain([&thing.thing]);
            file.naming.own_aliases = names.map(Name::to_string).collect();
        }
        let cannot_read_things = target.server.is_some() && target.domain.is_none();
        let devices = file
            .devices()
            .map_err(|error| anyhow!(with_flags(&error)))?;
        for device in devices {
            ensure!(
                !cannot_read_things || device.policy == DEFAULT_POLICY,
                "the file has the retention policy {}, and this key may not read which policies \
                 its things have; use an `editor` key, so that no policy overwrites another",
                quote(&device.policy)
            );
            let thing = updates.thing_for(&device.name, target)?;
            thing.set_name_if_absent(&device.name);
            thing.add_influx_policy(&device.policy);
            if let Some(first_policy) = thing.influx_policies.first()
                && *first_policy != device.policy
            {
                let first_policies = &mut file.naming.first_policies;
                first_policies.insert(device.name.clone(), first_policy.clone());
            }
            if let Some(tag) = &device.tag
                && !thing.add_label_if_absent(tag, &device.name)
            {
                file.naming.unlabelled.insert(device);
            }
        }
        if cannot_read_things && only_thing.is_some() {
            // With `--thing` no tag names the thing, and this key could not save an update anyway.
            updates.things.clear();
        }
        Ok(updates)
    }

    /// The planned state of a device's thing. It starts as the stored thing, or as a new thing.
    fn thing_for(&mut self, device: &str, target: &mut Target) -> Result<&mut Thing> {
        let FoundThing { name, stored } = target.find_thing(Name::sanitize(device))?;
        let planned = self.things.entry(name.clone());
        Ok(planned.or_insert_with(|| stored.unwrap_or_else(|| Thing::new(name.clone(), name))))
    }

    pub fn save(&self, Server { client, domain }: Server) -> Result<()> {
        for (name, thing) in &self.things {
            let changes = json!({
                "name": thing.name,
                "labels": thing.labels,
                "influx_policies": thing.influx_policies,
            });
            match client.call("PATCH", &paths::thing(domain, name), &changes) {
                Ok(_) => {}
                Err(error) if status_of(&error) == Some(403) => {
                    output::warning(
                        "this key may not label things, so InfluxQL knows them only by the tag \
                         `thing`",
                    );
                    break;
                }
                // The thing was not created, because all of its lines were refused.
                Err(error) if status_of(&error) == Some(404) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
