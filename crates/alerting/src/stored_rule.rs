//! How a domain's rules are stored, and the version on the domain's item that lets them be cached.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    domains,
    models::{
        Domain,
        marks::{RULES_VERSION, rules_version},
    },
};
use store::{
    Name, Result, SortKeyCondition, Stored, Write,
    named_record::{self, NamedRecord},
    records::DomainRecords,
};

use crate::rule::Rule;

/// The body of a `rule#NAME` record.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredRule {
    pub rule: Rule,
    /// When the rule last changed in anything but `channels`, `escalate` and `repeat_every`. A
    /// breach that ended earlier raises no alert.
    pub changed: Timestamp,
}

impl NamedRecord for StoredRule {
    const PREFIX: &'static str = "rule#";
    const NOUN: &'static str = "rule";
    type Reply = Rule;

    fn into_reply(self) -> Rule {
        self.rule
    }
}

/// Loads all the domain's rules. They may come from the cache, but are at least as new as `domain`.
pub(crate) async fn load_rules(
    records: &DomainRecords,
    domain: &Stored<Domain>,
) -> Result<Vec<StoredRule>> {
    let Some(version) = rules_version(domain) else {
        return Ok(Vec::new());
    };
    let query = records.query(SortKeyCondition::Prefix(StoredRule::PREFIX.into()));
    let items = records.store.query_cached(query, version).await?;
    records.decode_all(&items)
}

/// The names of the domain's rules, by a consistent read. Empty if the domain has been deleted.
pub(crate) async fn rule_names(system: &System, domain: &Name) -> Result<Vec<Name>> {
    let Some(domain) = domains::find_live(system.store(), domain).await? else {
        return Ok(Vec::new());
    };
    let records = Domain::records(system.store(), &domain);
    let rules = load_rules(&records, &domain).await?;
    Ok(rules.into_iter().map(|stored| stored.rule.name).collect())
}

/// The write that gives the domain's rules a new version, which invalidates cached copies.
///
/// Its condition fails if the domain's item has changed since it was read. Every change of a rule
/// and every deletion of a channel includes this write, so no rule can name a deleted channel.
pub(crate) fn update_rules_version(domain: &Stored<Domain>, has_rules: bool) -> Write {
    named_record::update_version(domain, RULES_VERSION, has_rules)
}
