//! Finds the things that a rule covers, and since when it has covered each.

use std::collections::BTreeSet;

use jiff::Timestamp;
use series::Zone;
use shared::{
    access::System,
    domains,
    metrics::{ThingReadings, skew::is_from_wrong_clock},
    models::{
        Domain, Thing,
        marks::{self, ENABLED, LABELLED, TRANSFERRED},
    },
};
use store::{
    Name, PageRequest, Query, ReadConsistency, Result, Stored,
    named_record::NamedRecord,
    pagination::{self, ListSource},
    records::DomainRecords,
    schema::Table,
};

use crate::{
    rule::Rule,
    rule_state::{self, StatePage},
    stored_rule::StoredRule,
};

const THINGS_PER_PAGE: usize = 250;
const STATES_PER_QUERY: usize = 1_000;

/// A rule together with one thing that it covers.
pub struct ApplicableRule<'a> {
    pub rule: &'a Rule,
    pub thing: CoveredThing,
}

/// A thing that a rule covers, with the times from which the rule applies to it.
pub struct CoveredThing {
    pub readings: ThingReadings,
    /// The domain's time zone.
    pub zone: Zone,
    /// When the thing or its domain was last enabled. The thing could not report before this time.
    pub enabled_at: Timestamp,
    /// When the rule last changed.
    pub rule_changed_at: Timestamp,
    /// The latest of `enabled_at`, `covered_since` and the last label change. A breach that was
    /// already over in the rows stored by then raises no alert.
    pub effective_since: Timestamp,
    /// Since when the rule, in its present form, has selected the thing. A breach that ended
    /// earlier raises no alert, however late its readings arrive.
    pub covered_since: Timestamp,
}

impl CoveredThing {
    pub(crate) fn new(
        records: &DomainRecords,
        domain: &Stored<Domain>,
        thing: Stored<Thing>,
        stored_rule: &StoredRule,
    ) -> Self {
        let now = records.store.now();
        // A missing time, or one that a fast server clock wrote, counts as long ago.
        let or_epoch = |time: Option<Timestamp>| {
            time.filter(|time| !is_from_wrong_clock(*time, now))
                .unwrap_or_default()
        };
        let rule_changed_at = or_epoch(Some(stored_rule.changed));
        let thing_enabled_at = or_epoch(thing.time_attribute(ENABLED));
        let domain_enabled_at = or_epoch(domain.time_attribute(ENABLED));
        let enabled_at = thing_enabled_at.max(domain_enabled_at);
        let labelled_at = or_epoch(thing.time_attribute(LABELLED));
        let covered_since = if stored_rule.rule.labels.is_empty() {
            rule_changed_at
        } else {
            rule_changed_at.max(labelled_at)
        };
        // The readings that a transfer has copied are history, however recently they were written.
        let covered_since = covered_since.max(or_epoch(thing.time_attribute(TRANSFERRED)));
        Self {
            readings: ThingReadings::new(&records.store, domain, thing),
            zone: domain.value.timezone.clone(),
            enabled_at,
            rule_changed_at,
            effective_since: covered_since.max(enabled_at).max(labelled_at),
            covered_since,
        }
    }
}

/// Lists one rule's things and states, page by page.
pub struct RuleCoverage {
    records: DomainRecords,
    domain: Stored<Domain>,
    name: Name,
    stored_rule: Option<StoredRule>,
}

impl RuleCoverage {
    /// `None` if the domain has been deleted. The rule itself need not exist.
    pub async fn read(system: &System, domain: &Name, rule: &Name) -> Result<Option<Self>> {
        let Some(domain) = domains::find_live(system.store(), domain).await? else {
            return Ok(None);
        };
        let records = Domain::records(system.store(), &domain);
        let stored_rule = records.get(StoredRule::sort_key(rule)).await?.value;
        Ok(Some(Self {
            records,
            domain,
            name: rule.clone(),
            stored_rule,
        }))
    }

    /// `None` if the rule has been deleted, or its domain is suspended.
    pub fn rule(&self) -> Option<&Rule> {
        self.stored_rule
            .as_ref()
            .filter(|_| !self.domain.value.suspended)
            .map(|stored| &stored.rule)
    }

    /// A page of the rule's stored states, including those of things that the rule no longer
    /// covers.
    pub async fn rule_states(&self, after: Option<&str>) -> Result<StatePage> {
        rule_state::read_page(&self.records, &self.name, after, None, THINGS_PER_PAGE).await
    }

    /// A page of the things that the rule covers and is not firing for, and the name after which
    /// the next page starts.
    pub async fn things_not_firing(
        &self,
        after: Option<&str>,
    ) -> Result<(Vec<CoveredThing>, Option<String>)> {
        let Some(stored_rule) = &self.stored_rule else {
            return Ok((Vec::new(), None));
        };
        let rule = &stored_rule.rule;
        let (mut things, next) = if rule.things.is_empty() {
            self.things_of_domain(rule, after).await?
        } else {
            self.things_named_by(rule, after).await?
        };
        things.retain(|thing| {
            thing.is_live()
                && !thing.value.disabled
                && rule.covers(&thing.value)
                && !marks::is_paused(&self.domain, thing)
        });
        if things.is_empty() {
            return Ok((Vec::new(), next));
        }
        let firing = self.firing_things(after, next.as_deref()).await?;
        let not_firing = things
            .into_iter()
            .filter(|thing| !firing.contains(&thing.value.thing))
            .map(|thing| CoveredThing::new(&self.records, &self.domain, thing, stored_rule))
            .collect();
        Ok((not_firing, next))
    }

    /// The things that the rule is firing for, among the names after `after`, up to and including
    /// `last`.
    async fn firing_things(
        &self,
        after: Option<&str>,
        last: Option<&str>,
    ) -> Result<BTreeSet<Name>> {
        let mut firing = BTreeSet::new();
        let mut after = after.map(str::to_owned);
        loop {
            let page = rule_state::read_page(
                &self.records,
                &self.name,
                after.as_deref(),
                last,
                STATES_PER_QUERY,
            )
            .await?;
            for (thing, state) in page.states {
                if state.is_firing() {
                    firing.insert(thing);
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(firing);
            }
        }
    }

    /// A page of the domain's things that have the rule's labels.
    async fn things_of_domain(
        &self,
        rule: &Rule,
        after: Option<&str>,
    ) -> Result<(Vec<Stored<Thing>>, Option<String>)> {
        let DomainRecords { store, domain, .. } = &self.records;
        let source = ListSource::Query(Query::new(Table::Things, domain));
        let request = PageRequest {
            limit: THINGS_PER_PAGE,
            after: after.map(str::to_owned),
        };
        let page =
            pagination::list_entities(store, source, &request, |thing| rule.covers(thing)).await?;
        let things = page.items.into_iter().map(|listed| listed.item).collect();
        Ok((things, page.next))
    }

    /// A page of the things in the rule's `things`.
    async fn things_named_by(
        &self,
        rule: &Rule,
        after: Option<&str>,
    ) -> Result<(Vec<Stored<Thing>>, Option<String>)> {
        let DomainRecords { store, domain, .. } = &self.records;
        let mut remaining = rule.things.iter().filter(|name| Some(&***name) > after);
        let names = Vec::from_iter(remaining.by_ref().take(THINGS_PER_PAGE));
        let has_more = remaining.next().is_some();
        let next = names
            .last()
            .filter(|_| has_more)
            .map(|last| last.to_string());
        let keys = names.iter().map(|name| Thing::key(domain, name)).collect();
        let found = store.get_many(keys, ReadConsistency::Consistent).await?;
        let things = found.into_values().filter_map(Stored::decode).collect();
        Ok((things, next))
    }
}
