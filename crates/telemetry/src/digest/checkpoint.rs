//! Keeps the checkpoint of latest values consistent with the rows.

use jiff::{SignedDuration, Timestamp};
use series::{Range, checkpoint::Checkpoint, time::just_after};
use shared::metrics::{Order, ThingReadings};
use store::{Attempt, Result, retry_on_conflict};

use crate::{
    FieldFilter,
    digest_table::{CHECKPOINT_LAG, DigestStatus, Digests, read_status},
    scan::ReadingScan,
};

/// With this many rows after the checkpoint, a refresh is worth its two writes.
const MAX_ROWS_BEHIND: usize = 64;
/// A row's TTL is this long after the end of its retention. The checkpoint then drops the row's values.
const TTL_GRACE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A notification that the row at `at` has changed. It only says which row to read again, because
/// notifications can be late, repeated and out of order.
#[derive(Debug)]
pub struct RowChange {
    pub at: Timestamp,
    /// The names of the row's fields after the change, if they are known.
    pub fields: Option<Vec<String>>,
}

impl RowChange {
    /// Whether the row supplied a value of the checkpoint, or may now have a newer value for it.
    fn may_change(&self, checkpoint: &Checkpoint) -> bool {
        let has_newer = |fields: &Vec<String>| {
            fields
                .iter()
                .any(|name| checkpoint.would_accept(name, self.at))
        };
        self.at < checkpoint.until
            && (checkpoint.depends_on(|at| at == self.at)
                || self.fields.as_ref().is_none_or(has_newer))
    }

    /// Whether the change may affect the stored checkpoint, or the one that another worker is
    /// building.
    pub fn affects(&self, status: &DigestStatus) -> bool {
        status
            .refreshing_through
            .is_some_and(|announced| self.at < announced)
            || status
                .checkpoint
                .as_ref()
                .is_none_or(|checkpoint| self.may_change(checkpoint))
    }
}

/// Whether so many rows lie between the checkpoint and `end` that a refresh is worthwhile.
pub async fn is_checkpoint_far_behind(
    digests: Digests<'_>,
    status: &DigestStatus,
    end: Timestamp,
) -> Result<bool> {
    let through = status
        .checkpoint
        .as_ref()
        .map_or(Range::ALL.from, |checkpoint| checkpoint.until);
    let mut rows = digests.readings().rows(
        Range {
            from: through,
            to: end,
        },
        Order::Asc,
    );
    Ok(rows
        .next(MAX_ROWS_BEHIND)
        .await?
        .is_some_and(|page| page.len() >= MAX_ROWS_BEHIND || !rows.is_done()))
}

/// Applies `changes`, which are newest first, and then the rows after the checkpoint. If that is
/// not finished by `until`, a job is queued for the rest.
///
/// Returns `false` if someone else changed the status meanwhile. The caller must then read the
/// status again.
pub async fn refresh_checkpoint(
    digests: Digests<'_>,
    mut status: DigestStatus,
    changes: &[RowChange],
    until: Timestamp,
) -> Result<bool> {
    let thing_readings = digests.readings();
    let mut checkpoint = status.checkpoint.clone().unwrap_or_default();
    let end = checkpoint.until.max(thing_readings.now() - CHECKPOINT_LAG);
    // Announce the refresh before reading any row. Whoever handles a later change to these rows
    // then changes the status too, which makes the second save below fail.
    status.refreshing_through = Some(end);
    if !digests.save_status(&mut status).await? {
        return Ok(false);
    }
    apply_changes(thing_readings, &mut checkpoint, changes).await?;
    let all_fields = FieldFilter::all_stored();
    let mut scan = ReadingScan::new(
        thing_readings,
        Range {
            from: checkpoint.until,
            to: end,
        },
        Order::Asc,
        &all_fields,
    );
    let mut is_out_of_time = false;
    while !is_out_of_time && let Some((frame, rows)) = scan.next_frame().await? {
        is_out_of_time =
            thing_readings.budget_time() >= until && !rows.is_empty() && !scan.is_done();
        checkpoint.advance(&frame, rows);
    }
    let expired = thing_readings
        .retention()
        .final_cutoff(thing_readings.now())
        .checked_sub(TTL_GRACE)
        .unwrap_or(Timestamp::MIN);
    checkpoint.fields.retain(|_, (at, _)| *at >= expired);
    status.checkpoint = Some(checkpoint);
    status.refreshing_through = None;
    let is_saved = digests.save_status(&mut status).await?;
    if is_saved && is_out_of_time {
        digests.queue_checkpoint(thing_readings.now()).await?;
    }
    Ok(is_saved)
}

/// Reads each changed row again. If a change cannot be applied, the checkpoint is emptied, so that
/// the caller builds it from the first row.
async fn apply_changes(
    thing_readings: &ThingReadings,
    checkpoint: &mut Checkpoint,
    changes: &[RowChange],
) -> Result<()> {
    for change in changes {
        if !change.may_change(checkpoint) {
            continue;
        }
        let instant = Range {
            from: change.at,
            to: just_after(change.at),
        };
        let row = thing_readings.first_row(instant, Order::Asc).await?;
        if !checkpoint.try_apply_change(change.at, row) {
            *checkpoint = Checkpoint::default();
        }
    }
    Ok(())
}

/// Adds the newer rows to the checkpoint, and retries if the status changes meanwhile.
pub async fn advance_checkpoint(digests: Digests<'_>, until: Timestamp) -> Result<()> {
    retry_on_conflict(|| async {
        let status = read_status(digests.readings()).await?;
        let is_saved = refresh_checkpoint(digests, status, &[], until).await?;
        Ok(Attempt::done_if(is_saved, ()))
    })
    .await
}
