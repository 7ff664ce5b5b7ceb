//! Setting, reading and deleting a domain's channels. A channel's URL is its password, so only admins see them.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared::{
    access::{Access, Admin},
    memberships,
    models::marks::is_being_restored,
};
use store::{
    Backoff, Error, Name, Page, PageItem, PageRequest, Result, SortKeyCondition, Username,
    random_bytes,
    records::{self, DomainRecords},
};
use utoipa::ToSchema;

use crate::rules;

const CHANNEL: &str = "channel#";
const MAX_CHANNELS: usize = 100;
const MAX_RECIPIENTS: usize = 20;
const SECRET_PREFIX: &str = "whsec_";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    Webhook,
    Slack,
    Discord,
    Ntfy,
    Email,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    #[schema(value_type = String, read_only)]
    pub name: Name,
    pub kind: ChannelKind,
    /// For every kind but `email`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// For `email`: members of the domain, each of whom has an address.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schema(value_type = Vec<Username>)]
    pub to: BTreeSet<Username>,
}

#[derive(Serialize, ToSchema)]
pub struct ChannelStatus {
    pub name: Name,
    pub kind: ChannelKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Vec<Username>>,
    /// Why the last try failed. Null once one has succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_error_at: Option<Timestamp>,
    /// Of a new webhook: the key of its signatures, shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub etag: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredChannel {
    pub channel: Channel,
    pub secret: Option<String>,
    #[serde(rename = "trouble")]
    pub last_failure: Option<ChannelFailure>,
    /// The admin who last set it, directly or through a key.
    pub set_by: Option<Username>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChannelFailure {
    pub cause: String,
    pub at: Timestamp,
    /// Nothing is sent before this.
    #[serde(rename = "resume")]
    pub retry_at: Timestamp,
    /// For mail: whose delivery failed.
    pub recipient: Option<Username>,
}

impl StoredChannel {
    fn status(self) -> ChannelStatus {
        let etag = records::etag(&self.channel);
        let Channel {
            name,
            kind,
            url,
            to,
        } = self.channel;
        let (last_error, last_error_at) = self
            .last_failure
            .map(|failure| (failure.cause, failure.at))
            .unzip();
        let to = (kind == ChannelKind::Email).then(|| to.into_iter().collect());
        ChannelStatus {
            name,
            kind,
            url,
            to,
            last_error,
            last_error_at,
            secret: None,
            warnings: Vec::new(),
            etag,
        }
    }

    /// For the audit log: the secrets only as far as it takes to see that they changed.
    fn audit_summary(&self) -> Value {
        let mark = |text: &String| records::etag(text)[1..7].to_owned();
        let host = |url: &str| {
            url.split(['/', '?', '#'])
                .nth(2)
                .and_then(|host| host.rsplit('@').next())
                .map(str::to_owned)
        };
        let url = self
            .channel
            .url
            .as_ref()
            .map(|url| format!("{} ({})", host(url).unwrap_or_default(), mark(url)));
        json!({"kind": self.channel.kind, "url": url, "to": self.channel.to, "secret": self.secret.as_ref().map(mark)})
    }
}

pub(crate) fn sort_key(channel: &str) -> String {
    format!("{CHANNEL}{channel}")
}

/// The bytes that a webhook's secret stands for.
pub(crate) fn signing_key(secret: &str) -> Option<Vec<u8>> {
    STANDARD
        .decode(secret.strip_prefix(SECRET_PREFIX)?)
        .ok()
        .filter(|key| (24..=64).contains(&key.len()))
}

pub(crate) async fn require_channels(
    records: &DomainRecords,
    names: &BTreeSet<Name>,
) -> Result<()> {
    let slots = records
        .get_many::<StoredChannel>(&Vec::from_iter(names.iter().map(|name| sort_key(name))))
        .await?;
    let Some((unknown, _)) = names
        .iter()
        .zip(slots)
        .find(|(_, slot)| slot.value.is_none())
    else {
        return Ok(());
    };
    let known = Vec::from_iter(
        records
            .list_all::<StoredChannel>(CHANNEL)
            .await?
            .into_iter()
            .map(|stored| format!("`{}`", stored.channel.name)),
    );
    let way_out = if known.is_empty() {
        "an admin makes one".to_owned()
    } else {
        format!("the domain has {}", known.join(", "))
    };
    Err(Error::invalid(
        "channels",
        format!("there is no channel `{unknown}`; {way_out}"),
    ))
}

/// Each channel with the admin who last set it, if that is recorded.
pub async fn channel_authors(records: &DomainRecords) -> Result<Vec<(Name, Option<Username>)>> {
    let all = records.list_all::<StoredChannel>(CHANNEL).await?;
    Ok(all
        .into_iter()
        .map(|stored| (stored.channel.name, stored.set_by))
        .collect())
}

pub async fn get(access: &Access<Admin>, name: &Name) -> Result<ChannelStatus> {
    Ok(access
        .records()
        .get::<StoredChannel>(sort_key(name))
        .await?
        .value
        .ok_or(Error::NotFound("channel"))?
        .status())
}

/// By name.
pub async fn list(access: &Access<Admin>, request: &PageRequest) -> Result<Page<ChannelStatus>> {
    let records = access.records();
    let mut paginator = records.paginator(
        records.query(SortKeyCondition::Prefix(CHANNEL.into())),
        request,
    )?;
    while let Some(found) = records
        .read_page::<_, StoredChannel>(&mut paginator)
        .await?
    {
        paginator.extend(
            found
                .into_iter()
                .map(|PageItem { position, item }| PageItem {
                    position,
                    item: item.status(),
                }),
        );
    }
    Ok(paginator.finish())
}

async fn check(access: &Access<Admin>, channel: &Channel, secret: Option<&str>) -> Result<()> {
    let is_email = channel.kind == ChannelKind::Email;
    let faults = [
        (
            is_email && channel.url.is_some(),
            "url",
            "an `email` channel has `to`, and no URL",
        ),
        (
            is_email && !(1..=MAX_RECIPIENTS).contains(&channel.to.len()),
            "to",
            "name 1 to 20 members, by username",
        ),
        (
            !is_email && channel.url.is_none(),
            "url",
            "this is required",
        ),
        (
            !is_email && !channel.to.is_empty(),
            "to",
            "this is only for `email`",
        ),
        (
            secret.is_some() && channel.kind != ChannelKind::Webhook,
            "secret",
            "this is only for `webhook`",
        ),
        (
            secret.is_some_and(|secret| signing_key(secret).is_none()),
            "secret",
            "this is `whsec_` and 24 to 64 bytes in base64",
        ),
    ];
    if let Some((_, field, detail)) = faults.into_iter().find(|(is_wrong, ..)| *is_wrong) {
        return Err(Error::invalid(field, detail));
    }
    // A backup has the recipients' addresses only if an operator made it.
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

/// Returns whether it is new. A webhook keeps its secret unless one is given, and gets one if it has none.
pub async fn put(
    access: &Access<Admin>,
    channel: Channel,
    secret: Option<String>,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<(ChannelStatus, bool)> {
    check(access, &channel, secret.as_deref()).await?;
    let set_by = access.caller().responsible_user().cloned();
    let records = access.records();
    let mut backoff = Backoff::default();
    loop {
        let slot = records
            .get::<StoredChannel>(sort_key(&channel.name))
            .await?;
        let old = slot.value.as_ref();
        allow(old.map(|old| records::etag(&old.channel)))?;
        if old.is_none() && records.list_all::<StoredChannel>(CHANNEL).await?.len() >= MAX_CHANNELS
        {
            return Err(Error::invalid(
                "name",
                format!("a domain has at most {MAX_CHANNELS} channels"),
            ));
        }
        let signs = channel.kind == ChannelKind::Webhook;
        let known = secret
            .clone()
            .or_else(|| old?.secret.clone())
            .filter(|_| signs);
        let made = (signs && known.is_none())
            .then(|| format!("{SECRET_PREFIX}{}", STANDARD.encode(random_bytes::<32>())));
        let new = StoredChannel {
            channel: channel.clone(),
            secret: known.or(made.clone()),
            last_failure: None,
            set_by: set_by.clone(),
        };
        let mut writes = vec![slot.put(&new, None)?];
        writes.extend(access.audit_log().change_entry(
            "channel",
            &channel.name,
            old.map(StoredChannel::audit_summary).as_ref(),
            Some(&new.audit_summary()),
        )?);
        if access.store().commit(writes).await? {
            return Ok((
                ChannelStatus {
                    secret: made,
                    ..new.status()
                },
                old.is_none(),
            ));
        }
        backoff.wait().await?;
    }
}

/// Refused while a rule names it, since that rule would fire unheard.
pub async fn delete(
    access: &Access<Admin>,
    name: &Name,
    allow: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    let records = access.records();
    let mut backoff = Backoff::default();
    loop {
        let domain = access.current_domain().await?;
        let slot = records.get::<StoredChannel>(sort_key(name)).await?;
        let old = slot.value.as_ref().ok_or(Error::NotFound("channel"))?;
        allow(Some(records::etag(&old.channel)))?;
        let all = rules::load_rules(&records, &domain).await?;
        let users = all
            .iter()
            .filter(|stored| stored.rule.channels.contains(name));
        let users =
            Vec::from_iter(users.map(|stored| format!("`{}`", stored.rule.name))).join(", ");
        if !users.is_empty() {
            let detail =
                format!("rules notify through `{name}`; take it out of them first: {users}");
            return Err(Error::Conflict {
                code: "in_use",
                detail,
            });
        }
        let mut writes = vec![
            slot.delete(),
            rules::update_rules_version(&domain, !all.is_empty()),
        ];
        writes.extend(access.audit_log().change_entry(
            "channel",
            name,
            Some(&old.audit_summary()),
            None,
        )?);
        if access.store().commit(writes).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
