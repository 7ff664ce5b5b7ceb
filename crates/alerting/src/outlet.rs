//! A channel, opened to send through it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Admin, System},
    audit_log::Log,
    domains,
    jobs::{self, Lane, Task},
    memberships,
    metrics::skew::is_from_wrong_clock,
    models::Domain,
};
use store::{Error, Name, Result, Store, Stored, Username, records::Slot};

use crate::{
    MailLeases, Notice, Occasion,
    channels::{self, Filed, Kind, Trouble},
};

const MOST_TESTS_A_MINUTE: u32 = 20;

/// It has no `Debug`, since a URL is a password.
#[derive(Clone)]
pub enum Address {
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
        let recipient = self.recipient.as_ref().map(|username| format!("#{username}")).unwrap_or_default();
        format!("{}#{}#{alert}#{step}{recipient}", self.domain, self.channel)
    }

    /// A start is named after the alert before it, whose end can so find it. Reminders share one name, so a new one
    /// replaces one that is still waiting.
    fn subject_at(&self, occasion: Occasion) -> String {
        match (occasion, &self.previous) {
            (Occasion::Fired, Some(previous)) => self.subject_of(previous, "next"),
            _ => self.subject_of(&self.alert, occasion.word()),
        }
    }

    fn job_of(&self, alert: &Name, step: &str) -> String {
        format!("{}#{}", Self::KIND, self.subject_of(alert, step))
    }

    fn job_at(&self, occasion: Occasion) -> String {
        format!("{}#{}", Self::KIND, self.subject_at(occasion))
    }

    /// Whether the notice before it is still on its way.
    pub async fn is_early(&self, system: &System) -> Result<bool> {
        let earlier = match self.notice.kind {
            Occasion::Fired | Occasion::Test => {
                Vec::from_iter(self.previous.iter().map(|alert| self.job_of(alert, Occasion::Resolved.word())))
            }
            Occasion::Late => Vec::new(),
            Occasion::Reminder => vec![self.job_at(Occasion::Fired)],
            Occasion::Resolved => vec![self.job_at(Occasion::Fired), self.job_at(Occasion::Reminder)],
        };
        for job in earlier {
            if system.store().get(&jobs::key(&job)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The jobs that may be waiting for it.
    pub fn followers(&self) -> Vec<String> {
        match self.notice.kind {
            Occasion::Fired => vec![self.job_at(Occasion::Reminder), self.job_at(Occasion::Resolved)],
            Occasion::Reminder => vec![self.job_at(Occasion::Resolved)],
            Occasion::Resolved | Occasion::Test => vec![self.job_of(&self.alert, "next")],
            Occasion::Late => Vec::new(),
        }
    }

    /// Queues a copy of this delivery for each of `recipients`.
    pub async fn split(&self, system: &System, recipients: Vec<Username>) -> Result<()> {
        let store = system.store();
        let copy = |username| Self { recipient: Some(username), ..self.clone() };
        let tasks = Vec::from_iter(recipients.into_iter().map(copy));
        store.write_each(tasks.iter().map(|task| jobs::queue(task, store.now())).collect::<Result<_>>()?).await?;
        system.note_urgent(tasks.iter().map(Task::name));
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

pub struct Outlet {
    pub address: Address,
    store: Store,
    domain: Stored<Domain>,
    filed: Filed,
    slot: Slot<Filed>,
    /// Set if it was opened for one recipient of a mail channel.
    recipient: Option<Username>,
}

impl Outlet {
    async fn open(
        store: &Store,
        domain: Stored<Domain>,
        name: &Name,
        recipient: Option<&Username>,
    ) -> Result<Option<Self>> {
        let slot = Domain::records(store, &domain).get::<Filed>(channels::sort_key(name)).await?;
        let Some(filed) = slot.value.clone() else { return Ok(None) };
        let url = filed.channel.url.clone().unwrap_or_default();
        let address = match filed.channel.kind {
            Kind::Webhook => {
                let key = filed.secret.as_deref().and_then(channels::signing_key);
                Address::Webhook { url, key: key.ok_or_else(|| Error::storage("a webhook has no secret"))? }
            }
            Kind::Slack => Address::Slack(url),
            Kind::Discord => Address::Discord(url),
            Kind::Ntfy => Address::Ntfy(url),
            Kind::Email => {
                let mut to = filed.channel.to.clone();
                to.retain(|username| recipient.is_none_or(|recipient| recipient == username));
                Address::Email(memberships::addresses(store, &domain, &to).await?)
            }
        };
        if recipient.is_some() && !matches!(&address, Address::Email(people) if !people.is_empty()) {
            return Ok(None);
        }
        Ok(Some(Self { address, store: store.clone(), domain, filed, slot, recipient: recipient.cloned() }))
    }

    /// `None` once the channel, its domain or the recipient is gone.
    pub async fn for_delivery(system: &System, delivery: &Delivery) -> Result<Option<Self>> {
        match domains::current(system.store(), &delivery.domain).await? {
            Some(domain) if domain.id() == delivery.domain_id => {
                Self::open(system.store(), domain, &delivery.channel, delivery.recipient.as_ref()).await
            }
            _ => Ok(None),
        }
    }

    pub async fn for_test(access: &Access<Admin>, name: &Name) -> Result<(Self, Notice)> {
        let outlet = Self::open(access.store(), access.stored_domain().clone(), name, None)
            .await?
            .ok_or(Error::NotFound("channel"))?;
        let why = || format!("a domain's channels take {MOST_TESTS_A_MINUTE} tests a minute");
        access.store().pace(&format!("tests#{}", access.name()), MOST_TESTS_A_MINUTE, why)?;
        Ok((outlet, Notice::test(access.domain(), name, access.now())))
    }

    pub fn mail_leases(&self) -> MailLeases {
        MailLeases { store: self.store.clone() }
    }

    /// Until when the receiver is to be left alone.
    pub fn resume(&self) -> Option<Timestamp> {
        let now = self.store.now();
        let trouble = self.filed.trouble.as_ref().filter(|trouble| !is_from_wrong_clock(trouble.at, now))?;
        Some(trouble.resume).filter(|resume| *resume > now)
    }

    /// Clears the channel's last error, unless that was about another recipient.
    pub async fn succeeded(&self) -> Result<()> {
        let is_over = |trouble: &Trouble| {
            self.recipient.is_none() || trouble.recipient.is_none() || trouble.recipient == self.recipient
        };
        if self.filed.trouble.as_ref().is_some_and(is_over) { self.note(None).await } else { Ok(()) }
    }

    pub async fn failed(&self, cause: &str, resume: Timestamp) -> Result<()> {
        self.note(Some(Trouble {
            cause: cause.to_owned(),
            at: self.store.now(),
            resume,
            recipient: self.recipient.clone(),
        }))
        .await
    }

    /// Left out if the channel has changed meanwhile: the news may be of its old address.
    async fn note(&self, trouble: Option<Trouble>) -> Result<()> {
        self.store.write(self.slot.put(&Filed { trouble, ..self.filed.clone() }, None)?).await.map(drop)
    }

    /// Says in the audit log that the notice never arrived.
    pub async fn give_up(&self, notice: &Notice, cause: Option<&str>) -> Result<()> {
        let last_error = self.filed.trouble.as_ref().map(|trouble| trouble.cause.as_str());
        let cause = cause.or(last_error).unwrap_or("it waited behind other notices");
        let (log, reason) = (Log::of_system(&self.store, &self.domain), format!("{}: {cause}", notice.title));
        self.store.write(log.explain("notification.dropped", &self.filed.channel.name, reason)?).await.map(drop)
    }
}
