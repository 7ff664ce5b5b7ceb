//! Runs the job of an outbox, which sends the notices that are due as one message.
//!
//! A message is claimed, sent, marked as finished, and then its notices are deleted. A worker that
//! is killed between any two steps leaves the rest to the next run. Only one message of an outbox is
//! under way at a time, so messages arrive in order.

use jiff::{SignedDuration, Timestamp};
use shared::{
    access::System,
    domains,
    jobs::JobOutcome,
    metrics::skew::is_from_wrong_clock,
    models::{Domain, Scope},
};
use store::{Result, Stored, Write, random_id, records::Versioned};

use crate::{
    attempt::{AttemptOutcome, attempt, is_expired},
    channel::ChannelKind,
    grouping::{self, WaitingNotice},
    notice::Notice,
    notify::Notifier,
    open_channel::OpenChannel,
    outbox::{CHECK_INTERVAL, Claim, CurrentMessage, Outbox, SendOutbox},
    recipients::ThingLabels,
    tasks::queue_urgent,
};

/// Longer than an attempt can take. The claim of a killed worker expires after this time.
const CLAIM_TIME: SignedDuration = SignedDuration::from_mins(1);
const CLAIM_POLL_INTERVAL: SignedDuration = SignedDuration::from_secs(2);
/// The keys of a message's notices must fit one record.
const MAX_NOTICES_PER_MESSAGE: usize = 2_000;

/// What to do after a step.
enum Next {
    ReadAgain,
    Stop(JobOutcome),
}

/// Sends messages until none is due or the time `until` has come. `count` is committed once for each
/// message that the receiver accepts.
pub async fn send_outbox(
    system: &System,
    notifier: &Notifier,
    task: &SendOutbox,
    count: Write,
    until: Timestamp,
) -> Result<JobOutcome> {
    let store = system.store();
    let Some(domain) = domains::find_live(store, &task.domain).await? else {
        return Ok(JobOutcome::Done);
    };
    let records = Domain::records(store, &domain);
    let sender = Sender {
        system,
        notifier,
        task,
        outbox: Outbox::new(system, &records, &task.channel, task.recipient.as_ref()),
        domain,
        count,
    };
    loop {
        if let Next::Stop(outcome) = sender.take_step().await? {
            return Ok(outcome);
        }
        if store.now() >= until || store.is_budget_spent() {
            return Ok(JobOutcome::RunAgainAt(store.now()));
        }
    }
}

struct Sender<'a> {
    system: &'a System,
    notifier: &'a Notifier,
    task: &'a SendOutbox,
    outbox: Outbox<'a>,
    domain: Stored<Domain>,
    count: Write,
}

fn keys_of(batch: &[WaitingNotice]) -> Vec<String> {
    batch.iter().map(|waiting| waiting.key.clone()).collect()
}

fn notices_of(batch: &[WaitingNotice]) -> Vec<Notice> {
    let notices = batch.iter().map(|waiting| waiting.delivery.notice.clone());
    notices.collect()
}

impl Sender<'_> {
    async fn take_step(&self) -> Result<Next> {
        let store = self.system.store();
        let record = self.outbox.current_message().await?;
        let current = record.value.clone().unwrap_or_default();
        if current.is_finished {
            self.outbox.remove(&current.keys).await?;
            let cleared = CurrentMessage::default().replace(&record)?;
            store.write(cleared).await?;
            return Ok(Next::ReadAgain);
        }
        let now = store.now();
        let is_held =
            |claim: &Claim| now < claim.at + CLAIM_TIME && !is_from_wrong_clock(claim.at, now);
        if current.claim.as_ref().is_some_and(is_held) {
            let due = now + CLAIM_POLL_INTERVAL;
            return Ok(Next::Stop(JobOutcome::RunAgainAt(due)));
        }

        let all = self.outbox.notices().await?;
        let unsent = all
            .iter()
            .filter(|waiting| current.keys.contains(&waiting.key));
        let mut batch = Vec::from_iter(unsent.cloned());
        if batch.is_empty() {
            let selection = grouping::select(&all, now);
            if selection.due.is_empty() {
                return Ok(Next::Stop(match selection.due_at {
                    Some(due) => JobOutcome::RunAgainAt(due.min(now + CHECK_INTERVAL)),
                    None => JobOutcome::Done,
                }));
            }
            batch = selection.due;
            batch.truncate(MAX_NOTICES_PER_MESSAGE);
        }
        self.address_and_send(&record, batch).await
    }

    /// The channel, its members and the things' labels may have changed while the notices waited.
    async fn address_and_send(
        &self,
        record: &Versioned<CurrentMessage>,
        batch: Vec<WaitingNotice>,
    ) -> Result<Next> {
        let store = self.system.store();
        let opened = OpenChannel::open(store, self.domain.clone(), &self.task.channel).await?;
        let Some(mut channel) = opened else {
            return self.discard(&batch).await;
        };
        let mut scope = None;
        match (channel.kind(), &self.task.recipient) {
            (ChannelKind::Slack | ChannelKind::Discord | ChannelKind::Ntfy, None) => {}
            (ChannelKind::Email, Some(username)) => {
                let found = channel.mailing_list().find(username).await?;
                let Some(recipient) = found.filter(|found| found.address.is_some()) else {
                    return self.discard(&batch).await;
                };
                scope = recipient.scope.clone();
                channel.address_to_one(recipient).await?;
            }
            (ChannelKind::Email | ChannelKind::Webhook, None) => {
                return self.deliver_again(&batch).await;
            }
            (_, Some(_)) => return self.discard(&batch).await,
        }
        let unwanted = self.unwanted(&batch, scope.as_ref()).await?;
        if !unwanted.is_empty() {
            return self.discard(&unwanted).await;
        }
        self.send(record, &channel, batch).await
    }

    /// The notices that were withdrawn while they waited, or that `scope` no longer covers.
    async fn unwanted(
        &self,
        batch: &[WaitingNotice],
        scope: Option<&Scope>,
    ) -> Result<Vec<WaitingNotice>> {
        let notices = Vec::from_iter(batch.iter().map(|waiting| &waiting.delivery.notice));
        let labels = match scope {
            Some(_) => ThingLabels::read(self.system.store(), &notices).await?,
            None => ThingLabels::default(),
        };
        let mut unwanted = Vec::new();
        for waiting in batch {
            let delivery = &waiting.delivery;
            if !labels.allow(scope, &delivery.notice)? || delivery.is_withdrawn(self.system).await?
            {
                unwanted.push(waiting.clone());
            }
        }
        Ok(unwanted)
    }

    async fn discard(&self, batch: &[WaitingNotice]) -> Result<Next> {
        self.outbox.remove(&keys_of(batch)).await?;
        Ok(Next::ReadAgain)
    }

    /// Turns the notices of a channel that is no longer a chat back into delivery jobs. They are
    /// queued one by one, so that each job finds the job that it must wait for.
    async fn deliver_again(&self, batch: &[WaitingNotice]) -> Result<Next> {
        for waiting in batch {
            queue_urgent(self.system, std::slice::from_ref(&waiting.delivery)).await?;
        }
        self.discard(batch).await
    }

    async fn send(
        &self,
        record: &Versioned<CurrentMessage>,
        channel: &OpenChannel,
        mut batch: Vec<WaitingNotice>,
    ) -> Result<Next> {
        let store = self.system.store();
        let now = store.now();
        let claimed = CurrentMessage {
            keys: keys_of(&batch),
            claim: Some(Claim {
                id: random_id(),
                at: now,
            }),
            is_finished: false,
        };
        if !store.write(claimed.replace(record)?).await? {
            return Ok(Next::ReadAgain);
        }
        let due_since = batch.iter().map(|waiting| waiting.due_at(now)).max();
        let due_since = due_since.unwrap_or(now);
        let notices = notices_of(&batch);
        let conclusion = match attempt(store, self.notifier, channel, &notices, due_since).await? {
            AttemptOutcome::Sent => self.count.clone(),
            AttemptOutcome::Rejected(cause) => channel.dropped_entry(&notices, Some(&cause))?,
            AttemptOutcome::RetryAt(due) => {
                batch.retain(|waiting| is_expired(&waiting.delivery.notice, now));
                if batch.is_empty() {
                    self.end_claim(&claimed, claimed.keys.clone(), None).await?;
                    return Ok(Next::Stop(JobOutcome::RunAgainAt(due)));
                }
                channel.dropped_entry(&notices_of(&batch), None)?
            }
        };
        self.end_claim(&claimed, keys_of(&batch), Some(conclusion))
            .await?;
        Ok(Next::ReadAgain)
    }

    /// Ends this worker's claim, unless another worker has taken it over. A `conclusion`, which is
    /// the message's count or audit entry, finishes the notices with these keys.
    async fn end_claim(
        &self,
        claimed: &CurrentMessage,
        keys: Vec<String>,
        conclusion: Option<Write>,
    ) -> Result<()> {
        let store = self.system.store();
        let record = self.outbox.current_message().await?;
        if record.value.as_ref().map(|current| &current.claim) != Some(&claimed.claim) {
            return Ok(());
        }
        let ended = CurrentMessage {
            keys,
            claim: None,
            is_finished: conclusion.is_some(),
        };
        let write = ended.replace(&record)?;
        let mut writes = vec![write.clone()];
        writes.extend(conclusion);
        // The recipients of a channel share its count, so their transactions can conflict. Losing
        // the count is better than sending the message again.
        if let Err(error) = store.commit(writes).await {
            tracing::warn!(%error, "a finished message may not have been counted");
            store.write(write).await?;
        }
        Ok(())
    }
}
