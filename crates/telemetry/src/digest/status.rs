//! The `status` item: the checkpoint of latest values, and what the worker needs to keep it true.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use series::{Day, checkpoint::Checkpoint};
use shared::{
    jobs::{self},
    metrics::ThingReadings,
};
use store::{
    Condition, Item, ReadConsistency, Result, Write, bytes, get_bytes, get_text, random_id,
    schema::Table, text,
};

use super::{CLOCK_MARGIN, Digests, UpdateCheckpoint};

/// A checkpoint ends at least this long ago, so that readings on time never land in it.
pub const CHECKPOINT_LAG: SignedDuration = SignedDuration::from_mins(2);

const STATUS: &str = "status";
const CHECKPOINT: &str = "checkpoint";
const ANNOUNCED: &str = "announced";
const DAYS: &str = "days";
const VERSION: &str = "version";

#[derive(Debug, Clone, Default)]
pub struct DigestStatus {
    pub checkpoint: Option<Checkpoint>,
    /// Set while a worker reads the rows before this instant.
    pub refreshing_through: Option<Timestamp>,
    /// Open days whose build is queued.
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

    /// Each thing's, by consistent batch reads.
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

pub async fn read_status(thing_readings: &ThingReadings) -> Result<DigestStatus> {
    Ok(
        DigestStatus::read_many(std::slice::from_ref(thing_readings))
            .await?
            .pop()
            .unwrap_or_default(),
    )
}

impl Digests<'_> {
    /// Writes it, and returns `true`, if the item is still the one that it was read from or last saved as.
    pub async fn save_status(&self, status: &mut DigestStatus) -> Result<bool> {
        let mut item = self.item(STATUS);
        let version = text(random_id());
        item.extend(
            status
                .checkpoint
                .as_ref()
                .and_then(Checkpoint::encode)
                .map(|all| (CHECKPOINT.into(), bytes(all))),
        );
        item.extend(
            status
                .refreshing_through
                .map(|at| (ANNOUNCED.into(), text(at))),
        );
        item.insert(
            DAYS.into(),
            text(Vec::from_iter(status.queued_days.iter().map(Day::to_string)).join(" ")),
        );
        item.insert(VERSION.into(), version.clone());
        let before = status.version.replace(version.clone());
        let unchanged = Condition::unchanged(VERSION, before);
        let or_resent = Condition::Any(vec![unchanged, Condition::Equals(VERSION, version)]);
        self.readings()
            .store()
            .write(Write::put(Table::Digests, item).when(or_resent))
            .await
    }

    /// Call this after rows were deleted or replaced, the earliest at `from`. It drops a checkpoint that
    /// shows what they held, so that that is gone at once and not only when the worker hears of it.
    pub async fn invalidate_checkpoint(
        &self,
        from: Timestamp,
        is_gone: impl Fn(Timestamp) -> bool,
    ) -> Result<()> {
        if from >= self.readings().now() - CHECKPOINT_LAG + CLOCK_MARGIN {
            return Ok(());
        }
        let status = read_status(self.readings()).await?;
        let is_being_read = status.refreshing_through.is_some_and(|end| from < end);
        if is_being_read
            || status
                .checkpoint
                .is_some_and(|kept| kept.depends_on(is_gone))
        {
            self.delete_status().await?;
        }
        Ok(())
    }

    pub async fn delete_status(&self) -> Result<()> {
        self.readings()
            .store()
            .delete_many(Table::Digests, &[self.readings().key().digest_key(STATUS)])
            .await
    }

    pub async fn queue_checkpoint(&self, due: Timestamp) -> Result<()> {
        let task = UpdateCheckpoint {
            domain: self.readings().thing().domain.clone(),
            thing: self.readings().thing().thing.clone(),
        };
        jobs::queue_no_later_than(self.readings().store(), &task, due).await
    }
}
