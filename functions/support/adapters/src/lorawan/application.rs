//! Keeps apart the devices of different applications that have the same name.

use shared::{
    access::{Access, WriteReadings},
    models::HardwareAddress,
};
use store::{Name, Result};
use telemetry::MetadataUpdates;

/// On a thing: the application whose device it is.
const LABEL: &str = "lorawan_application";

/// A device's thing, and the name to look it up by in the sketches.
pub struct DeviceThing {
    pub sent_name: String,
    pub metadata: MetadataUpdates,
}

impl DeviceThing {
    async fn read(access: &Access<WriteReadings>, written: &str) -> Result<Self> {
        Ok(Self {
            sent_name: written.to_owned(),
            metadata: MetadataUpdates::read(access, [written].into()).await?,
        })
    }

    pub fn name(&self) -> Name {
        self.metadata.thing_name(&self.sent_name)
    }

    fn application(&mut self) -> Option<String> {
        self.metadata
            .thing_mut(&self.sent_name)?
            .labels
            .get(LABEL)
            .cloned()
    }

    fn claim_for(&mut self, application: &str) {
        if let Some(thing) = self.metadata.thing_mut(&self.sent_name) {
            thing
                .labels
                .entry(LABEL.to_owned())
                .or_insert_with(|| application.to_owned());
        }
    }
}

/// The first application that sends for a name gets the thing of that name, also one that exists already. The device
/// of any other application is the thing `APPLICATION:DEVICE`.
pub async fn find(
    access: &Access<WriteReadings>,
    device: &str,
    application: Option<&str>,
) -> Result<DeviceThing> {
    let mut plain = DeviceThing::read(access, device).await?;
    // An EUI is the same device in any application, and a thing's key writes only to its own thing.
    let is_unique = HardwareAddress::parse(device).is_some() || access.own_thing().is_some();
    let Some(application) = application.filter(|_| !is_unique) else {
        return Ok(plain);
    };
    let owner = plain.application();
    if owner.as_deref() == Some(application) {
        return Ok(plain);
    }
    let mut qualified = DeviceThing::read(access, &format!("{application}:{device}")).await?;
    // A device keeps the thing that it has, even once the plain name is free again.
    if owner.is_none() && !qualified.metadata.exists(&qualified.sent_name) {
        plain.claim_for(application);
        plain
            .metadata
            .save_before_write(access, &[device].into())
            .await?;
        if plain.application().as_deref() == Some(application) {
            return Ok(plain);
        }
    }
    qualified.claim_for(application);
    Ok(qualified)
}
