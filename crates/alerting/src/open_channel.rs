//! Loads a channel for sending, and records the result of a send on the channel.

use std::collections::BTreeMap;

use jiff::Timestamp;
use shared::{
    access::{Access, Admin, System},
    audit_log::AuditLog,
    domains, memberships,
    metrics::skew::is_from_wrong_clock,
    models::Domain,
};
use store::{
    Error, Name, Result, Store, Stored, Username, named_record::NamedRecord, records::Versioned,
};

use crate::{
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
    store: Store,
    domain: Stored<Domain>,
    stored: StoredChannel,
    record: Versioned<StoredChannel>,
    /// Set if a mail channel was opened for just one of its recipients.
    recipient: Option<Username>,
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
                Destination::Email(memberships::email_addresses(store, &domain, &to).await?)
            }
        };
        if recipient.is_some()
            && !matches!(&destination, Destination::Email(addresses) if !addresses.is_empty())
        {
            return Ok(None);
        }
        Ok(Some(Self {
            destination,
            store: store.clone(),
            domain,
            stored,
            record,
            recipient: recipient.cloned(),
        }))
    }

    /// Opens the channel of a delivery. `None` if the channel, its domain or the recipient no
    /// longer exists.
    pub(crate) async fn for_delivery(system: &System, delivery: &Delivery) -> Result<Option<Self>> {
        match domains::find_live(system.store(), &delivery.domain).await? {
            Some(domain) if domain.id() == delivery.domain_id => {
                Self::open(
                    system.store(),
                    domain,
                    &delivery.channel,
                    delivery.recipient.as_ref(),
                )
                .await
            }
            _ => Ok(None),
        }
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
