//! The `status` item: the checkpoint of latest values, and what the worker needs to keep it true.

use std::collections::BTreeSet;

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use series::{Day, checkpoint::Checkpoint};
use shared::{
    jobs::{self},
    metrics::History,
};
use store::{Condition, Freshness, Item, Result, Write, bytes, bytes_of, random_id, schema::Table, text, text_of};

use super::{Digests, MARGIN, UpdateCheckpoint};

/// A checkpoint ends at least this long ago, so that readings on time never land in it.
pub const LAG: SignedDuration = SignedDuration::from_mins(2);

const STATUS: &str = "status";
const CHECKPOINT: &str = "checkpoint";
const ANNOUNCED: &str = "announced";
const DAYS: &str = "days";
const VERSION: &str = "version";

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub checkpoint: Option<Checkpoint>,
    /// Set while a worker reads the rows before this instant.
    pub announced: Option<Timestamp>,
    /// Open days whose build is queued.
    pub days: BTreeSet<Day>,
    version: Option<AttributeValue>,
}

impl Status {
    fn decode(item: &Item) -> Self {
        Self {
            checkpoint: bytes_of(item, CHECKPOINT).and_then(Checkpoint::decode),
            announced: text_of(item, ANNOUNCED).and_then(|at| at.parse().ok()),
            days: text_of(item, DAYS).unwrap_or_default().split(' ').filter_map(|day| day.parse().ok()).collect(),
            version: item.get(VERSION).cloned(),
        }
    }

    /// Each thing's, by consistent batch reads.
    pub async fn of_each(things: &[History]) -> Result<Vec<Self>> {
        let Some(first) = things.first() else { return Ok(Vec::new()) };
        let keys: Vec<_> = things.iter().map(|thing| thing.key().digest(STATUS)).collect();
        let found = first.store().get_many(keys.clone(), Freshness::Consistent).await?;
        Ok(keys.iter().map(|key| found.get(key).map(|item| Self::decode(item)).unwrap_or_default()).collect())
    }
}

pub async fn read_status(history: &History) -> Result<Status> {
    Ok(Status::of_each(std::slice::from_ref(history)).await?.pop().unwrap_or_default())
}

impl Digests<'_> {
    /// Writes it, and returns `true`, if the item is still the one that it was read from or last saved as.
    pub async fn save(&self, status: &mut Status) -> Result<bool> {
        let (mut item, version) = (self.item(STATUS), text(random_id()));
        item.extend(status.checkpoint.as_ref().and_then(Checkpoint::encode).map(|all| (CHECKPOINT.into(), bytes(all))));
        item.extend(status.announced.map(|at| (ANNOUNCED.into(), text(at))));
        item.insert(DAYS.into(), text(Vec::from_iter(status.days.iter().map(Day::to_string)).join(" ")));
        item.insert(VERSION.into(), version.clone());
        let before = status.version.replace(version.clone());
        let unchanged = Condition::as_read(VERSION, before);
        let or_resent = Condition::Any(vec![unchanged, Condition::Equals(VERSION, version)]);
        self.history().store().write(Write::put(Table::Digests, item).when(or_resent)).await
    }

    /// Call this after rows were deleted or replaced, the earliest at `from`. It drops a checkpoint that
    /// shows what they held, so that that is gone at once and not only when the worker hears of it.
    pub async fn forget(&self, from: Timestamp, is_gone: impl Fn(Timestamp) -> bool) -> Result<()> {
        if from >= self.history().now() - LAG + MARGIN {
            return Ok(());
        }
        let status = read_status(self.history()).await?;
        let is_being_read = status.announced.is_some_and(|end| from < end);
        if is_being_read || status.checkpoint.is_some_and(|kept| kept.rests_on(is_gone)) {
            self.drop_status().await?;
        }
        Ok(())
    }

    pub async fn drop_status(&self) -> Result<()> {
        self.history().store().delete_many(Table::Digests, &[self.history().key().digest(STATUS)]).await
    }

    pub async fn queue_checkpoint(&self, due: Timestamp) -> Result<()> {
        let task = UpdateCheckpoint {
            domain: self.history().thing().domain.clone(),
            thing: self.history().thing().thing.clone(),
        };
        jobs::queue_by(self.history().store(), &task, due).await
    }
}
