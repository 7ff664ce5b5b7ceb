//! Which things a rule covers and since when, as things come, go and change.

use std::collections::BTreeSet;

use jiff::Timestamp;
use shared::{
    access::System,
    domains,
    jobs::{self, Task},
    metrics::{History, skew::is_from_wrong_clock},
    models::{
        Domain, Thing,
        marks::{self, ENABLED, LABELLED},
    },
};
use store::{
    Freshness, Listed, Name, PageRequest, Query, Result, Stored,
    list::{self, Source},
    records::Shelf,
    schema::Table,
};

use crate::{
    ApplyRule, Rule, Watch, rules,
    watch::{self, rule_names},
};

const PAGE: usize = 250;

/// A thing that a rule covers.
pub struct Ward {
    pub history: History,
    /// It could not report before this.
    pub enabled: Timestamp,
    /// When the rule last changed.
    pub changed: Timestamp,
    /// The last of those, and of a change of labels. What was over by then is no news.
    pub floor: Timestamp,
    /// Since when the rule, as it is, has selected the thing. A breach that ended earlier raises no alert, however
    /// late its readings arrive.
    pub covered_since: Timestamp,
}

impl Ward {
    pub(crate) fn new(
        shelf: &Shelf,
        domain: &Stored<Domain>,
        thing: Stored<Thing>,
        rule: &Rule,
        changed: Timestamp,
    ) -> Self {
        let now = shelf.store.now();
        let valid = |time: Option<Timestamp>| time.filter(|time| !is_from_wrong_clock(*time, now)).unwrap_or_default();
        let changed = valid(Some(changed));
        let enabled = valid(thing.time(ENABLED)).max(valid(domain.time(ENABLED)));
        let labelled = valid(thing.time(LABELLED));
        let floor = changed.max(enabled).max(labelled);
        let covered_since = if rule.labels.is_empty() { changed } else { changed.max(labelled) };
        Self { history: History::new(&shelf.store, domain, thing), enabled, changed, floor, covered_since }
    }
}

/// One rule, for going through its things page by page.
pub struct Wards {
    shelf: Shelf,
    domain: Stored<Domain>,
    name: Name,
    filed: Option<rules::Filed>,
}

/// `None` if the domain is gone.
pub async fn wards(system: &System, domain: &Name, rule: &Name) -> Result<Option<Wards>> {
    let Some(domain) = domains::current(system.store(), domain).await? else { return Ok(None) };
    let shelf = Domain::records(system.store(), &domain);
    let filed = shelf.get(rules::sort_key(rule)).await?.value;
    Ok(Some(Wards { shelf, domain, name: rule.clone(), filed }))
}

/// Has each of the domain's rules look at all its things.
pub async fn review_rules(system: &System, domain: &Name) -> Result<()> {
    let tasks = rule_names(system, domain).await?.into_iter().map(|rule| ApplyRule { domain: domain.clone(), rule });
    let tasks = Vec::from_iter(tasks);
    system
        .store()
        .write_each(tasks.iter().map(|task| jobs::queue(task, system.store().now())).collect::<Result<_>>()?)
        .await?;
    system.note_urgent(tasks.iter().map(Task::name));
    Ok(())
}

impl Wards {
    /// `None` if it is deleted, or its domain is suspended.
    pub fn rule(&self) -> Option<&Rule> {
        self.filed.as_ref().filter(|_| !self.domain.value.suspended).map(|filed| &filed.rule)
    }

    /// The things that it has a watch on, covered or not, and where the next page starts.
    pub async fn watched(&self, after: Option<&str>) -> Result<(Vec<(Name, Watch)>, Option<String>)> {
        watch::page(&self.shelf, &self.name, (after, None), PAGE).await
    }

    /// The things that it covers and is not firing for, and where the next page starts.
    pub async fn calm(&self, after: Option<&str>) -> Result<(Vec<Ward>, Option<String>)> {
        let Some(rules::Filed { rule, changed }) = &self.filed else { return Ok((Vec::new(), None)) };
        let (mut things, next) = self.things(rule, after).await?;
        things.retain(|thing| thing.is_live() && !thing.value.disabled && rule.covers(&thing.value));
        things.retain(|thing| !marks::is_paused(&self.domain, thing));
        let (mut firing, mut from) = (BTreeSet::new(), after.map(str::to_owned));
        while !things.is_empty() {
            let (watches, more) =
                watch::page(&self.shelf, &self.name, (from.as_deref(), next.as_deref()), 1_000).await?;
            firing.extend(watches.into_iter().filter(|(_, watch)| watch.is_firing()).map(|(thing, _)| thing));
            let Some(more) = more else { break };
            from = Some(more);
        }
        let calm = things.into_iter().filter(|thing| !firing.contains(&thing.value.thing));
        Ok((calm.map(|thing| Ward::new(&self.shelf, &self.domain, thing, rule, *changed)).collect(), next))
    }

    async fn things(&self, rule: &Rule, after: Option<&str>) -> Result<(Vec<Stored<Thing>>, Option<String>)> {
        let Shelf { store, domain, .. } = &self.shelf;
        if rule.things.is_empty() {
            let (source, after) = (Source::Query(Query::new(Table::Things, domain)), after.map(str::to_owned));
            let page =
                list::entities(store, source, &PageRequest { limit: PAGE, after }, |thing| rule.covers(thing)).await?;
            return Ok((page.items.into_iter().map(|Listed { item, .. }| item).collect(), page.next));
        }
        let mut left = rule.things.iter().filter(|name| Some(&***name) > after);
        let names = Vec::from_iter(left.by_ref().take(PAGE));
        let found =
            store.get_many(names.iter().map(|name| Thing::key(domain, name)).collect(), Freshness::Consistent).await?;
        Ok((
            found.into_values().filter_map(Stored::decode).collect(),
            left.next().and(names.last()).map(|last| last.to_string()),
        ))
    }
}
