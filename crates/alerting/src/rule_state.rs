//! The state of a rule for one thing. An ordinary reading causes no write of the state.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use series::Zone;
use shared::{
    access::System,
    metrics::{self, skew::is_from_wrong_clock},
    models::Domain,
};
use store::{
    Item, Key, Name, Query, ReadConsistency, Result, SortKeyCondition, records::DomainRecords,
    schema::Table,
};

use crate::{rule::Rule, stored_rule::load_rules};

/// The body of a `watch#RULE#THING` record.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleState {
    /// The id of the alert that is firing.
    pub(crate) alert: Option<Name>,
    /// The id of the last alert that ended, apart from those that a snooze muted.
    pub(crate) previous: Option<Name>,
    /// Replaces `previous` for the channels that alerts have escalated to, since those channels do
    /// not hear of every alert.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) last_escalated: BTreeMap<Name, Name>,
    /// The time of the last transition. Of the rows before this time, only the latest value counts.
    pub from: Option<Timestamp>,
    /// The [`crate::coverage::CoveredThing::effective_since`] that applied at the last transition.
    /// `None` if the last alert was closed by a change, and not resolved by readings.
    #[serde(rename = "floor")]
    pub effective_since: Option<Timestamp>,
    /// The time for which the [`crate::RuleTimer`] job was last scheduled.
    pub timer: Option<Timestamp>,
    /// The date, in the domain's time zone, of the last notification of a late alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) late_notice_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrivals: Option<ArrivalRun>,
}

/// For a silence rule: a run of arrivals with no long gap, whose times cannot be derived from the
/// thing's newest row.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ArrivalRun {
    pub first: Timestamp,
    /// The latest arrival. To save writes, this can lag by up to half of `silent_for`.
    pub last: Timestamp,
}

impl ArrivalRun {
    /// Adds an arrival to the run, or starts a new run after a gap. `None` if the arrival is too
    /// close to the last one to be worth a write.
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

/// A rule together with its state for one thing.
pub struct RuleWithState {
    pub rule: Rule,
    pub state: RuleState,
    /// The domain's time zone.
    pub zone: Zone,
}

/// The rules that cover a thing, each with its state. The domain and the thing may come from the
/// cache, so the set of rules can be a few seconds old. In a domain without rules, no record is
/// read.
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
    let mut rules = load_rules(&records, &domain).await?;
    rules.retain(|stored| stored.rule.covers(&thing.value));
    let sort_keys = Vec::from_iter(rules.iter().map(|stored| sort_key(&stored.rule.name, name)));
    let states = records.get_many::<RuleState>(&sort_keys).await?;
    let now = system.store().now();
    Ok(rules
        .into_iter()
        .zip(states)
        .map(|(stored, state)| RuleWithState {
            rule: stored.rule,
            state: state.value.unwrap_or_default().without_future_times(now),
            zone: domain.value.timezone.clone(),
        })
        .collect())
}

/// One page of a rule's states.
#[derive(Default)]
pub struct StatePage {
    /// Each state with the name of its thing.
    pub states: Vec<(Name, RuleState)>,
    /// The thing after which the next page starts. `None` on the last page.
    pub next: Option<String>,
}

/// Reads a page of the rule's states, for the things whose names come after `after`, up to and
/// including `last`.
pub(crate) async fn read_page(
    records: &DomainRecords,
    rule: &Name,
    after: Option<&str>,
    last: Option<&str>,
    limit: usize,
) -> Result<StatePage> {
    // A space sorts before every character that a name can contain, and a tilde after.
    let low = sort_key(rule, &format!("{} ", after.unwrap_or_default()));
    let high = sort_key(rule, last.unwrap_or("~"));
    if low > high {
        return Ok(StatePage::default());
    }
    let query = Query {
        limit,
        ..records.query(SortKeyCondition::Between(low, high))
    };
    let page = records.store.query(&query).await?;
    let mut states = Vec::new();
    for item in &page.items {
        let thing = thing_name(item).parse().ok();
        states.extend(thing.zip(records.decode(item)?));
    }
    Ok(StatePage {
        states,
        next: page.next.as_ref().map(thing_name),
    })
}

/// The last part of a state record's sort key.
fn thing_name(item: &Item) -> String {
    let key = Key::from_item(Table::Records, item);
    key.sort.rsplit('#').next().unwrap_or_default().to_owned()
}
