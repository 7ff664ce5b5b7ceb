//! Which of a domain's things a query is about.

use std::collections::BTreeSet;

use shared::{
    access::{Access, View},
    metrics::{self, ThingReadings},
    models::Label,
    things,
};
use store::{Name, PageRequest, Result, Stored};

/// The things that have one of the names, if there are any, and all of the labels.
#[derive(Debug, Default)]
pub struct ThingFilter {
    pub names: BTreeSet<Name>,
    pub labels: Vec<Label>,
}

#[derive(Default)]
pub struct SelectedThings {
    /// By name.
    pub things: Vec<ThingReadings>,
    /// The name after which the next page starts.
    pub next: Option<String>,
    /// Names that no thing has.
    pub unknown: Vec<Name>,
    /// Items passed over because their key is no valid name.
    pub unreadable: usize,
}

pub async fn select_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
    request: &PageRequest,
) -> Result<SelectedThings> {
    let history =
        |thing| ThingReadings::new(access.store(), access.stored_domain(), thing).strict();
    if thing_filter.names.is_empty() {
        let page = things::list(access, None, &thing_filter.labels, request).await?;
        let things: Vec<_> = page
            .items
            .into_iter()
            .map(|listed| history(listed.item))
            .collect();
        access.store().raise_limits_for_things(things.len());
        ThingReadings::load_sources(&things).await?;
        return Ok(SelectedThings {
            things,
            next: page.next,
            unknown: Vec::new(),
            unreadable: page.unreadable,
        });
    }
    let mut left = thing_filter
        .names
        .iter()
        .filter(|name| Some(&***name) > request.after.as_deref());
    let names: Vec<Name> = left.by_ref().take(request.limit).cloned().collect();
    let mut chosen = SelectedThings {
        next: left.next().and(names.last()).map(Name::to_string),
        ..SelectedThings::default()
    };
    access.store().raise_limits_for_things(names.len());
    let mut found = metrics::load_things(access, &names, Stored::is_live).await?;
    for name in names {
        match found.remove(&name).filter(Stored::is_live) {
            Some(thing)
                if thing_filter
                    .labels
                    .iter()
                    .all(|label| label.matches(&thing.value)) =>
            {
                chosen.things.push(history(thing))
            }
            Some(_) => {}
            None => chosen.unknown.push(name),
        }
    }
    ThingReadings::load_sources(&chosen.things).await?;
    Ok(chosen)
}
