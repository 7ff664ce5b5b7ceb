//! Chooses a device's thing, so that devices with the same name in different applications stay
//! apart.

use shared::access::{Access, WriteReadings};
use store::{Name, Result, hardware_address::HardwareAddress};
use telemetry::MetadataUpdates;

/// The label that records which application a thing's device belongs to.
const APPLICATION_LABEL: &str = "lorawan_application";

/// A device's thing, with any changes that still have to be saved.
pub struct DeviceThing {
    /// The name before it is sanitized, which is the thing's key in `metadata`.
    pub sent_name: String,
    pub metadata: MetadataUpdates,
}

impl DeviceThing {
    async fn read(access: &Access<WriteReadings>, sent_name: &str) -> Result<Self> {
        Ok(Self {
            sent_name: sent_name.to_owned(),
            metadata: MetadataUpdates::read(access, [sent_name].into()).await?,
        })
    }

    pub fn name(&self) -> Name {
        self.metadata.thing_name(&self.sent_name)
    }

    fn application(&mut self) -> Option<String> {
        self.metadata
            .thing_mut(&self.sent_name)?
            .labels
            .get(APPLICATION_LABEL)
            .cloned()
    }

    fn is_alias(&mut self) -> bool {
        let name = Name::sanitize(&self.sent_name);
        let thing = self.metadata.thing_mut(&self.sent_name);
        thing.is_some_and(|thing| thing.has_alias(&name))
    }

    fn claim_for(&mut self, application: &str) {
        if let Some(thing) = self.metadata.thing_mut(&self.sent_name) {
            thing
                .labels
                .entry(APPLICATION_LABEL.to_owned())
                .or_insert_with(|| application.to_owned());
        }
    }
}

/// Finds the thing for a device. The first application to send a device name gets the thing with
/// that name, even if the thing already exists. In any other application, that device name maps to
/// the thing `APPLICATION:DEVICE`. An alias holds in every application that has no such thing.
pub async fn find(
    access: &Access<WriteReadings>,
    device: &str,
    application: Option<&str>,
) -> Result<DeviceThing> {
    let mut plain = DeviceThing::read(access, device).await?;
    // An EUI is unique across applications, and a thing's key can write only to its own thing.
    let is_unique = HardwareAddress::parse(device).is_some() || access.own_thing().is_some();
    let Some(application) = application.filter(|_| !is_unique) else {
        return Ok(plain);
    };
    let owner = plain.application();
    if owner.as_deref() == Some(application) {
        return Ok(plain);
    }
    let mut qualified = DeviceThing::read(access, &format!("{application}:{device}")).await?;
    // A device that already has a qualified thing keeps it, even if the plain name is free again.
    let has_own_thing = qualified.metadata.exists(&qualified.sent_name);
    if plain.is_alias() && !has_own_thing {
        plain.claim_for(application);
        return Ok(plain);
    }
    if owner.is_none() && !has_own_thing {
        // A key with a scope adds no label, so it cannot claim the name.
        if access.scope().is_some() {
            return Ok(plain);
        }
        plain.claim_for(application);
        plain
            .metadata
            .save_before_write(access, &[device].into())
            .await?;
        // A concurrent request from another application may have claimed the name first.
        if plain.application().as_deref() == Some(application) {
            return Ok(plain);
        }
    }
    qualified.claim_for(application);
    Ok(qualified)
}
