//! Runs a delivery job: calls a webhook, or puts the notice into the outboxes of a channel for
//! people.

use futures_util::future::try_join_all;
use jiff::SignedDuration;
use shared::{access::System, jobs::JobOutcome};
use store::{Result, Username, named_record::NamedRecord, records::DomainRecords};

use crate::{
    attempt::{AttemptOutcome, attempt, backoff, is_expired},
    channel::ChannelKind,
    delivery::Delivery,
    notice::Notice,
    notify::Notifier,
    open_channel::OpenChannel,
    outbox::Outbox,
    stored_rule::StoredRule,
};

const MAX_CONCURRENT_OUTBOXES: usize = 16;

/// The result of one run of a delivery job.
pub enum DeliveryOutcome {
    /// The receiver has accepted the notice, so the job is done.
    Sent,
    /// Nothing was sent. The job may run again.
    Unsent(JobOutcome),
}

/// Tries once to pass on a delivery's notice.
///
/// Only a job that release 0.1.0 queued has a `cursor`. It lists the recipients who already have
/// the mail.
pub async fn deliver(
    system: &System,
    notifier: &Notifier,
    delivery: &Delivery,
    cursor: &Option<String>,
) -> Result<DeliveryOutcome> {
    let Some(channel) = OpenChannel::for_delivery(system, delivery).await? else {
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    };
    let store = system.store();
    let now = store.now();
    let notice = &delivery.notice;
    if delivery.must_wait_for_earlier(system).await? {
        let due = now + backoff(now.duration_since(notice.at));
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Parked(due)));
    }
    // A withdrawn job also waits its turn, since the later notices wait only for this job.
    if delivery.is_withdrawn(system).await? {
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    }
    if let Some(recipients) = outbox_recipients(&channel, notice, cursor).await? {
        add_to_outboxes(system, &channel, delivery, &recipients).await?;
        return Ok(DeliveryOutcome::Unsent(JobOutcome::Done));
    }

    let notices = std::slice::from_ref(notice);
    let cause = match attempt(store, notifier, &channel, notices, notice.at).await? {
        AttemptOutcome::Sent => return Ok(DeliveryOutcome::Sent),
        AttemptOutcome::Rejected(cause) => Some(cause),
        AttemptOutcome::RetryAt(_) if is_expired(notice, now) => None,
        AttemptOutcome::RetryAt(due) => {
            return Ok(DeliveryOutcome::Unsent(JobOutcome::RunAgainAt(due)));
        }
    };
    let entry = channel.dropped_entry(notices, cause.as_deref())?;
    store.write(entry).await?;
    Ok(DeliveryOutcome::Unsent(JobOutcome::Done))
}

/// The recipient of each outbox that gets the notice. A chat has one outbox, without a recipient.
///
/// `None` if the delivery job must make the attempt itself. That is so for a webhook, and for a mail
/// that reaches nobody, whose attempt fails and leaves its error on the channel.
async fn outbox_recipients(
    channel: &OpenChannel,
    notice: &Notice,
    cursor: &Option<String>,
) -> Result<Option<Vec<Option<Username>>>> {
    match channel.kind() {
        ChannelKind::Webhook => Ok(None),
        ChannelKind::Slack | ChannelKind::Discord | ChannelKind::Ntfy => Ok(Some(vec![None])),
        ChannelKind::Email => {
            let Some(mut audience) = channel.mailing_list().audience_of(notice).await? else {
                return Ok(None);
            };
            let reached = cursor.as_deref().unwrap_or_default();
            audience.retain(|username| !reached.split(' ').any(|name| name == &**username));
            Ok(Some(audience.into_iter().map(Some).collect()))
        }
    }
}

async fn add_to_outboxes(
    system: &System,
    channel: &OpenChannel,
    delivery: &Delivery,
    recipients: &[Option<Username>],
) -> Result<()> {
    let records = channel.records();
    let silent_for = shared_silence(&records, &delivery.notice).await?;
    for batch in recipients.chunks(MAX_CONCURRENT_OUTBOXES) {
        let mut additions = Vec::new();
        for recipient in batch {
            let outbox = Outbox::new(system, &records, &delivery.channel, recipient.as_ref());
            additions.push(async move {
                outbox.add(delivery, silent_for).await?;
                outbox.wake(silent_for, channel.paused_until()).await
            });
        }
        try_join_all(additions).await?;
    }
    Ok(())
}

/// The `silent_for` of the notice's rule, if other things of that rule may have gone silent for the
/// same cause.
async fn shared_silence(
    records: &DomainRecords,
    notice: &Notice,
) -> Result<Option<SignedDuration>> {
    let alert = notice.alert()?;
    if !alert.value.is_null() {
        return Ok(None);
    }
    let record = records
        .get::<StoredRule>(StoredRule::sort_key(&alert.rule))
        .await?;
    Ok(record
        .value
        .filter(|stored| stored.rule.things.len() != 1)
        .and_then(|stored| stored.rule.silence_duration()))
}
