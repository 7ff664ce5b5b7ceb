//! Lets a thing's display name follow the name that a network server has for the thing's device.
//!
//! The thing's item records in [`NAME_SOURCE`] which device gave which name. Only that device changes
//! the name again, so two devices that write to one thing do not take turns at renaming it.

use shared::models::{Thing, marks::NAME_SOURCE};
use store::{Name, Stored, get_text, text};

/// What a network server calls one device.
#[derive(Clone)]
pub(super) struct SenderName {
    device: Name,
    name: String,
}

impl SenderName {
    pub fn new(device: &str, name: &str) -> Self {
        Self {
            device: Name::sanitize(&device.to_ascii_lowercase()),
            name: name.chars().take(Thing::MAX_NAME_CHARS).collect(),
        }
    }

    /// Whether the display name, or the record of its source, has to change. `stored` is the
    /// thing's item, if it exists.
    pub fn changes(&self, thing: &Thing, stored: Option<&Stored<Thing>>) -> bool {
        let Some(current) = &thing.name else {
            return self.display_name(thing).is_some();
        };
        match stored.and_then(|stored| get_text(&stored.item, NAME_SOURCE)) {
            Some(source) => *current != self.name && source == self.source(current),
            // Backups and items of release 0.1.0 record no source. A name that equals the device's
            // is taken to be from the device, unless it is an alias, which a device never gives.
            None => *current == self.name && !thing.has_alias(current),
        }
    }

    /// A device that is called by the thing's own name or by one of its aliases gives no display
    /// name. Otherwise a renamed thing would be shown under its old name.
    pub fn display_name(&self, thing: &Thing) -> Option<String> {
        let is_an_id = self.name == *thing.thing || thing.has_alias(&self.name);
        (!is_an_id).then(|| self.name.clone())
    }

    /// Records that the thing's display name came from this device.
    pub fn mark(&self, thing: Stored<Thing>) -> Stored<Thing> {
        thing.with_attribute(NAME_SOURCE, text(self.source(&self.name)))
    }

    fn source(&self, name: &str) -> String {
        format!("{} {name}", self.device)
    }
}
