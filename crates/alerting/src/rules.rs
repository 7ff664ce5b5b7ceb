//! Creates, reads, lists and deletes a domain's rules.

use std::collections::BTreeSet;

use shared::{
    access::{Access, Edit, System, View},
    audit_log::AuditLog,
    domains, jobs,
    models::Domain,
};
use store::{
    Attempt, Error, Name, Page, PageRequest, Result, Write,
    named_record::{self, NamedRecord, PutOutcome},
    records::DomainRecords,
    retry_on_conflict,
};
use telemetry::VisibleThings;

use crate::{
    channel::StoredChannel,
    rule::Rule,
    stored_rule::{StoredRule, load_rules, update_rules_version},
    tasks::ApplyRule,
};

const MAX_RULES: usize = 100;
const MAX_RULE_BYTES: usize = 32 * 1024;

pub async fn get(access: &Access<View>, name: &Name) -> Result<Rule> {
    let visible = VisibleThings::load(access).await?;
    let rule = named_record::get::<StoredRule>(&access.records(), name).await?;
    shown(rule, &visible).ok_or(Error::NotFound(StoredRule::NOUN))
}

/// Lists the domain's rules in order of name.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Rule>> {
    let visible = VisibleThings::load(access).await?;
    let show = |rule| shown(rule, &visible);
    named_record::list_shown::<StoredRule>(&access.records(), request, show).await
}

/// The rule as the caller may see it. `None` if it is only for things outside the caller's scope.
fn shown(mut rule: Rule, visible: &VisibleThings) -> Option<Rule> {
    if visible.things().is_some() {
        let names = visible.narrow(&Vec::from_iter(rule.things), &rule.labels)?;
        rule.things = BTreeSet::from_iter(names);
        // Channels are often named after other members, or after other things' sites.
        rule.channels.clear();
        for step in &mut rule.escalate {
            step.channels.clear();
        }
    }
    Some(rule)
}

/// Creates or replaces a rule. `check_etag` receives the ETag of the existing rule, if there is
/// one, and can refuse the change.
pub async fn put(
    access: &Access<Edit>,
    rule: &Rule,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<PutOutcome> {
    rule.check().map_err(|error| Error::Invalid(vec![error]))?;
    if serde_json::to_vec(rule).map_err(Error::storage)?.len() > MAX_RULE_BYTES {
        return Err(Error::TooLarge(
            "a rule takes at most 32 KiB as JSON; give the things a label".into(),
        ));
    }
    let previous =
        retry_on_conflict(|| try_replace(access, &rule.name, Some(rule), &check_etag)).await?;
    Ok(PutOutcome::from_previous(previous.as_ref()))
}

/// Deletes a rule, and queues the job that closes its alerts. `check_etag` is as for [`put`].
pub async fn delete(
    access: &Access<Edit>,
    name: &Name,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    let previous = retry_on_conflict(|| try_replace(access, name, None, &check_etag)).await?;
    previous.map(drop).ok_or(Error::NotFound(StoredRule::NOUN))
}

/// Stores `new` under `name`, or deletes the rule if `new` is `None`. Returns the previous rule.
async fn try_replace(
    access: &Access<Edit>,
    name: &Name,
    new: Option<&Rule>,
    check_etag: &impl Fn(Option<String>) -> Result<()>,
) -> Result<Attempt<Option<Rule>>> {
    let records = access.records();
    let domain = access.current_domain().await?;
    let rules = load_rules(&records, &domain).await?;
    let old_record = rules.iter().find(|stored| stored.rule.name == *name);
    let old = old_record.map(|stored| &stored.rule);
    check_etag(old.map(Rule::etag))?;
    let Some(audit_entry) = access
        .audit_log()
        .change_entry(StoredRule::NOUN, name, old, new)?
    else {
        // The request changes nothing.
        return Ok(Attempt::Done(old.cloned()));
    };
    let new_count = rules.len() + usize::from(new.is_some()) - usize::from(old.is_some());
    if new_count > MAX_RULES {
        return Err(Error::invalid(
            "name",
            format!("a domain has at most {MAX_RULES} rules; one can cover many things"),
        ));
    }

    let sort_key = StoredRule::sort_key(name);
    let change = match new {
        Some(rule) => {
            require_channels(&records, rule).await?;
            let changed = old_record
                .filter(|stored| stored.rule.differs_only_in_notices(rule))
                .map_or(access.now(), |stored| stored.changed);
            let stored = StoredRule {
                rule: rule.clone(),
                changed,
            };
            records.put(&sort_key, &stored, None)?
        }
        None => Write::delete(records.key(&sort_key)),
    };
    let apply_rule = ApplyRule {
        domain: access.domain_name().clone(),
        rule: name.clone(),
    };
    let writes = vec![
        change,
        update_rules_version(&domain, new_count > 0),
        jobs::queue(&apply_rule, access.now())?,
        audit_entry,
    ];
    let is_committed = access.store().commit(writes).await?;
    Ok(Attempt::done_if(is_committed, old.cloned()))
}

/// Makes every rule that names the thing `old` name the thing `new` instead.
pub async fn replace_thing(system: &System, domain: &Name, old: &Name, new: &Name) -> Result<()> {
    while retry_on_conflict(|| try_replace_thing_once(system, domain, old, new)).await? {}
    Ok(())
}

/// Changes one rule that names `old`. Returns whether there was such a rule.
async fn try_replace_thing_once(
    system: &System,
    domain: &Name,
    old: &Name,
    new: &Name,
) -> Result<Attempt<bool>> {
    let store = system.store();
    let Some(domain) = domains::find_live(store, domain).await? else {
        return Ok(Attempt::Done(false));
    };
    let records = Domain::records(store, &domain);
    let rules = load_rules(&records, &domain).await?;
    let Some(before) = rules.iter().find(|stored| stored.rule.things.contains(old)) else {
        return Ok(Attempt::Done(false));
    };
    // `changed` stays, because the rule is the same for its other things.
    let mut after = before.clone();
    after.rule.things.remove(old);
    after.rule.things.insert(new.clone());
    let name = &after.rule.name;
    let apply_rule = ApplyRule {
        domain: records.domain.clone(),
        rule: name.clone(),
    };
    let mut writes = vec![
        records.put(&StoredRule::sort_key(name), &after, None)?,
        update_rules_version(&domain, true),
        jobs::queue(&apply_rule, store.now())?,
    ];
    let log = AuditLog::for_system(store, &domain);
    writes.extend(log.change_entry(
        StoredRule::NOUN,
        name,
        Some(&before.rule),
        Some(&after.rule),
    )?);
    Ok(Attempt::done_if(store.commit(writes).await?, true))
}

/// Fails unless all the rule's channels exist. The error lists the domain's channels.
async fn require_channels(records: &DomainRecords, rule: &Rule) -> Result<()> {
    let names = rule.all_channels();
    let sort_keys = Vec::from_iter(names.iter().map(|name| StoredChannel::sort_key(name)));
    let found = records.get_many::<StoredChannel>(&sort_keys).await?;
    let Some((unknown, _)) = names
        .iter()
        .zip(found)
        .find(|(_, record)| record.value.is_none())
    else {
        return Ok(());
    };
    let channels = StoredChannel::load_all(records).await?;
    let known = Vec::from_iter(
        channels
            .iter()
            .map(|stored| format!("`{}`", stored.channel.name)),
    );
    let hint = if known.is_empty() {
        "an admin makes one".to_owned()
    } else {
        format!("the domain has {}", known.join(", "))
    };
    let is_own = rule.channels.contains(unknown);
    Err(Error::invalid(
        if is_own { "channels" } else { "escalate" },
        format!("there is no channel `{unknown}`; {hint}"),
    ))
}
