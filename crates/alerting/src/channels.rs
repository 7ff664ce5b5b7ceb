//! Creates, reads, lists and deletes a domain's channels. Only admins may read a channel, since its
//! URL is a credential.

use shared::{
    access::{Access, Admin},
    memberships,
    models::marks::is_being_restored,
};
use store::{
    Attempt, Error, Name, Page, PageRequest, Result, Username,
    named_record::{self, NamedRecord, PutOutcome},
    records::DomainRecords,
    retry_on_conflict,
};

use crate::{
    channel::{Channel, ChannelKind, ChannelStatus, StoredChannel, generate_secret},
    recipients::MailingList,
    stored_rule::{StoredRule, load_rules, update_rules_version},
};

const MAX_CHANNELS: usize = 100;
const MAX_NAMES_IN_WARNING: usize = 10;

/// The name of each channel, with the admin who last set the channel, if that is recorded.
pub async fn channel_authors(records: &DomainRecords) -> Result<Vec<(Name, Option<Username>)>> {
    let channels = StoredChannel::load_all(records).await?;
    Ok(channels
        .into_iter()
        .map(|stored| (stored.channel.name, stored.set_by))
        .collect())
}

pub async fn get(access: &Access<Admin>, name: &Name) -> Result<ChannelStatus> {
    named_record::get::<StoredChannel>(&access.records(), name).await
}

/// Lists the domain's channels in order of name.
pub async fn list(access: &Access<Admin>, request: &PageRequest) -> Result<Page<ChannelStatus>> {
    named_record::list::<StoredChannel>(&access.records(), request).await
}

/// Creates or replaces a channel. A webhook keeps its signing secret unless `secret` is given, and
/// gets a random secret if it has none.
///
/// `check_etag` receives the ETag of the existing channel, if there is one, and can refuse the
/// change.
pub async fn put(
    access: &Access<Admin>,
    channel: Channel,
    secret: Option<String>,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<(ChannelStatus, PutOutcome)> {
    let secret = secret.as_deref();
    channel.check(secret)?;
    check_recipients(access, &channel).await?;
    let warning = role_warning(access, &channel).await?;
    let (mut status, outcome) =
        retry_on_conflict(|| try_put(access, &channel, secret, &check_etag)).await?;
    status.warnings.extend(warning);
    Ok((status, outcome))
}

/// Warns if the channel's `roles` select nobody, or members who have no email address. Neither is
/// refused, since members come and go.
async fn role_warning(access: &Access<Admin>, channel: &Channel) -> Result<Option<String>> {
    if channel.roles.is_empty() {
        return Ok(None);
    }
    let list = MailingList {
        store: access.store(),
        domain: access.stored_domain(),
        channel,
    };
    let mut recipients = list.everyone().await?;
    if recipients.is_empty() {
        return Ok(Some(
            "no member has one of these `roles`, so the channel reaches nobody yet".into(),
        ));
    }
    recipients.retain(|recipient| recipient.address.is_none());
    let shown = recipients.iter().take(MAX_NAMES_IN_WARNING);
    let mut names = Vec::from_iter(shown.map(|found| format!("`{}`", found.username)));
    if recipients.len() > names.len() {
        names.push(format!("and {} more", recipients.len() - names.len()));
    }
    Ok((!names.is_empty()).then(|| {
        let names = names.join(", ");
        format!("these members get no mail until they have an `email`: {names}")
    }))
}

/// Fails unless every recipient is a member of the domain and has an email address.
async fn check_recipients(access: &Access<Admin>, channel: &Channel) -> Result<()> {
    // Skipped during a restore, since a backup has the addresses only if an operator made it.
    if is_being_restored(access.stored_domain()) {
        return Ok(());
    }
    let addresses =
        memberships::email_addresses(access.store(), access.stored_domain(), &channel.to).await?;
    match channel
        .to
        .iter()
        .find(|username| !addresses.contains_key(*username))
    {
        Some(username) => Err(Error::invalid(
            "to",
            format!("`{username}` is no member of the domain, or has no `email`"),
        )),
        None => Ok(()),
    }
}

async fn try_put(
    access: &Access<Admin>,
    channel: &Channel,
    secret: Option<&str>,
    check_etag: &impl Fn(Option<String>) -> Result<()>,
) -> Result<Attempt<(ChannelStatus, PutOutcome)>> {
    let records = access.records();
    let record = records
        .get::<StoredChannel>(StoredChannel::sort_key(&channel.name))
        .await?;
    let old = record.value.as_ref();
    check_etag(old.map(StoredChannel::etag))?;
    if old.is_none() && StoredChannel::load_all(&records).await?.len() >= MAX_CHANNELS {
        return Err(Error::invalid(
            "name",
            format!("a domain has at most {MAX_CHANNELS} channels"),
        ));
    }

    let is_webhook = channel.kind == ChannelKind::Webhook;
    let known_secret = secret
        .or_else(|| old?.secret.as_deref())
        .filter(|_| is_webhook);
    let generated_secret = (is_webhook && known_secret.is_none()).then(generate_secret);
    let new = StoredChannel {
        channel: channel.clone(),
        secret: known_secret.map(str::to_owned).or(generated_secret.clone()),
        last_failure: None,
        set_by: access.caller().responsible_user().cloned(),
    };
    let mut writes = vec![record.put(&new, None)?];
    writes.extend(access.audit_log().change_entry(
        StoredChannel::NOUN,
        &channel.name,
        old.map(StoredChannel::audit_summary).as_ref(),
        Some(&new.audit_summary()),
    )?);
    let is_committed = access.store().commit(writes).await?;

    let status = ChannelStatus {
        secret: generated_secret,
        ..new.into_reply()
    };
    let outcome = PutOutcome::from_previous(old);
    Ok(Attempt::done_if(is_committed, (status, outcome)))
}

/// Deletes a channel. This is refused while a rule names the channel, since the rule's
/// notifications would be lost. `check_etag` is as for [`put`].
pub async fn delete(
    access: &Access<Admin>,
    name: &Name,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    retry_on_conflict(|| try_delete(access, name, &check_etag)).await
}

async fn try_delete(
    access: &Access<Admin>,
    name: &Name,
    check_etag: &impl Fn(Option<String>) -> Result<()>,
) -> Result<Attempt<()>> {
    let records = access.records();
    let domain = access.current_domain().await?;
    let record = records
        .get::<StoredChannel>(StoredChannel::sort_key(name))
        .await?;
    let old = record
        .value
        .as_ref()
        .ok_or(Error::NotFound(StoredChannel::NOUN))?;
    check_etag(Some(old.etag()))?;
    let rules = load_rules(&records, &domain).await?;
    require_unused(name, &rules)?;

    let mut writes = vec![
        record.delete(),
        update_rules_version(&domain, !rules.is_empty()),
    ];
    writes.extend(access.audit_log().change_entry(
        StoredChannel::NOUN,
        name,
        Some(&old.audit_summary()),
        None,
    )?);
    Ok(Attempt::done_if(access.store().commit(writes).await?, ()))
}

fn require_unused(name: &Name, rules: &[StoredRule]) -> Result<()> {
    let rule_names: Vec<String> = rules
        .iter()
        .filter(|stored| stored.rule.all_channels().contains(name))
        .map(|stored| format!("`{}`", stored.rule.name))
        .collect();
    if rule_names.is_empty() {
        return Ok(());
    }
    let rule_names = rule_names.join(", ");
    Err(Error::Conflict {
        code: "in_use",
        detail: format!("rules notify through `{name}`; take it out of them first: {rule_names}"),
    })
}
