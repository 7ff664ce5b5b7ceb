//! Setting, reading and deleting a domain's rules.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit, View},
    jobs,
    models::{
        Domain, Thing,
        marks::{RULES_VERSION, rules_version},
    },
};
use store::{
    Backoff, Error, Name, Page, PageItem, PageRequest, ReadConsistency, Result, SortKeyCondition,
    Stored, Write, random_id,
    records::{self, DomainRecords},
    text,
};

use crate::{ApplyRule, Rule, channels};

const RULE: &str = "rule#";
const MAX_RULES: usize = 100;
const MAX_BYTES: usize = 32 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredRule {
    pub rule: Rule,
    /// When it last changed in more than its notices. A breach that ended earlier raises no alert.
    pub changed: Timestamp,
}

pub(crate) fn sort_key(rule: &str) -> String {
    format!("{RULE}{rule}")
}

/// The rules as of that version of the domain, or later.
pub(crate) async fn load_rules(
    records: &DomainRecords,
    domain: &Stored<Domain>,
) -> Result<Vec<StoredRule>> {
    let Some(stamp) = rules_version(domain) else {
        return Ok(Vec::new());
    };
    records.decode_all(
        &records
            .store
            .query_cached(records.query(SortKeyCondition::Prefix(RULE.into())), stamp)
            .await?,
    )
}

/// Fails its condition if any rule or channel has changed since `domain` was read, which keeps them consistent.
pub(crate) fn update_rules_version(domain: &Stored<Domain>, has_rules: bool) -> Write {
    let stamp = if has_rules {
        store::UpdateAction::set(RULES_VERSION, text(random_id()))
    } else {
        store::UpdateAction::Remove(RULES_VERSION)
    };
    Write::update(
        domain.key(),
        [vec![stamp], domain.version_updates()].concat(),
    )
    .when(domain.unchanged_condition())
}

impl Rule {
    fn differs_only_in_notices(&self, other: &Self) -> bool {
        *self
            == Self {
                channels: self.channels.clone(),
                repeat_every: self.repeat_every,
                ..other.clone()
            }
    }

    pub fn etag(&self) -> String {
        records::etag(self)
    }
}

pub async fn get(access: &Access<View>, name: &Name) -> Result<Rule> {
    Ok(access
        .records()
        .get::<StoredRule>(sort_key(name))
        .await?
        .value
        .ok_or(Error::NotFound("rule"))?
        .rule)
}

/// By name.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Rule>> {
    let records = access.records();
    let mut paginator = records.paginator(
        records.query(SortKeyCondition::Prefix(RULE.into())),
        request,
    )?;
    while let Some(found) = records.read_page::<_, StoredRule>(&mut paginator).await? {
        paginator.extend(
            found
                .into_iter()
                .map(|PageItem { position, item }| PageItem {
                    position,
                    item: item.rule,
                }),
        );
    }
    Ok(paginator.finish())
}

/// Returns whether it is new. `allow` is given the tag of the rule that it would replace.
pub async fn put(
    access: &Access<Edit>,
    rule: &Rule,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<bool> {
    rule.check().map_err(|flaw| Error::Invalid(vec![flaw]))?;
    if serde_json::to_vec(rule).map_err(Error::storage)?.len() > MAX_BYTES {
        return Err(Error::TooLarge(
            "a rule takes at most 32 KiB as JSON; give the things a label".into(),
        ));
    }
    Ok(!replace(access, &rule.name, Some(rule), allow).await?)
}

pub async fn delete(
    access: &Access<Edit>,
    name: &Name,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    replace(access, name, None, allow)
        .await?
        .then_some(())
        .ok_or(Error::NotFound("rule"))
}

/// Returns whether there was a rule of that name.
async fn replace(
    access: &Access<Edit>,
    name: &Name,
    new: Option<&Rule>,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<bool> {
    let records = access.records();
    let mut backoff = Backoff::default();
    loop {
        let domain = access.current_domain().await?;
        let all = load_rules(&records, &domain).await?;
        let old = all
            .iter()
            .map(|stored| &stored.rule)
            .find(|rule| rule.name == *name);
        allow(old.map(Rule::etag))?;
        let Some(entry) = access.audit_log().change_entry("rule", name, old, new)? else {
            return Ok(old.is_some());
        };
        let count = all.len() + usize::from(new.is_some()) - usize::from(old.is_some());
        if count > MAX_RULES {
            return Err(Error::invalid(
                "name",
                format!("a domain has at most {MAX_RULES} rules; one can cover many things"),
            ));
        }
        let change = match new {
            Some(rule) => {
                channels::require_channels(&records, &rule.channels).await?;
                let same = all
                    .iter()
                    .find(|stored| stored.rule.differs_only_in_notices(rule));
                let changed = same.map_or(access.now(), |stored| stored.changed);
                records.put(
                    &sort_key(name),
                    &StoredRule {
                        rule: rule.clone(),
                        changed,
                    },
                    None,
                )?
            }
            None => Write::delete(records.key(&sort_key(name))),
        };
        let review = jobs::queue(
            &ApplyRule {
                domain: access.domain_name().clone(),
                rule: name.clone(),
            },
            access.now(),
        )?;
        if access
            .store()
            .commit(vec![
                change,
                update_rules_version(&domain, count > 0),
                review,
                entry,
            ])
            .await?
        {
            return Ok(old.is_some());
        }
        backoff.wait().await?;
    }
}

/// The names in the rule's `things` that no thing has.
pub async fn unknown_things(access: &Access<Edit>, rule: &Rule) -> Result<Vec<Name>> {
    let key = |name: &Name| Thing::key(access.domain_name(), name);
    let mut found = access
        .store()
        .get_many(
            rule.things.iter().map(key).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    let mut exists = |name| {
        found
            .remove(&key(name))
            .and_then(Stored::<Thing>::decode)
            .is_some_and(|thing| thing.is_live())
    };
    Ok(rule
        .things
        .iter()
        .filter(|name| !exists(name))
        .cloned()
        .collect())
}
