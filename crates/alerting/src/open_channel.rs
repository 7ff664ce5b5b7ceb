//! Loads a channel for sending, and records the result of a send on the channel.

use std::collections::BTreeMap;

use jiff::Timestamp;
use shared::{
    access::{Access, Admin, System},
    audit_log::AuditLog,
    domains,
    metrics::skew::is_from_wrong_clock,
    models::Domain,
};
use store::{
    Error, Name, Result, Store, Stored, Username, Write,
    named_record::NamedRecord,
    records::{DomainRecords, Versioned},
};

use crate::{
    channel::{ChannelFailure, ChannelKind, MAX_RECIPIENTS, StoredChannel, signing_key},
    delivery::Delivery,
    mail_lease::MailLeases,
    notice::{Notice, title_of},
    recipients::{MailingList, Recipient},
};

const MAX_TESTS_PER_MINUTE: u32 = 20;

/// Where a channel's notices are sent. This type must not implement `Debug`, since its URLs are
/// credentials.
#[derive(Clone)]
pub(crate) enum Destination {
    Webhook {
        url: String,
        key: Vec<u8>,
        headers: BTreeMap<String, String>,
    },
    Slack(String),
    Discord(String),
    Ntfy(String),
    /// The addresses to send to. It is empty until the channel is addressed to its recipients.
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
}

impl OpenChannel {
    /// `None` if the channel does not exist.
    pub(crate) async fn open(
        store: &Store,
        domain: Stored<Domain>,
        name: &Name,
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
                    headers: stored.channel.headers.clone(),
                }
            }
            ChannelKind::Slack => Destination::Slack(url),
            ChannelKind::Discord => Destination::Discord(url),
            ChannelKind::Ntfy => Destination::Ntfy(url),
            ChannelKind::Email => Destination::Email(BTreeMap::new()),
        };
        Ok(Some(Self {
            destination,
            brand_name: None,
            store: store.clone(),
            domain,
            stored,
            record,
            recipient: None,
        }))
    }

    /// Opens the channel of a delivery. `None` if the channel or its domain no longer exists.
    pub(crate) async fn for_delivery(system: &System, delivery: &Delivery) -> Result<Option<Self>> {
        let store = system.store();
        let domain = domains::find_live(store, &delivery.domain).await?;
        let Some(domain) = domain.filter(|domain| domain.id() == delivery.domain_id) else {
            return Ok(None);
        };
        Self::open(store, domain, &delivery.channel).await
    }

    /// Opens a channel and builds a test notice for it. Tests are rate-limited per domain.
    pub async fn for_test(access: &Access<Admin>, name: &Name) -> Result<(Self, Notice)> {
        let mut open_channel = Self::open(access.store(), access.stored_domain().clone(), name)
            .await?
            .ok_or(Error::NotFound("channel"))?;
        let describe_limit =
            || format!("a domain's channels take {MAX_TESTS_PER_MINUTE} tests a minute");
        access.store().check_rate_limit(
            &format!("tests#{}", access.domain_name()),
            MAX_TESTS_PER_MINUTE,
            describe_limit,
        )?;
        if open_channel.kind() == ChannelKind::Email {
            let recipients = open_channel.mailing_list().everyone().await?;
            open_channel.address_to(recipients).await?;
        }
        Ok((
            open_channel,
            Notice::for_test(access.domain(), name, access.now()),
        ))
    }

    /// Roles can select more members than one request has time to mail, so this takes only the
    /// first of them.
    async fn address_to(&mut self, recipients: Vec<Recipient>) -> Result<()> {
        let addresses = recipients
            .into_iter()
            .filter_map(|recipient| Some((recipient.username, recipient.address?)));
        self.destination = Destination::Email(addresses.take(MAX_RECIPIENTS).collect());
        let brand = branding::for_domain(&self.store, &self.domain.value).await?;
        self.brand_name = brand.name;
        Ok(())
    }

    /// Makes a mail channel send to one recipient. A failure is then recorded as that recipient's.
    pub(crate) async fn address_to_one(&mut self, recipient: Recipient) -> Result<()> {
        self.recipient = Some(recipient.username.clone());
        self.address_to(vec![recipient]).await
    }

    pub(crate) fn kind(&self) -> ChannelKind {
        self.stored.channel.kind
    }

    pub(crate) fn domain(&self) -> &Domain {
        &self.domain.value
    }

    pub(crate) fn records(&self) -> DomainRecords {
        Domain::records(&self.store, &self.domain)
    }

    pub(crate) fn mailing_list(&self) -> MailingList<'_> {
        MailingList {
            store: &self.store,
            domain: &self.domain,
            channel: &self.stored.channel,
        }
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

    /// The audit entry which says that the notices were never delivered.
    pub(crate) fn dropped_entry(&self, notices: &[Notice], cause: Option<&str>) -> Result<Write> {
        let last_error = self
            .stored
            .last_failure
            .as_ref()
            .map(|failure| failure.cause.as_str());
        let cause = cause
            .or(last_error)
            .unwrap_or("it waited behind other notices");
        let log = AuditLog::for_system(&self.store, &self.domain);
        let reason = format!("{}: {cause}", title_of(notices, self.domain()));
        log.reason_entry("notification.dropped", &self.stored.channel.name, reason)
    }
}
