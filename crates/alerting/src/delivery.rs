//! A channel, opened to send through it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Admin, System},
    audit_log::AuditLog,
    domains,
    jobs::{self, Lane, Task},
    memberships,
    metrics::skew::is_from_wrong_clock,
    models::Domain,
};
use store::{Error, Name, Result, Store, Stored, Username, records::Versioned};

use crate::{
    MailLeases, Notice, NoticeKind,
    channels::{self, ChannelFailure, ChannelKind, StoredChannel},
};

const MAX_TESTS_PER_MINUTE: u32 = 20;

/// It has no `Debug`, since a URL is a password.
#[derive(Clone)]
pub enum Destination {
    Webhook {
        url: String,
        key: Vec<u8>,
    },
    Slack(String),
    Discord(String),
    Ntfy(String),
    /// Those who are still members.
    Email(BTreeMap<Username, String>),
}

/// One notice on its way to one channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub domain: Name,
    pub(crate) domain_id: String,
    pub channel: Name,
    pub(crate) alert: Name,
    /// The alert before it, of the same rule and thing.
    pub(crate) previous: Option<Name>,
    pub notice: Notice,
    /// A mail channel's delivery is split into one for each recipient, so that none of them holds up another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<Username>,
}

/// One rule's notices about one thing reach a channel in order, so that the last that arrives is the truth.
impl Delivery {
    fn subject_of(&self, alert: &Name, step: &str) -> String {
        let recipient = self
            .recipient
            .as_ref()
            .map(|username| format!("#{username}"))
            .unwrap_or_default();
        format!("{}#{}#{alert}#{step}{recipient}", self.domain, self.channel)
    }

    /// A start is named after the alert before it, whose end can so find it. Reminders share one name, so a new one
    /// replaces one that is still waiting.
    fn subject_at(&self, kind: NoticeKind) -> String {
        match (kind, &self.previous) {
            (NoticeKind::Fired, Some(previous)) => self.subject_of(previous, "next"),
            _ => self.subject_of(&self.alert, kind.as_str()),
        }
    }

    fn job_name_for_step(&self, alert: &Name, step: &str) -> String {
        format!("{}#{}", Self::KIND, self.subject_of(alert, step))
    }

    fn job_name_for_kind(&self, kind: NoticeKind) -> String {
        format!("{}#{}", Self::KIND, self.subject_at(kind))
    }

    /// Whether the notice before it is still on its way.
    pub async fn must_wait_for_earlier(&self, system: &System) -> Result<bool> {
        let earlier = match self.notice.kind {
            NoticeKind::Fired | NoticeKind::Test => Vec::from_iter(
                self.previous
                    .iter()
                    .map(|alert| self.job_name_for_step(alert, NoticeKind::Resolved.as_str())),
            ),
            NoticeKind::Late => Vec::new(),
            NoticeKind::Reminder => vec![self.job_name_for_kind(NoticeKind::Fired)],
            NoticeKind::Resolved => {
                vec![
                    self.job_name_for_kind(NoticeKind::Fired),
                    self.job_name_for_kind(NoticeKind::Reminder),
                ]
            }
        };
        for job in earlier {
            if system.store().get(&jobs::key(&job)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The jobs that may be waiting for it.
    pub fn dependent_jobs(&self) -> Vec<String> {
        match self.notice.kind {
            NoticeKind::Fired => {
                vec![
                    self.job_name_for_kind(NoticeKind::Reminder),
                    self.job_name_for_kind(NoticeKind::Resolved),
                ]
            }
            NoticeKind::Reminder => vec![self.job_name_for_kind(NoticeKind::Resolved)],
            NoticeKind::Resolved | NoticeKind::Test => {
                vec![self.job_name_for_step(&self.alert, "next")]
            }
            NoticeKind::Late => Vec::new(),
        }
    }

    /// Queues a copy of this delivery for each of `recipients`.
    pub async fn queue_per_recipient(
        &self,
        system: &System,
        recipients: Vec<Username>,
    ) -> Result<()> {
        let store = system.store();
        let copy = |username| Self {
            recipient: Some(username),
            ..self.clone()
        };
        let tasks = Vec::from_iter(recipients.into_iter().map(copy));
        store
            .write_each(
                tasks
                    .iter()
                    .map(|task| jobs::queue(task, store.now()))
                    .collect::<Result<_>>()?,
            )
            .await?;
        system.mark_urgent(tasks.iter().map(Task::name));
        Ok(())
    }
}

impl Task for Delivery {
    const KIND: &'static str = "deliver";
    const LANE: Lane = Lane::Deliveries;

    fn subject(&self) -> String {
        self.subject_at(self.notice.kind)
    }
}

pub struct OpenChannel {
    pub address: Destination,
    store: Store,
    domain: Stored<Domain>,
    stored: StoredChannel,
    record: Versioned<StoredChannel>,
    /// Set if it was opened for one recipient of a mail channel.
    recipient: Option<Username>,
}

impl OpenChannel {
    async fn open(
        store: &Store,
        domain: Stored<Domain>,
        name: &Name,
        recipient: Option<&Username>,
    ) -> Result<Option<Self>> {
        let slot = Domain::records(store, &domain)
            .get::<StoredChannel>(channels::sort_key(name))
            .await?;
        let Some(stored) = slot.value.clone() else {
            return Ok(None);
        };
        let url = stored.channel.url.clone().unwrap_or_default();
        let address = match stored.channel.kind {
            ChannelKind::Webhook => {
                let key = stored.secret.as_deref().and_then(channels::signing_key);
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
            && !matches!(&address, Destination::Email(people) if !people.is_empty())
        {
            return Ok(None);
        }
        Ok(Some(Self {
            address,
            store: store.clone(),
            domain,
            stored,
            record: slot,
            recipient: recipient.cloned(),
        }))
    }

    /// `None` once the channel, its domain or the recipient is gone.
    pub async fn for_delivery(system: &System, delivery: &Delivery) -> Result<Option<Self>> {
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

    pub async fn for_test(access: &Access<Admin>, name: &Name) -> Result<(Self, Notice)> {
        let open_channel = Self::open(access.store(), access.stored_domain().clone(), name, None)
            .await?
            .ok_or(Error::NotFound("channel"))?;
        let why = || format!("a domain's channels take {MAX_TESTS_PER_MINUTE} tests a minute");
        access.store().check_rate_limit(
            &format!("tests#{}", access.domain_name()),
            MAX_TESTS_PER_MINUTE,
            why,
        )?;
        Ok((
            open_channel,
            Notice::for_test(access.domain(), name, access.now()),
        ))
    }

    pub fn mail_leases(&self) -> MailLeases {
        MailLeases {
            store: self.store.clone(),
        }
    }

    /// Until when the receiver is to be left alone.
    pub fn paused_until(&self) -> Option<Timestamp> {
        let now = self.store.now();
        let failure = self
            .stored
            .last_failure
            .as_ref()
            .filter(|failure| !is_from_wrong_clock(failure.at, now))?;
        Some(failure.retry_at).filter(|resume| *resume > now)
    }

    /// Clears the channel's last error, unless that was about another recipient.
    pub async fn record_success(&self) -> Result<()> {
        let is_over = |failure: &ChannelFailure| {
            self.recipient.is_none()
                || failure.recipient.is_none()
                || failure.recipient == self.recipient
        };
        if self.stored.last_failure.as_ref().is_some_and(is_over) {
            self.save_last_failure(None).await
        } else {
            Ok(())
        }
    }

    pub async fn record_failure(&self, cause: &str, resume: Timestamp) -> Result<()> {
        self.save_last_failure(Some(ChannelFailure {
            cause: cause.to_owned(),
            at: self.store.now(),
            retry_at: resume,
            recipient: self.recipient.clone(),
        }))
        .await
    }

    /// Left out if the channel has changed meanwhile: the news may be of its old address.
    async fn save_last_failure(&self, failure: Option<ChannelFailure>) -> Result<()> {
        self.store
            .write(self.record.put(
                &StoredChannel {
                    last_failure: failure,
                    ..self.stored.clone()
                },
                None,
            )?)
            .await
            .map(drop)
    }

    /// Says in the audit log that the notice never arrived.
    pub async fn log_dropped_notice(&self, notice: &Notice, cause: Option<&str>) -> Result<()> {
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
        self.store
            .write(log.reason_entry("notification.dropped", &self.stored.channel.name, reason)?)
            .await
            .map(drop)
    }
}
