//! Works out which thing each reading of a request is for.

use std::collections::{BTreeMap, BTreeSet};

use formats::{Entry, ParsedEntries};
use series::{InputError, quote};
use shared::{
    access::{Access, WriteReadings},
    models::marks::may_have_aliases,
};
use store::{Name, Result, hardware_address::HardwareAddress};

use super::{
    resolve_things::{ResolvedThing, find_by_alias, load_own_thing, resolve_thing_names},
    targets::{self, WriteTarget},
};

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
    /// differently, or if a request for a single thing has a reading under another name.
    pub async fn find(
        access: &Access<WriteReadings>,
        parsed: &ParsedEntries,
        path_thing: Option<&Name>,
    ) -> Result<Self> {
        let only_thing = access.own_thing().or(path_thing);
        let other_names = match only_thing {
            Some(only_thing) => other_names_of(access, only_thing, parsed).await?,
            None => BTreeSet::new(),
        };
        let things = parsed
            .iter()
            .flatten()
            .map(|entry| thing_of(entry, only_thing, &other_names, path_thing.is_some()))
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
            for name in request.names_mut() {
                *name = found[&*name].name().clone();
            }
        }
        Ok(request)
    }

    /// Loads the things, and replaces each alias with the name of its thing. The result has an entry
    /// for every name that the request has afterwards.
    pub async fn load_targets(
        &mut self,
        access: &Access<WriteReadings>,
    ) -> Result<BTreeMap<Name, WriteTarget>> {
        let mut targets = targets::load(access, &self.names()).await?;
        let may_be_alias = |target: &WriteTarget| match target {
            _ if access.own_thing().is_some() => false,
            WriteTarget::Unknown => may_have_aliases(access.stored_domain()),
            // A rename deletes the thing and makes its name an alias. That can be the domain's first
            // alias, of which the cached domain does not know yet.
            WriteTarget::BeingDeleted => true,
            WriteTarget::Writable(_) | WriteTarget::Disabled => false,
        };
        let candidates = targets.iter().filter(|(_, target)| may_be_alias(target));
        let candidates = candidates.map(|(name, _)| name.clone()).collect();
        let owners = find_by_alias(access, candidates).await?;
        for name in self.names_mut() {
            if let Some(owner) = owners.get(name) {
                *name = owner.value.thing.clone();
            }
        }
        for (alias, owner) in owners {
            targets.remove(&alias);
            targets.insert(
                owner.value.thing.clone(),
                targets::to_target(access, Some(owner)),
            );
        }
        Ok(targets)
    }

    fn names_mut(&mut self) -> impl Iterator<Item = &mut Name> {
        self.things.iter_mut().flatten().chain(&mut self.only_thing)
    }

    /// The distinct things of the request.
    fn names(&self) -> Vec<Name> {
        let distinct: BTreeSet<&Name> = self
            .things
            .iter()
            .flatten()
            .chain(&self.only_thing)
            .collect();
        distinct.into_iter().cloned().collect()
    }
}

/// The names in the readings that mean the same thing as `only_thing`, through an alias.
async fn other_names_of(
    access: &Access<WriteReadings>,
    only_thing: &Name,
    parsed: &ParsedEntries,
) -> Result<BTreeSet<String>> {
    let sent = parsed
        .iter()
        .flatten()
        .filter_map(|entry| entry.thing.as_deref());
    let others: Vec<Name> = BTreeSet::from_iter(sent)
        .into_iter()
        .filter(|sent| *sent != &**only_thing && !HardwareAddress::is_same(sent, only_thing))
        .filter_map(|sent| sent.parse().ok())
        .collect();
    if others.is_empty() {
        return Ok(BTreeSet::new());
    }
    let thing = if access.own_thing().is_some() {
        load_own_thing(access, only_thing, &others).await?
    } else {
        let mut found = resolve_thing_names(access, std::slice::from_ref(only_thing)).await?;
        match found.remove(only_thing) {
            Some(ResolvedThing::Known(thing)) => *thing,
            _ => return Ok(BTreeSet::new()),
        }
    };
    let own_names = others.iter().filter(|name| thing.value.is_called(name));
    Ok(own_names.map(Name::to_string).collect())
}

fn thing_of(
    entry: &Entry,
    only_thing: Option<&Name>,
    other_names: &BTreeSet<String>,
    is_in_path: bool,
) -> Result<Name, InputError> {
    match (entry.thing.as_deref(), only_thing) {
        (None, Some(only_thing)) => Ok(only_thing.clone()),
        (Some(named), Some(only_thing))
            if named == &**only_thing
                || HardwareAddress::is_same(named, only_thing)
                || other_names.contains(named) =>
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
