//! An outbox holds the notices that wait to be sent to one chat, or to one recipient of a mail
//! channel. Each recipient has their own, so that a failing address delays no other.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    jobs::{self, Lane, Task},
};
use store::{
    Name, Result, Username, Write, get_text,
    records::{self, DomainRecords, Versioned},
    schema::Table,
    time_key,
};

use crate::{
    delivery::Delivery,
    grouping::{Wait, WaitingNotice},
    tasks::queue_urgent,
};

/// The job of an outbox runs this often while notices wait for others. A running job is due later
/// than this, at the end of its lease, so the due time tells a waiting job from a running one.
pub(crate) const CHECK_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// Notices are dropped after a day of retries. The TTL only removes records that no job will read.
const TTL: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The job that sends the notices of one outbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct SendOutbox {
    pub domain: Name,
    pub channel: Name,
    /// `None` for a chat.
    pub(crate) recipient: Option<Username>,
}

impl Task for SendOutbox {
    const KIND: &'static str = "send";
    const LANE: Lane = Lane::Deliveries;

    fn subject(&self) -> String {
        format!("{}#{}", self.domain, self.outbox_name())
    }
}

impl SendOutbox {
    fn outbox_name(&self) -> String {
        let recipient = self.recipient.as_deref().unwrap_or_default();
        format!("{}#{recipient}", self.channel)
    }
}

/// The message that an outbox is sending. The record outlives the message, so that its version
/// stops a worker that read the outbox before another worker sent from it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CurrentMessage {
    /// The keys of the message's notices. They are fixed at the first attempt, so that each retry is
    /// the same message. Empty between messages.
    pub keys: Vec<String>,
    /// Set while a worker makes an attempt. The job's lease does not keep a second worker away,
    /// because a new notice queues the job again.
    pub claim: Option<Claim>,
    /// Whether the message was sent or dropped, so that its notices only have to be deleted.
    pub is_finished: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub id: String,
    pub at: Timestamp,
}

pub(crate) struct Outbox<'a> {
    system: &'a System,
    records: &'a DomainRecords,
    task: SendOutbox,
}

/// The key of the notice that the delivery job of this name adds. So a job that runs twice adds one
/// notice, and a reminder replaces one that still waits.
fn key_of_job(job: &str) -> String {
    records::etag(&job).replace('"', "")
}

impl<'a> Outbox<'a> {
    pub fn new(
        system: &'a System,
        records: &'a DomainRecords,
        channel: &Name,
        recipient: Option<&Username>,
    ) -> Self {
        let task = SendOutbox {
            domain: records.domain.clone(),
            channel: channel.clone(),
            recipient: recipient.cloned(),
        };
        Self {
            system,
            records,
            task,
        }
    }

    fn sort_key(&self, key: &str) -> String {
        format!("outbox#{}#{key}", self.task.outbox_name())
    }

    /// Stores the delivery's notice. The deliveries before it must have ended, and [`Self::wake`]
    /// must follow.
    pub async fn add(&self, delivery: &Delivery, silent_for: Option<SignedDuration>) -> Result<()> {
        let key = key_of_job(&delivery.name());
        let mut sort_keys = vec![self.sort_key(&key)];
        for job in delivery.earlier_jobs() {
            sort_keys.push(self.sort_key(&key_of_job(&job)));
        }
        let found = self.records.get_many::<WaitingNotice>(&sort_keys).await?;
        let mut found = found.into_iter().map(|record| record.value);
        let replaced = found.next().flatten();
        let mut waiting = WaitingNotice {
            key,
            delivery: delivery.clone(),
            rule: delivery.notice.alert()?.rule,
            silent_for,
            // Frequent reminders would otherwise restart their wait for ever.
            added_at: replaced.map_or(self.records.store.now(), |old| old.added_at),
            rank: 0,
        };
        for earlier in found.flatten() {
            waiting.added_at = waiting.added_at.max(earlier.added_at);
            waiting.rank = waiting.rank.max(earlier.rank + 1);
        }
        let write = self.records.put(&sort_keys[0], &waiting, Some(TTL))?;
        self.records.store.write(write).await.map(drop)
    }

    /// Makes sure that the outbox's job runs in time for a new notice. Each run reads the whole
    /// outbox, so a notice that cannot go out yet causes no run of its own.
    pub async fn wake(
        &self,
        silent_for: Option<SignedDuration>,
        paused_until: Option<Timestamp>,
    ) -> Result<()> {
        let store = self.system.store();
        let next_check = store.now() + CHECK_INTERVAL;
        if let Some(paused_until) = paused_until {
            let due = paused_until.min(next_check);
            return jobs::queue_no_later_than(store, &self.task, due).await;
        }
        if let Some(silent_for) = silent_for {
            let needed_at = next_check.min(store.now() + Wait::for_silence(silent_for).gap);
            let job = store.get(&jobs::key(&self.task.name())).await?;
            let due = job.as_ref().and_then(|job| get_text(job, "due"));
            if due.is_some_and(|due| *due <= *time_key::sort_key(needed_at)) {
                return Ok(());
            }
        }
        queue_urgent(self.system, std::slice::from_ref(&self.task)).await
    }

    /// All notices, in the order in which they must arrive.
    pub async fn notices(&self) -> Result<Vec<WaitingNotice>> {
        let mut all: Vec<WaitingNotice> = self.records.list_all(&self.sort_key("")).await?;
        all.sort_by_key(|waiting| (waiting.added_at, waiting.rank));
        Ok(all)
    }

    pub async fn remove(&self, keys: &[String]) -> Result<()> {
        let keys = Vec::from_iter(keys.iter().map(|key| self.records.key(&self.sort_key(key))));
        self.records.store.delete_many(Table::Records, &keys).await
    }

    pub async fn current_message(&self) -> Result<Versioned<CurrentMessage>> {
        let sort_key = format!("message#{}", self.task.outbox_name());
        self.records.get(sort_key).await
    }
}

impl CurrentMessage {
    /// The write that stores the message, unless `record` has changed since it was read.
    pub fn replace(&self, record: &Versioned<Self>) -> Result<Write> {
        record.put(self, Some(TTL))
    }
}
