//! Keeps readings from being counted twice when a thing is renamed, moved or absorbed.
//!
//! The readings stay counted for the source. Their bytes count for the target once they are copied.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::Range;
use shared::access::System;
use store::{Name, Result};

use crate::{
    deleted_thing::LastCount,
    row_walk::{RowWalk, Step},
    thing_month::ThingMonth,
    thing_records::ThingRecords,
};

/// A transfer whose source accepts no more readings, and whose copy has not begun.
pub struct Handover<'a> {
    /// The transfer's id.
    pub id: &'a str,
    pub source_domain: &'a Name,
    pub source: &'a Name,
    pub target_domain: &'a Name,
    pub target: &'a Name,
    /// The time from which readings are copied.
    pub from: Timestamp,
    pub is_rename: bool,
}

/// How far a [`Handover`] has got.
#[derive(Default, Serialize, Deserialize)]
pub struct HandoverProgress {
    source: LastCount,
    copies: RowWalk,
}

impl Handover<'_> {
    /// Makes the source's last count, and tells the target's records which rows will be copies.
    /// Returns `false` if the time was up first.
    pub async fn run(
        &self,
        system: &System,
        progress: &mut HandoverProgress,
        until: Timestamp,
    ) -> Result<bool> {
        let store = system.store();
        let source = ThingRecords::load(store, self.source_domain, self.source).await?;
        let target = ThingRecords::load(store, self.target_domain, self.target).await?;
        let Some((source, target)) = source.zip(target) else {
            return Ok(true);
        };
        if !Box::pin(progress.source.run(&source, self.is_rename, until)).await? {
            return Ok(false);
        }
        let copied = Range::ALL.since(self.from);
        loop {
            match source
                .count_month(&mut progress.copies, copied, until)
                .await?
            {
                Step::Counted(rows) => {
                    let has_reported =
                        self.is_rename && source.get(rows.month).await?.has_reported();
                    let expect = |record: &mut ThingMonth| {
                        record.expect_copies(&rows, self.id, has_reported)
                    };
                    target.change(rows.month, until, expect).await?;
                }
                Step::OutOfTime => return Ok(false),
                Step::Finished => return Ok(true),
            }
        }
    }
}
