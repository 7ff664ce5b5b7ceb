//! Loads a channel for sending, and records the result of a send on the channel.

use std::collections::BTreeMap;

use jiff::Timestamp;
use shared::{
    access::{Access, Admin, System},
    audit_log::AuditLog,
    domains, memberships,
    metrics::skew::is_from_wrong_clock,
    models::{Domain, Scope, Thing},
};
use store::{
    Error, Name, ReadConsistency, Result, Store, Stored, Username, named_record::NamedRecord,
    records::Versioned,
};

use crate::{
    alert::Alert,
    channel::{ChannelFailure, ChannelKind, StoredChannel, signing_key},
    delivery::Delivery,
    mail_lease::MailLeases,
    notice::Notice,
};

const MAX_TESTS_PER_MINUTE: u32 = 20;

/// Where a channel's notices are sent. This type must not implement `Debug`, since its URLs are
/// credentials.
#[derive(Clone)]
pub(crate) enum Destination {
    Webhook {
        url: String,
        key: Vec<u8>,
    },
    Slack(String),
    Discord(String),
    Ntfy(String),
    /// The email addresses of the recipients who are still members of the domain.
    Email(BTreeMap<Username, String>),
}

/// A channel that has been loaded to send a notice, with its destination resolved.
pub struct OpenChannel {
    pub(crate) destination: Destination,
    /// The name of the domain's brand. Only a mail channel has it.
    pub(crate) brand_name: Option<String>,
    store: Store,
    domain: Stored<Domain>,
    stored: StoredChannel,
    record: Versioned<StoredChannel>,
    /// Set if a mail channel was opened for just one of its recipients.
    recipient: Option<Username>,
    /// The scope of `recipient`.
    recipient_scope: Option<Scope>,
}

impl OpenChannel {
    async fn open(
        store: &Store,
        domain: Stored<Domain>,
        name: &Name,
        recipient: Option<&Username>,
    ) -> Result<Option<Self>> {
        let record = Domain::records(store, &domain)
            .get::<StoredChannel>(StoredChannel::sort_key(name))
            .await?;
        let Some(stored) = record.value.clone() else {
            return Ok(None);
        };
        let url = stored.channel.url.clone().unwrap_or_default();
        let mut recipient_scope = None;
        let destination = match stored.channel.kind {
            ChannelKind::Webhook => {
                let key = stored.secret.as_deref().and_then(signing_key);
                Destination::Webhook {
                    url,
                    key: key.ok_or_else(|| Error::storage("a webhook has no secret"))?,
                }
            }
            ChannelKind::Slack => Destination::Slack(url),
            ChannelKind::Discord => Destination::Discord(url),
            ChannelKind::Ntfy => Destination::Ntfy(url),
            ChannelKind::Email => {
                let mut to = stored.channel.to.clone();
                to.retain(|username| recipient.is_none_or(|recipient| recipient == username));
                let members = memberships::email_addresses(store, &domain, &to).await?;
                recipient_scope = recipient.and_then(|name| members.get(name)?.1.clone());
                let addresses = members
                    .into_iter()
                    .map(|(name, (address, _))| (name, address));
                Destination::Email(addresses.collect())
            }
        };
        if recipient.is_some()
            && !matches!(&destination, Destination::Email(addresses) if !addresses.is_empty())
        {
            return Ok(None);
        }
        let brand_name = match &destination {
            Destination::Email(_) => branding::for_domain(store, &domain.value).await?.name,
            _ => None,
        };
        Ok(Some(Self {
            destination,
            brand_name,
            store: store.clone(),
            domain,
            stored,
            record,
            recipient: recipient.cloned(),
            recipient_scope,
        }))
    }

    /// Opens the channel of a delivery. `None` if the channel, its domain or the recipient no
    /// longer exists, or if the notice is outside the recipient's scope.
    pub(crate) async fn for_delivery(system: &System, delivery: &Delivery) -> Result<Option<Self>> {
        let store = system.store();
        let domain = domains::find_live(store, &delivery.domain).await?;
        let Some(domain) = domain.filter(|domain| domain.id() == delivery.domain_id) else {
            return Ok(None);
        };
        let recipient = delivery.recipient.as_ref();
        let Some(channel) = Self::open(store, domain, &delivery.channel, recipient).await? else {
            return Ok(None);
        };
        let is_visible = channel.recipient_can_see(&delivery.notice).await?;
        Ok(is_visible.then_some(channel))
    }

    /// Judges by the thing's present labels, so that a retry follows a change of the labels.
    async fn recipient_can_see(&self, notice: &Notice) -> Result<bool> {
        let Some(scope) = &self.recipient_scope else {
            return Ok(true);
        };
        let alert: Alert = serde_json::from_str(&notice.data).map_err(Error::storage)?;
        let keys = vec![Thing::key(&alert.domain, &alert.thing)];
        let found = self
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        let thing = found.into_values().find_map(Stored::<Thing>::decode);
        let labels = thing.map(|thing| thing.value.labels).unwrap_or_default();
        Ok(alert.is_within(scope, &labels) && scope.time_range().contains(notice.at))
    }

    /// Opens a channel and builds a test notice for it. Tests are rate-limited per domain.
    pub async fn for_test(access: &Access<Admin>, name: &Name) -> Result<(Self, Notice)> {
        let open_channel = Self::open(access.store(), access.stored_domain().clone(), name, None)
            .await?
            .ok_or(Error::NotFound("channel"))?;
        let describe_limit =
            || format!("a domain's channels take {MAX_TESTS_PER_MINUTE} tests a minute");
        access.store().check_rate_limit(
            &format!("tests#{}", access.domain_name()),
            MAX_TESTS_PER_MINUTE,
            describe_limit,
        )?;
        Ok((
            open_channel,
            Notice::for_test(access.domain(), name, access.now()),
        ))
    }

    pub(crate) fn mail_leases(&self) -> MailLeases {
        MailLeases {
            store: self.store.clone(),
        }
    }

    /// When deliveries may resume after the last failure. `None` if the channel is not paused.
    pub(crate) fn paused_until(&self) -> Option<Timestamp> {
        let now = self.store.now();
        let failure = self
            .stored
            .last_failure
            .as_ref()
            .filter(|failure| !is_from_wrong_clock(failure.at, now))?;
        Some(failure.retry_at).filter(|retry_at| *retry_at > now)
    }

    /// Clears the channel's last error, unless that error concerns another recipient.
    pub async fn record_success(&self) -> Result<()> {
        let is_cleared = |failure: &ChannelFailure| {
            self.recipient.is_none()
                || failure.recipient.is_none()
                || failure.recipient == self.recipient
        };
        if self.stored.last_failure.as_ref().is_some_and(is_cleared) {
            self.save_last_failure(None).await
        } else {
            Ok(())
        }
    }

    /// Stores the channel's last error, and pauses its deliveries until `retry_at`.
    pub async fn record_failure(&self, cause: &str, retry_at: Timestamp) -> Result<()> {
        self.save_last_failure(Some(ChannelFailure {
            cause: cause.to_owned(),
            at: self.store.now(),
            retry_at,
            recipient: self.recipient.clone(),
        }))
        .await
    }

    /// Does nothing if the channel has changed since it was opened, because the result may concern
    /// its old destination.
    async fn save_last_failure(&self, failure: Option<ChannelFailure>) -> Result<()> {
        let updated = StoredChannel {
            last_failure: failure,
            ..self.stored.clone()
        };
        self.store.write(self.record.put(&updated, None)?).await?;
        Ok(())
    }

    /// Records in the audit log that the notice was never delivered.
    pub(crate) async fn log_dropped_notice(
        &self,
        notice: &Notice,
        cause: Option<&str>,
    ) -> Result<()> {
        let last_error = self
            .stored
            .last_failure
            .as_ref()
            .map(|failure| failure.cause.as_str());
        let cause = cause
            .or(last_error)
            .unwrap_or("it waited behind other notices");
        let log = AuditLog::for_system(&self.store, &self.domain);
        let reason = format!("{}: {cause}", notice.title);
        let entry = log.reason_entry("notification.dropped", &self.stored.channel.name, reason)?;
        self.store.write(entry).await?;
        Ok(())
    }
}
