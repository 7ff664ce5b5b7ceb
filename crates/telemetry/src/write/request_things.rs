//! Works out which thing each reading of a request is for.

use std::collections::BTreeSet;

use formats::{Entry, ParsedEntries};
use series::{InputError, quote};
use shared::{
    access::{Access, WriteReadings},
    models::HardwareAddress,
};
use store::{Name, Result};

use super::resolve_things::resolve_thing_names;

/// The things that a request writes to.
pub(super) struct RequestThings {
    /// The thing that the API key or the path names, if the request is for a single thing.
    pub only_thing: Option<Name>,
    /// For each reading that could be parsed, in the order of the body: its thing, or why it is
    /// refused.
    pub things: Vec<Result<Name, InputError>>,
}

impl RequestThings {
    /// Reads the things table only if a name is a hardware address, which a stored thing may spell
    /// differently.
    pub async fn find(
        access: &Access<WriteReadings>,
        parsed: &ParsedEntries,
        path_thing: Option<&Name>,
    ) -> Result<Self> {
        let only_thing = access.own_thing().or(path_thing);
        let things = parsed
            .iter()
            .flatten()
            .map(|entry| thing_of(entry, only_thing, path_thing.is_some()))
            .collect();
        let mut request = Self {
            only_thing: only_thing.cloned(),
            things,
        };
        let names = request.names();
        if access.own_thing().is_none()
            && names
                .iter()
                .any(|name| HardwareAddress::parse(name).is_some())
        {
            let found = resolve_thing_names(access, &names).await?;
            for name in request
                .things
                .iter_mut()
                .flatten()
                .chain(&mut request.only_thing)
            {
                *name = found[&*name].name().clone();
            }
        }
        Ok(request)
    }

    /// The distinct things of the request.
    pub fn names(&self) -> Vec<Name> {
        let distinct: BTreeSet<&Name> = self
            .things
            .iter()
            .flatten()
            .chain(&self.only_thing)
            .collect();
        distinct.into_iter().cloned().collect()
    }
}

fn thing_of(
    entry: &Entry,
    only_thing: Option<&Name>,
    is_in_path: bool,
) -> Result<Name, InputError> {
    match (entry.thing.as_deref(), only_thing) {
        (None, Some(only_thing)) => Ok(only_thing.clone()),
        (Some(named), Some(only_thing))
            if named == &**only_thing || HardwareAddress::is_same(named, only_thing) =>
        {
            Ok(only_thing.clone())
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
