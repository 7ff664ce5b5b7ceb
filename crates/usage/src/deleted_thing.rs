//! The last count of a deleted thing, which must end before its rows are purged.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::Range;
use shared::{access::System, models::marks::created_at};
use store::{Name, Result, entity::DELETED};

use crate::{
    cursor,
    month::Month,
    row_walk::{RowWalk, Step},
    thing_month::{DeletedThing, ThingMonth},
    thing_records::ThingRecords,
};

/// How far the last count has got.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LastCount {
    walk: RowWalk,
    is_done: bool,
}

impl LastCount {
    /// Counts all days, open days too, and ends their storage. Returns `false` if the time was up
    /// first.
    pub async fn run(
        &mut self,
        thing: &ThingRecords,
        is_renamed: bool,
        until: Timestamp,
    ) -> Result<bool> {
        let now = thing.now();
        let deleted_at = thing.thing().time_attribute(DELETED).unwrap_or(now);
        let settings = thing.settings();
        while !self.is_done {
            match thing.count_month(&mut self.walk, Range::ALL, until).await? {
                Step::Counted(rows) => {
                    let close =
                        |record: &mut ThingMonth| record.close(&rows, &settings, deleted_at, now);
                    thing.change(rows.month, until, close).await?;
                }
                Step::OutOfTime => return Ok(false),
                Step::Finished => {
                    let created = (!is_renamed).then(|| Month::of(created_at(thing.thing())));
                    note_deletion(
                        thing,
                        DeletedThing {
                            deleted_at,
                            created,
                        },
                        until,
                    )
                    .await?;
                    self.is_done = true;
                }
            }
        }
        Ok(true)
    }
}

/// The thing's item is about to go, but the thing still counts in the months in which it existed.
async fn note_deletion(
    thing: &ThingRecords,
    deleted: DeletedThing,
    until: Timestamp,
) -> Result<()> {
    let note = |record: &mut ThingMonth| {
        if !record
            .deleted
            .iter()
            .any(|noted| noted.deleted_at == deleted.deleted_at)
        {
            record.deleted.push(deleted.clone());
        }
    };
    thing
        .change(Month::of(deleted.deleted_at), until, note)
        .await
}

/// Makes the last count of a thing that is marked as deleted. Returns `false` if the time was up
/// first. Once it has returned `true`, it makes no more calls for the same `cursor`.
pub async fn close_thing(
    system: &System,
    domain: &Name,
    thing: &Name,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<bool> {
    let mut count: LastCount = cursor::load(cursor)?;
    if count.is_done {
        return Ok(true);
    }
    let Some(thing) = ThingRecords::load(system.store(), domain, thing).await? else {
        return Ok(true);
    };
    let is_done = Box::pin(count.run(&thing, false, until)).await?;
    cursor::save(cursor, &count)?;
    Ok(is_done)
}
