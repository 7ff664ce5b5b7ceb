//! Selects the things of a domain that a query covers.

use std::collections::BTreeSet;

use serde::Deserialize;
use shared::{
    access::{Access, View},
    metrics::{self, ThingReadings},
    models::{Label, Thing},
    things,
};
use store::{Error, Name, PageRequest, Result, Stored};
use utoipa::IntoParams;

use crate::ThingSearch;

/// Matches the things that have all of the labels and, if any names are given, one of the names.
#[derive(Debug, Default)]
pub struct ThingFilter {
    pub names: BTreeSet<Name>,
    pub labels: Vec<Label>,
}

/// The query parameters that make a [`ThingFilter`].
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ThingsParams {
    /// Only these things, separated by commas.
    #[serde(default)]
    things: Vec<String>,
    /// Only things with this label, written as `key:value`. Repeat it to require several labels.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    label: Vec<Label>,
}

impl ThingsParams {
    pub fn into_filter(self) -> Result<ThingFilter> {
        let names = self
            .things
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::parse)
            .collect::<Result<_, String>>();
        Ok(ThingFilter {
            names: names.map_err(|why| Error::malformed("things", why))?,
            labels: self.label,
        })
    }
}

/// One page of the things that match a [`ThingFilter`].
#[derive(Default)]
pub struct SelectedThings {
    /// Sorted by name.
    pub things: Vec<ThingReadings>,
    /// The name after which the next page starts.
    pub next: Option<String>,
    /// The names in the filter that match no thing.
    pub unknown: Vec<Name>,
    /// How many items were skipped because their key is not a valid name.
    pub unreadable: usize,
}

/// Loads one page of matching things, and raises the request's capacity limits for that many
/// things.
pub async fn select_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    request: &PageRequest,
) -> Result<SelectedThings> {
    let selected = find_things(access, thing_filter, &ThingSearch::default(), request).await?;
    ThingReadings::load_field_models(&selected.things).await?;
    Ok(selected)
}

/// Like [`select_things`], but the things must also match `search`, and their field models are not
/// loaded.
pub(crate) async fn find_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    search: &ThingSearch,
    request: &PageRequest,
) -> Result<SelectedThings> {
    let labels = &thing_filter.labels;
    let is_match =
        |thing: &Thing| labels.iter().all(|label| label.matches(thing)) && search.matches(thing);
    if thing_filter.names.is_empty() {
        select_from_list(access, is_match, request).await
    } else {
        select_by_name(access, &thing_filter.names, is_match, request).await
    }
}

async fn select_from_list(
    access: &Access<View>,
    is_match: impl Fn(&Thing) -> bool,
    request: &PageRequest,
) -> Result<SelectedThings> {
    let page = things::list_stored(access, None, |thing| is_match(&thing.value), request).await?;
    let things: Vec<_> = page
        .items
        .into_iter()
        .map(|listed| ThingReadings::for_caller(access, listed.item))
        .collect();
    access.store().raise_limits_for_things(things.len());
    ThingReadings::load_sources(&things).await?;
    Ok(SelectedThings {
        things,
        next: page.next,
        unknown: Vec::new(),
        unreadable: page.unreadable,
    })
}

async fn select_by_name(
    access: &Access<View>,
    all_names: &BTreeSet<Name>,
    is_match: impl Fn(&Thing) -> bool,
    request: &PageRequest,
) -> Result<SelectedThings> {
    let mut remaining_names = all_names
        .iter()
        .filter(|name| Some(&***name) > request.after.as_deref());
    let names: Vec<Name> = remaining_names
        .by_ref()
        .take(request.limit)
        .cloned()
        .collect();
    let mut selected = SelectedThings {
        next: remaining_names
            .next()
            .and(names.last())
            .map(Name::to_string),
        ..SelectedThings::default()
    };
    access.store().raise_limits_for_things(names.len());
    let mut found = metrics::load_things(access, &names, Stored::is_live).await?;
    for name in names {
        let Some(thing) = found.remove(&name).filter(Stored::is_live) else {
            selected.unknown.push(name);
            continue;
        };
        if is_match(&thing.value) {
            selected
                .things
                .push(ThingReadings::for_caller(access, thing));
        }
    }
    ThingReadings::load_sources(&selected.things).await?;
    Ok(selected)
}
