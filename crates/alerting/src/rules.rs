//! Setting, reading and deleting a domain's rules.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit, View},
    jobs,
    models::{
        Domain, Thing,
        marks::{RULES_STAMP, rules_stamp},
    },
};
use store::{
    Backoff, Error, Freshness, Listed, Name, Page, PageRequest, Result, SortKeys, Stored, Write, random_id,
    records::{self, Shelf},
    text,
};

use crate::{ApplyRule, Rule, channels};

const RULE: &str = "rule#";
const MOST_RULES: usize = 100;
const MOST_BYTES: usize = 32 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Filed {
    pub rule: Rule,
    /// When it last changed in more than its notices. A breach that ended earlier raises no alert.
    pub changed: Timestamp,
}

pub(crate) fn sort_key(rule: &str) -> String {
    format!("{RULE}{rule}")
}

/// The rules as of that version of the domain, or later.
pub(crate) async fn of(shelf: &Shelf, domain: &Stored<Domain>) -> Result<Vec<Filed>> {
    let Some(stamp) = rules_stamp(domain) else { return Ok(Vec::new()) };
    shelf.decode_all(&shelf.store.query_stamped(shelf.query(SortKeys::Prefix(RULE.into())), stamp).await?)
}

/// Fails its condition if any rule or channel has changed since `domain` was read, which keeps them consistent.
pub(crate) fn restamp(domain: &Stored<Domain>, has_rules: bool) -> Write {
    let stamp =
        if has_rules { store::Edit::set(RULES_STAMP, text(random_id())) } else { store::Edit::Remove(RULES_STAMP) };
    Write::update(domain.key(), [vec![stamp], domain.version_edits()].concat()).when(domain.unchanged())
}

impl Rule {
    fn differs_only_in_notices(&self, other: &Self) -> bool {
        *self == Self { channels: self.channels.clone(), repeat_every: self.repeat_every, ..other.clone() }
    }

    pub fn etag(&self) -> String {
        records::etag(self)
    }
}

pub async fn get(access: &Access<View>, name: &Name) -> Result<Rule> {
    Ok(access.shelf().get::<Filed>(sort_key(name)).await?.value.ok_or(Error::NotFound("rule"))?.rule)
}

/// By name.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Rule>> {
    let shelf = access.shelf();
    let mut lister = shelf.lister(shelf.query(SortKeys::Prefix(RULE.into())), request)?;
    while let Some(found) = shelf.read::<_, Filed>(&mut lister).await? {
        lister.keep(found.into_iter().map(|Listed { position, item }| Listed { position, item: item.rule }));
    }
    Ok(lister.finish())
}

/// Returns whether it is new. `allow` is given the tag of the rule that it would replace.
pub async fn put(access: &Access<Edit>, rule: &Rule, allow: impl Fn(Option<String>) -> Result<()>) -> Result<bool> {
    rule.check().map_err(|flaw| Error::Invalid(vec![flaw]))?;
    if serde_json::to_vec(rule).map_err(Error::storage)?.len() > MOST_BYTES {
        return Err(Error::TooLarge("a rule takes at most 32 KiB as JSON; give the things a label".into()));
    }
    Ok(!replace(access, &rule.name, Some(rule), allow).await?)
}

pub async fn delete(access: &Access<Edit>, name: &Name, allow: impl Fn(Option<String>) -> Result<()>) -> Result<()> {
    replace(access, name, None, allow).await?.then_some(()).ok_or(Error::NotFound("rule"))
}

/// Returns whether there was a rule of that name.
async fn replace(
    access: &Access<Edit>,
    name: &Name,
    new: Option<&Rule>,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<bool> {
    let (shelf, mut backoff) = (access.shelf(), Backoff::default());
    loop {
        let domain = access.current().await?;
        let all = of(&shelf, &domain).await?;
        let old = all.iter().map(|filed| &filed.rule).find(|rule| rule.name == *name);
        allow(old.map(Rule::etag))?;
        let Some(entry) = access.log().change("rule", name, old, new)? else { return Ok(old.is_some()) };
        let count = all.len() + usize::from(new.is_some()) - usize::from(old.is_some());
        if count > MOST_RULES {
            return Err(Error::invalid(
                "name",
                format!("a domain has at most {MOST_RULES} rules; one can cover many things"),
            ));
        }
        let change = match new {
            Some(rule) => {
                channels::expect_all(&shelf, &rule.channels).await?;
                let same = all.iter().find(|filed| filed.rule.differs_only_in_notices(rule));
                let changed = same.map_or(access.now(), |filed| filed.changed);
                shelf.put(&sort_key(name), &Filed { rule: rule.clone(), changed }, None)?
            }
            None => Write::delete(shelf.key(&sort_key(name))),
        };
        let review = jobs::queue(&ApplyRule { domain: access.name().clone(), rule: name.clone() }, access.now())?;
        if access.store().commit(vec![change, restamp(&domain, count > 0), review, entry]).await? {
            return Ok(old.is_some());
        }
        backoff.wait().await?;
    }
}

/// The names in the rule's `things` that no thing has.
pub async fn unknown_things(access: &Access<Edit>, rule: &Rule) -> Result<Vec<Name>> {
    let key = |name: &Name| Thing::key(access.name(), name);
    let mut found = access.store().get_many(rule.things.iter().map(key).collect(), Freshness::Consistent).await?;
    let mut exists =
        |name| found.remove(&key(name)).and_then(Stored::<Thing>::decode).is_some_and(|thing| thing.is_live());
    Ok(rule.things.iter().filter(|name| !exists(name)).cloned().collect())
}
