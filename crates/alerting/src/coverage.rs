//! Which things a rule covers and since when, as things come, go and change.

use std::collections::BTreeSet;

use jiff::Timestamp;
use shared::{
    access::System,
    domains,
    jobs::{self, Task},
    metrics::{ThingReadings, skew::is_from_wrong_clock},
    models::{
        Domain, Thing,
        marks::{self, ENABLED, LABELLED},
    },
};
use store::{
    Name, PageItem, PageRequest, Query, ReadConsistency, Result, Stored,
    pagination::{self, ListSource},
    records::DomainRecords,
    schema::Table,
};

use crate::{
    ApplyRule, Rule, RuleState,
    rule_state::{self, rule_names},
    rules,
};

const PAGE: usize = 250;

/// A thing that a rule covers.
pub struct CoveredThing {
    pub readings: ThingReadings,
    /// It could not report before this.
    pub enabled_at: Timestamp,
    /// When the rule last changed.
    pub rule_changed_at: Timestamp,
    /// The last of those, and of a change of labels. What was over by then is no news.
    pub effective_since: Timestamp,
    /// Since when the rule, as it is, has selected the thing. A breach that ended earlier raises no alert, however
    /// late its readings arrive.
    pub covered_since: Timestamp,
}

impl CoveredThing {
    pub(crate) fn new(
        records: &DomainRecords,
        domain: &Stored<Domain>,
        thing: Stored<Thing>,
        rule: &Rule,
        changed: Timestamp,
    ) -> Self {
        let now = records.store.now();
        let valid = |time: Option<Timestamp>| {
            time.filter(|time| !is_from_wrong_clock(*time, now))
                .unwrap_or_default()
        };
        let changed = valid(Some(changed));
        let enabled =
            valid(thing.time_attribute(ENABLED)).max(valid(domain.time_attribute(ENABLED)));
        let labelled = valid(thing.time_attribute(LABELLED));
        let floor = changed.max(enabled).max(labelled);
        let covered_since = if rule.labels.is_empty() {
            changed
        } else {
            changed.max(labelled)
        };
        Self {
            readings: ThingReadings::new(&records.store, domain, thing),
            enabled_at: enabled,
            rule_changed_at: changed,
            effective_since: floor,
            covered_since,
        }
    }
}

/// One rule, for going through its things page by page.
pub struct RuleCoverage {
    records: DomainRecords,
    domain: Stored<Domain>,
    name: Name,
    stored_rule: Option<rules::StoredRule>,
}

/// `None` if the domain is gone.
pub async fn rule_coverage(
    system: &System,
    domain: &Name,
    rule: &Name,
) -> Result<Option<RuleCoverage>> {
    let Some(domain) = domains::find_live(system.store(), domain).await? else {
        return Ok(None);
    };
    let records = Domain::records(system.store(), &domain);
    let stored = records.get(rules::sort_key(rule)).await?.value;
    Ok(Some(RuleCoverage {
        records,
        domain,
        name: rule.clone(),
        stored_rule: stored,
    }))
}

/// Has each of the domain's rules look at all its things.
pub async fn queue_rule_jobs(system: &System, domain: &Name) -> Result<()> {
    let tasks = rule_names(system, domain)
        .await?
        .into_iter()
        .map(|rule| ApplyRule {
            domain: domain.clone(),
            rule,
        });
    let tasks = Vec::from_iter(tasks);
    system
        .store()
        .write_each(
            tasks
                .iter()
                .map(|task| jobs::queue(task, system.store().now()))
                .collect::<Result<_>>()?,
        )
        .await?;
    system.mark_urgent(tasks.iter().map(Task::name));
    Ok(())
}

impl RuleCoverage {
    /// `None` if it is deleted, or its domain is suspended.
    pub fn rule(&self) -> Option<&Rule> {
        self.stored_rule
            .as_ref()
            .filter(|_| !self.domain.value.suspended)
            .map(|stored| &stored.rule)
    }

    /// The things that it has a watch on, covered or not, and where the next page starts.
    pub async fn rule_states(
        &self,
        after: Option<&str>,
    ) -> Result<(Vec<(Name, RuleState)>, Option<String>)> {
        rule_state::page(&self.records, &self.name, (after, None), PAGE).await
    }

    /// The things that it covers and is not firing for, and where the next page starts.
    pub async fn things_not_firing(
        &self,
        after: Option<&str>,
    ) -> Result<(Vec<CoveredThing>, Option<String>)> {
        let Some(rules::StoredRule { rule, changed }) = &self.stored_rule else {
            return Ok((Vec::new(), None));
        };
        let (mut things, next) = self.things(rule, after).await?;
        things
            .retain(|thing| thing.is_live() && !thing.value.disabled && rule.covers(&thing.value));
        things.retain(|thing| !marks::is_paused(&self.domain, thing));
        let mut firing = BTreeSet::new();
        let mut from = after.map(str::to_owned);
        while !things.is_empty() {
            let (watches, more) = rule_state::page(
                &self.records,
                &self.name,
                (from.as_deref(), next.as_deref()),
                1_000,
            )
            .await?;
            firing.extend(
                watches
                    .into_iter()
                    .filter(|(_, watch)| watch.is_firing())
                    .map(|(thing, _)| thing),
            );
            let Some(more) = more else { break };
            from = Some(more);
        }
        let calm = things
            .into_iter()
            .filter(|thing| !firing.contains(&thing.value.thing));
        Ok((
            calm.map(|thing| CoveredThing::new(&self.records, &self.domain, thing, rule, *changed))
                .collect(),
            next,
        ))
    }

    async fn things(
        &self,
        rule: &Rule,
        after: Option<&str>,
    ) -> Result<(Vec<Stored<Thing>>, Option<String>)> {
        let DomainRecords { store, domain, .. } = &self.records;
        if rule.things.is_empty() {
            let source = ListSource::Query(Query::new(Table::Things, domain));
            let after = after.map(str::to_owned);
            let page = pagination::list_entities(
                store,
                source,
                &PageRequest { limit: PAGE, after },
                |thing| rule.covers(thing),
            )
            .await?;
            return Ok((
                page.items
                    .into_iter()
                    .map(|PageItem { item, .. }| item)
                    .collect(),
                page.next,
            ));
        }
        let mut left = rule.things.iter().filter(|name| Some(&***name) > after);
        let names = Vec::from_iter(left.by_ref().take(PAGE));
        let found = store
            .get_many(
                names.iter().map(|name| Thing::key(domain, name)).collect(),
                ReadConsistency::Consistent,
            )
            .await?;
        Ok((
            found.into_values().filter_map(Stored::decode).collect(),
            left.next().and(names.last()).map(|last| last.to_string()),
        ))
    }
}
