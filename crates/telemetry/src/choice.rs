//! Which of a domain's things a query is about.

use std::collections::BTreeSet;

use shared::{
    access::{Access, View},
    metrics::{self, History},
    models::Label,
    things,
};
use store::{Name, PageRequest, Result, Stored};

/// The things that have one of the names, if there are any, and all of the labels.
#[derive(Debug, Default)]
pub struct Choice {
    pub names: BTreeSet<Name>,
    pub labels: Vec<Label>,
}

#[derive(Default)]
pub struct Chosen {
    /// By name.
    pub things: Vec<History>,
    /// The name after which the next page starts.
    pub next: Option<String>,
    /// Names that no thing has.
    pub unknown: Vec<Name>,
    /// Items passed over because their key is no valid name.
    pub unreadable: usize,
}

pub async fn choose(access: &Access<View>, choice: &Choice, request: &PageRequest) -> Result<Chosen> {
    let history = |thing| History::new(access.store(), access.stored_domain(), thing).strict();
    if choice.names.is_empty() {
        let page = things::list(access, None, &choice.labels, request).await?;
        let things: Vec<_> = page.items.into_iter().map(|listed| history(listed.item)).collect();
        access.store().allow_for_things(things.len());
        History::load_sources(&things).await?;
        return Ok(Chosen { things, next: page.next, unknown: Vec::new(), unreadable: page.unreadable });
    }
    let mut left = choice.names.iter().filter(|name| Some(&***name) > request.after.as_deref());
    let names: Vec<Name> = left.by_ref().take(request.limit).cloned().collect();
    let mut chosen = Chosen { next: left.next().and(names.last()).map(Name::to_string), ..Chosen::default() };
    access.store().allow_for_things(names.len());
    let mut found = metrics::find_things(access, &names, Stored::is_live).await?;
    for name in names {
        match found.remove(&name).filter(Stored::is_live) {
            Some(thing) if choice.labels.iter().all(|label| label.is_on(&thing.value)) => {
                chosen.things.push(history(thing))
            }
            Some(_) => {}
            None => chosen.unknown.push(name),
        }
    }
    History::load_sources(&chosen.things).await?;
    Ok(chosen)
}
