//! Which thing each reading of a request is for.

use std::collections::BTreeSet;

use formats::{Entry, ParsedEntries};
use series::{InputError, quote};
use shared::{
    access::{Access, WriteReadings},
    models::HardwareAddress,
};
use store::{Name, Result};

use super::resolve_things::resolve_thing_names;

pub(super) struct RequestThings {
    /// The thing of the path or of the key, if the request is for one thing.
    pub only: Option<Name>,
    /// The thing of each reading that was parsed, in the order of the body.
    pub things: Vec<Result<Name, InputError>>,
}

impl RequestThings {
    pub async fn find(
        access: &Access<WriteReadings>,
        parsed: &ParsedEntries,
        path_thing: Option<&Name>,
    ) -> Result<Self> {
        let only = access.own_thing().or(path_thing);
        let things = parsed
            .iter()
            .flatten()
            .map(|entry| thing_of(entry, only, path_thing.is_some()))
            .collect();
        let mut senders = Self {
            only: only.cloned(),
            things,
        };
        let names = senders.names();
        if access.own_thing().is_none()
            && names
                .iter()
                .any(|name| HardwareAddress::parse(name).is_some())
        {
            let found = resolve_thing_names(access, &names).await?;
            for name in senders.things.iter_mut().flatten().chain(&mut senders.only) {
                *name = found[&*name].name().clone();
            }
        }
        Ok(senders)
    }

    /// Each thing once.
    pub fn names(&self) -> Vec<Name> {
        let distinct: BTreeSet<&Name> = self.things.iter().flatten().chain(&self.only).collect();
        distinct.into_iter().cloned().collect()
    }
}

fn thing_of(entry: &Entry, only: Option<&Name>, is_in_path: bool) -> Result<Name, InputError> {
    match (entry.thing.as_deref(), only) {
        (None, Some(only)) => Ok(only.clone()),
        (Some(named), Some(only)) if named == &**only || HardwareAddress::is_same(named, only) => {
            Ok(only.clone())
        }
        (Some(named), _) if is_in_path => Err(InputError::for_field(
            "thing",
            format!(
                "{} is not the thing of the path, and `thing` cannot be a field",
                quote(named)
            ),
        )),
        (Some(named), _) => named
            .parse()
            .map_err(|detail: String| InputError::for_field("thing", detail)),
        (None, None) => Err(InputError::for_field(
            "thing",
            "name the thing with `thing`, `device_id`, `DeviceId` or `device`, or set `thing_field`",
        )),
    }
}
