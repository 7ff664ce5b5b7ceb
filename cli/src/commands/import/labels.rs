//! For line protocol: the tag that names a thing becomes its label, and the thing notes its retention
//! policies, as over HTTP.

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::{Result, anyhow, ensure};
use formats::lines::{DEFAULT_POLICY, LineFile};
use serde_json::json;
use shared::models::{HardwareAddress, Thing};
use store::Name;

use super::{target::Target, with_flags};
use crate::client::{Client, status_of};

/// The things as they should be after the import.
#[derive(Default)]
pub struct Labels(BTreeMap<Name, Thing>);

impl Labels {
    /// Also tells the file which tags cannot be labels, and which retention policy is each thing's first.
    pub fn plan(file: &mut LineFile, target: &mut Target, only: Option<&Name>) -> Result<Self> {
        let mut things = BTreeMap::new();
        file.naming.own_thing = only.map(Name::to_string);
        let cannot_read_things = target.server.is_some() && target.domain.is_none();
        for device in file
            .devices()
            .map_err(|error| anyhow!(with_flags(&error)))?
        {
            ensure!(
                !cannot_read_things || device.policy == DEFAULT_POLICY,
                "the file has the retention policy {}, and this key may not read which policies its things have; \
                 use an `editor` key, so that no policy overwrites another",
                series::quote(&device.policy)
            );
            let thing = match things.entry(target.resolve(Name::sanitize(&device.name))?) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let name = new.key().clone();
                    new.insert(
                        target
                            .thing(&name)?
                            .unwrap_or_else(|| Thing::new(name.clone(), name)),
                    )
                }
            };
            if !HardwareAddress::is_same(&device.name, &thing.thing) {
                thing.set_name_if_absent(&device.name);
            }
            thing.add_influx_policy(&device.policy);
            if let Some(first) = thing
                .influx_policies
                .first()
                .filter(|first| **first != device.policy)
            {
                file.naming
                    .first_policies
                    .insert(device.name.clone(), first.clone());
            }
            if device
                .tag
                .as_ref()
                .is_some_and(|tag| !thing.add_label_if_absent(tag, &device.name))
            {
                file.naming.unlabelled.insert(device);
            }
        }
        if cannot_read_things && only.is_some() {
            // There is no label to save, and the key could save nothing.
            things.clear();
        }
        Ok(Self(things))
    }

    pub fn save(&self, client: &Client, domain: &Name) -> Result<()> {
        for (name, thing) in &self.0 {
            let changes = json!({"name": thing.name, "labels": thing.labels, "influx_policies": thing.influx_policies});
            match client.call(
                "PATCH",
                &format!("/v1/domains/{domain}/things/{name}"),
                &changes,
            ) {
                Err(error) if status_of(&error) == Some(403) => {
                    eprintln!(
                        "warning: this key may not label things, so InfluxQL knows them only by the tag `thing`"
                    );
                    break;
                }
                // All its lines were refused.
                Err(error) if status_of(&error) == Some(404) => {}
                other => drop(other?),
            }
        }
        Ok(())
    }
}
