//! Finds the faults that arise only when a thing's expressions and those of its profiles are
//! combined: a cycle, or more expressions than one thing may have.
//!
//! A change is refused only for a fault that it adds. A device's write can give a thing a label, and
//! is never refused for that. So a thing can already have a fault, and must remain editable.

use std::{collections::BTreeSet, sync::Arc};

use fields::{FieldModel, Profile, expressions};
use series::InputError;
use shared::{
    access::{Access, Edit},
    metrics::ProfileSource,
    models::Thing,
};
use store::{Change, Error, Query, Result, Stored, schema::Table};

/// Checks new and changed things against the domain's profiles.
#[derive(Clone)]
pub struct CombinationCheck {
    profiles: Arc<[Profile]>,
}

impl CombinationCheck {
    /// For a domain without profiles, this makes no call.
    pub async fn load<N>(access: &Access<N>) -> Result<Self> {
        let source = ProfileSource::new(access.records(), access.stored_domain());
        let mut profiles = source.load().await?;
        profiles.retain(|profile| expressions(&profile.fields).next().is_some());
        Ok(Self {
            profiles: profiles.into(),
        })
    }

    /// Fails if `new` has a fault that `old` does not have. `old` is `None` for a new thing.
    pub fn check(&self, old: Option<&Thing>, new: &Thing) -> Result<()> {
        // A fault within the thing's own settings is reported when the thing is validated.
        if self.profiles.is_empty() || fields::check_settings(&new.fields).is_err() {
            return Ok(());
        }
        let before = old.map(|old| old.field_model(&self.profiles));
        refuse_added_fault(new, &before.unwrap_or_default(), &self.profiles)
    }

    /// The same change, which also fails if [`Self::check`] does.
    pub fn guard(self, change: impl Change<Thing>) -> impl Change<Thing> {
        move |old: &Stored<Thing>| {
            let new = change(old)?;
            self.check(Some(&old.value), &new)?;
            Ok(new)
        }
    }
}

/// Fails if a thing would get a fault when the domain's profiles change from `before` to `after`.
/// Returns a warning if the request's time ran out before all things were checked.
pub(crate) async fn check_all_things(
    access: &Access<Edit>,
    before: &[Profile],
    after: &[Profile],
) -> Result<Option<String>> {
    if computing_parts(before) == computing_parts(after) {
        return Ok(None);
    }
    let query = Query::new(Table::Things, access.domain_name());
    let mut pages = access.store().query_pages(query);
    // Things with the same profiles and the same expressions of their own give the same result.
    let mut checked = BTreeSet::new();
    let mut count = 0;
    while let Some(items) = pages.next().await? {
        let things = items.into_iter().filter_map(Stored::<Thing>::decode);
        for thing in things.filter(Stored::is_live).map(|stored| stored.value) {
            if access.is_budget_spent() {
                return Ok(Some(format!(
                    "only the first {count} things were checked for expressions that do not fit \
                     together; the list of the domain's `fields` warns of any other"
                )));
            }
            count += 1;
            let profiles = before.iter().chain(after);
            let coverage = Vec::from_iter(profiles.map(|profile| profile.covers(&thing.labels)));
            let own = format!("{:?}", Vec::from_iter(expressions(&thing.fields)));
            if checked.insert((coverage, own)) {
                refuse_added_fault(&thing, &thing.field_model(before), after)?;
            }
        }
    }
    Ok(None)
}

/// All that decides which expressions the profiles give to a thing.
fn computing_parts(profiles: &[Profile]) -> Vec<impl PartialEq> {
    let mut parts = Vec::new();
    for profile in profiles {
        let computed = Vec::from_iter(expressions(&profile.fields));
        if !computed.is_empty() {
            parts.push((&profile.labels, computed));
        }
    }
    parts
}

/// Fails if, with `profiles`, the thing has an unusable expression that was not unusable `before`.
fn refuse_added_fault(thing: &Thing, before: &FieldModel, profiles: &[Profile]) -> Result<()> {
    let known = BTreeSet::from_iter(before.unusable_expressions().map(|(field, _)| field));
    let after = thing.field_model(profiles);
    let mut faults = after.unusable_expressions();
    let Some((field, reason)) = faults.find(|(field, _)| !known.contains(field)) else {
        return Ok(());
    };
    let involved = profiles
        .iter()
        .filter(|profile| profile.covers(&thing.labels))
        .filter(|profile| expressions(&profile.fields).next().is_some());
    let names = Vec::from_iter(involved.map(|profile| format!("`{}`", profile.name)));
    let detail = format!(
        "the expressions of the thing `{}` and its profiles would not fit together: {reason}. Its \
         profiles with expressions are {}",
        thing.thing,
        names.join(", ")
    );
    let error = InputError::for_field(&format!("fields.{field}.expression"), detail);
    Err(Error::Invalid(vec![error]))
}
