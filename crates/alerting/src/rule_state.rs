//! Where a rule stands with a thing. It is written at transitions and for timers, never for a reading as such.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    domains,
    metrics::{self, skew::is_from_wrong_clock},
    models::Domain,
};
use store::{
    Key, Name, Query, ReadConsistency, Result, SortKeyCondition, records::DomainRecords,
    schema::Table,
};

use crate::{Rule, rules};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleState {
    /// The alert that is firing.
    pub(crate) alert: Option<Name>,
    /// The last one that has ended.
    pub(crate) previous: Option<Name>,
    /// The time of the last transition. Of the rows before it, only the value that still held then counts.
    pub from: Option<Timestamp>,
    /// The [`super::CoveredThing::effective_since`] under which the last transition was made.
    #[serde(rename = "floor")]
    pub effective_since: Option<Timestamp>,
    /// When its job was last set to run.
    pub timer: Option<Timestamp>,
    /// The date, in the domain's zone, on which a late alert was last notified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) late_notice_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrivals: Option<ArrivalRun>,
}

/// For a rule of silence: an unbroken run of arrivals that the thing's newest row does not show.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ArrivalRun {
    pub first: Timestamp,
    /// To save writes, it is up to half of `silent_for` behind.
    pub last: Timestamp,
}

impl ArrivalRun {
    /// The run with one more arrival. `None` if that is not worth a write.
    pub fn extended(
        run: Option<Self>,
        arrival: Timestamp,
        silence: SignedDuration,
    ) -> Option<Self> {
        match run {
            Some(run) if arrival <= run.last + silence / 2 => None,
            Some(run) if arrival < run.overdue_at(silence) => Some(Self {
                last: arrival,
                ..run
            }),
            _ => Some(Self {
                first: arrival,
                last: arrival,
            }),
        }
    }

    /// When the thing is certain to have been silent for `silence`.
    pub fn overdue_at(self, silence: SignedDuration) -> Timestamp {
        self.last + silence / 2 + silence
    }
}

impl RuleState {
    pub fn is_firing(&self) -> bool {
        self.alert.is_some()
    }

    /// Drops the times that were written while the server's clock was ahead.
    pub(crate) fn without_future_times(mut self, now: Timestamp) -> Self {
        self.from.take_if(|from| is_from_wrong_clock(*from, now));
        self.arrivals
            .take_if(|run| is_from_wrong_clock(run.last, now));
        self
    }
}

pub(crate) fn sort_key(rule: &str, thing: &str) -> String {
    format!("watch#{rule}#{thing}")
}

pub struct RuleWithState {
    pub rule: Rule,
    pub state: RuleState,
}

/// The rules that cover a thing, as of a few seconds ago. It makes no call in a domain that has none.
pub async fn rules_with_state(
    system: &System,
    domain: &Name,
    name: &Name,
) -> Result<Vec<RuleWithState>> {
    let (Some(domain), Some(thing)) =
        metrics::find_domain_and_thing(system, domain, name, ReadConsistency::Cached).await?
    else {
        return Ok(Vec::new());
    };
    let records = Domain::records(system.store(), &domain);
    let mut rules = rules::load_rules(&records, &domain).await?;
    rules.retain(|stored| stored.rule.covers(&thing.value));
    let watches = records
        .get_many::<RuleState>(&Vec::from_iter(
            rules.iter().map(|stored| sort_key(&stored.rule.name, name)),
        ))
        .await?;
    let pairs = rules.into_iter().zip(watches);
    let now = system.store().now();
    Ok(pairs
        .map(|(stored, slot)| RuleWithState {
            rule: stored.rule,
            state: slot.value.unwrap_or_default().without_future_times(now),
        })
        .collect())
}

/// By a consistent read. There are none in a domain that is gone.
pub async fn rule_names(system: &System, domain: &Name) -> Result<Vec<Name>> {
    let Some(domain) = domains::find_live(system.store(), domain).await? else {
        return Ok(Vec::new());
    };
    Ok(
        rules::load_rules(&Domain::records(system.store(), &domain), &domain)
            .await?
            .into_iter()
            .map(|stored| stored.rule.name)
            .collect(),
    )
}

/// A page of the things that a rule has a watch on, from `after` up to `last`, and where the next page starts.
pub(crate) async fn page(
    records: &DomainRecords,
    rule: &Name,
    (after, last): (Option<&str>, Option<&str>),
    limit: usize,
) -> Result<(Vec<(Name, RuleState)>, Option<String>)> {
    // No name has a space or a tilde, which sort below and above all that names have.
    let bounds = [
        format!("{} ", after.unwrap_or_default()),
        last.unwrap_or("~").to_owned(),
    ]
    .map(|thing| sort_key(rule, &thing));
    let [low, high] = bounds;
    if low > high {
        return Ok((Vec::new(), None));
    }
    let found = records
        .store
        .query(&Query {
            limit,
            ..records.query(SortKeyCondition::Between(low, high))
        })
        .await?;
    let thing = |item| {
        Key::from_item(Table::Records, item)
            .sort
            .rsplit('#')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let mut watches = Vec::new();
    for item in &found.items {
        watches.extend(thing(item).parse().ok().zip(records.decode(item)?));
    }
    Ok((watches, found.next.as_ref().map(thing)))
}
