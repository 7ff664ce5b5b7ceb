//! Stores a thing's `status` item: the checkpoint of latest values, and what the worker needs to
//! keep the digests correct.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use series::{Day, checkpoint::Checkpoint};
use shared::{jobs, metrics::ThingReadings};
use store::{
    Item, ReadConsistency, Result, Write, bytes, get_bytes, get_text, schema::Table, text,
};

use super::{Digests, UpdateCheckpoint, days::CLOCK_MARGIN};

/// A checkpoint ends at least this long ago, so that readings that arrive on time come after it.
pub const CHECKPOINT_LAG: SignedDuration = SignedDuration::from_mins(2);

const STATUS: &str = "status";
const CHECKPOINT: &str = "checkpoint";
const ANNOUNCED: &str = "announced";
const DAYS: &str = "days";
const VERSION: &str = "version";

/// The content of a thing's `status` item. The default stands for a missing item.
#[derive(Debug, Clone, Default)]
pub struct DigestStatus {
    pub checkpoint: Option<Checkpoint>,
    /// Set while a worker reads the rows before this time, to build the next checkpoint.
    pub refreshing_through: Option<Timestamp>,
    /// The open days whose build is already queued.
    pub queued_days: BTreeSet<Day>,
    version: Option<AttributeValue>,
}

impl DigestStatus {
    fn decode(item: &Item) -> Self {
        Self {
            checkpoint: get_bytes(item, CHECKPOINT).and_then(Checkpoint::decode),
            refreshing_through: get_text(item, ANNOUNCED).and_then(|at| at.parse().ok()),
            queued_days: get_text(item, DAYS)
                .unwrap_or_default()
                .split(' ')
                .filter_map(|day| day.parse().ok())
                .collect(),
            version: item.get(VERSION).cloned(),
        }
    }

    /// Reads the status of each thing, with consistent batch reads.
    pub async fn read_many(things: &[ThingReadings]) -> Result<Vec<Self>> {
        let Some(first) = things.first() else {
            return Ok(Vec::new());
        };
        let keys: Vec<_> = things
            .iter()
            .map(|thing| thing.key().digest_key(STATUS))
            .collect();
        let found = first
            .store()
            .get_many(keys.clone(), ReadConsistency::Consistent)
            .await?;
        Ok(keys
            .iter()
            .map(|key| {
                found
                    .get(key)
                    .map(|item| Self::decode(item))
                    .unwrap_or_default()
            })
            .collect())
    }
}

/// Reads one thing's status, with a consistent read.
pub async fn read_status(thing_readings: &ThingReadings) -> Result<DigestStatus> {
    let mut statuses = DigestStatus::read_many(std::slice::from_ref(thing_readings)).await?;
    Ok(statuses.pop().unwrap_or_default())
}

impl Digests<'_> {
    /// Writes the status. Returns `false`, and writes nothing, if the item has changed since
    /// `status` was read or last saved.
    pub async fn save_status(&self, status: &mut DigestStatus) -> Result<bool> {
        let mut item = self.item(STATUS);
        if let Some(encoded) = status.checkpoint.as_ref().and_then(Checkpoint::encode) {
            item.insert(CHECKPOINT.into(), bytes(encoded));
        }
        if let Some(end) = status.refreshing_through {
            item.insert(ANNOUNCED.into(), text(end));
        }
        let queued_days = Vec::from_iter(status.queued_days.iter().map(Day::to_string));
        item.insert(DAYS.into(), text(queued_days.join(" ")));
        let (put, version) =
            Write::put_versioned(Table::Digests, item, VERSION, status.version.take());
        status.version = Some(version);
        self.readings().store().write(put).await
    }

    /// Call this after rows were deleted or replaced, the earliest of them at `from`. It deletes a
    /// checkpoint that may hold their old values, so that those values disappear at once and not
    /// only when the stream reaches the worker.
    pub async fn invalidate_checkpoint(
        &self,
        from: Timestamp,
        was_removed: impl Fn(Timestamp) -> bool,
    ) -> Result<()> {
        if from >= self.readings().now() - CHECKPOINT_LAG + CLOCK_MARGIN {
            return Ok(());
        }
        let status = read_status(self.readings()).await?;
        let is_being_read = status.refreshing_through.is_some_and(|end| from < end);
        if is_being_read
            || status
                .checkpoint
                .is_some_and(|checkpoint| checkpoint.depends_on(was_removed))
        {
            self.delete_status().await?;
        }
        Ok(())
    }

    /// Deletes the status item. A refresh that is running then fails to save its checkpoint.
    pub async fn delete_status(&self) -> Result<()> {
        self.readings()
            .store()
            .delete_many(Table::Digests, &[self.readings().key().digest_key(STATUS)])
            .await
    }

    /// Queues a job that advances the checkpoint, no later than `due`.
    pub async fn queue_checkpoint(&self, due: Timestamp) -> Result<()> {
        let task = UpdateCheckpoint {
            domain: self.readings().thing().domain.clone(),
            thing: self.readings().thing().thing.clone(),
        };
        jobs::queue_no_later_than(self.readings().store(), &task, due).await
    }
}
