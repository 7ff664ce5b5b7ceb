//! Reads the first few things that a rule covers, for a request whose cost must be bounded.

use shared::{
    access::{Access, Edit},
    models::Thing,
};
use store::{
    Name, PageRequest, Query, ReadConsistency, Result, Stored,
    pagination::{self, ListSource},
    schema::Table,
};

use crate::rule::Rule;

/// Some of the things that a rule covers, in order of name.
pub(crate) struct SampledThings {
    pub things: Vec<Stored<Thing>>,
    /// Whether the rule covers no other things.
    pub is_complete: bool,
    /// The names in the rule's `things` for which no thing exists.
    unknown: Vec<Name>,
}

impl SampledThings {
    pub async fn read(access: &Access<Edit>, rule: &Rule, limit: usize) -> Result<Self> {
        if rule.things.is_empty() {
            things_of_domain(access, rule, limit).await
        } else {
            named_things(access, rule, limit).await
        }
    }

    /// Says which named things do not exist, and whether the rule covers no thing at all.
    pub fn warnings(&self) -> Vec<String> {
        let warn =
            |name: &Name| format!("no thing is named `{name}`; the rule covers it once it exists");
        let mut warnings = Vec::from_iter(self.unknown.iter().map(warn));
        if self.things.is_empty() && self.is_complete {
            warnings.push("the rule covers no thing yet".into());
        }
        warnings
    }
}

async fn things_of_domain(
    access: &Access<Edit>,
    rule: &Rule,
    limit: usize,
) -> Result<SampledThings> {
    let source = ListSource::Query(Query::new(Table::Things, access.domain_name()));
    let request = PageRequest { limit, after: None };
    let covers = |thing: &Thing| rule.covers(thing);
    let page = pagination::list_entities(access.store(), source, &request, covers).await?;
    Ok(SampledThings {
        is_complete: page.next.is_none(),
        things: page.items.into_iter().map(|listed| listed.item).collect(),
        unknown: Vec::new(),
    })
}

async fn named_things(access: &Access<Edit>, rule: &Rule, limit: usize) -> Result<SampledThings> {
    let key = |name: &Name| Thing::key(access.domain_name(), name);
    let keys = rule.things.iter().map(key).collect();
    let store = access.store();
    let mut found = store.get_many(keys, ReadConsistency::Consistent).await?;
    let mut things = Vec::new();
    let mut unknown = Vec::new();
    for name in &rule.things {
        let thing = found.remove(&key(name)).and_then(Stored::<Thing>::decode);
        match thing.filter(Stored::is_live) {
            Some(thing) if rule.covers(&thing.value) => things.push(thing),
            Some(_) => {}
            None => unknown.push(name.clone()),
        }
    }
    let is_complete = things.len() <= limit;
    things.truncate(limit);
    Ok(SampledThings {
        things,
        is_complete,
        unknown,
    })
}
