//! Keeps the checkpoint of latest values true to the rows.

use jiff::{SignedDuration, Timestamp};
use series::{Range, checkpoint::Checkpoint, time::just_after};
use shared::metrics::Order;
use store::{Backoff, Result};

use super::{CHECKPOINT_LAG, DigestStatus, Digests, read_status};
use crate::{FieldFilter, scan::ReadingScan};

/// Rows after the checkpoint that are worth two writes to be rid of.
const LONG_TAIL: usize = 64;
/// A value is dropped when the TTL of its row is up.
const PAST_RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);

/// News that the row at `at` has changed. It only tells where to look: values always come from the
/// table, since news can be old, repeated and out of order.
#[derive(Debug)]
pub struct RowChange {
    pub at: Timestamp,
    /// The fields that it had then, if that is known.
    pub fields: Option<Vec<String>>,
}

impl RowChange {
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

    /// Whether the checkpoint may be wrong without it, or the one that another worker is making.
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

/// Whether many rows lie between the checkpoint and `end`.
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
        .next(LONG_TAIL)
        .await?
        .is_some_and(|page| page.len() >= LONG_TAIL || !rows.is_done()))
}

/// Takes in `touches`, newest first, and the rows after the checkpoint. What it does not get to by
/// `until` becomes a job. Returns `false` if the status changed meanwhile: read it, and decide anew.
pub async fn refresh_checkpoint(
    digests: Digests<'_>,
    mut status: DigestStatus,
    touches: &[RowChange],
    until: Timestamp,
) -> Result<bool> {
    let mut checkpoint = status.checkpoint.clone().unwrap_or_default();
    let end = checkpoint
        .until
        .max(digests.readings().now() - CHECKPOINT_LAG);
    // Before any row is read, so that whoever changes one from now on knows to interfere.
    status.refreshing_through = Some(end);
    if !digests.save_status(&mut status).await? {
        return Ok(false);
    }
    for touch in touches {
        if touch.may_change(&checkpoint) {
            let row = digests
                .readings()
                .first_row(
                    Range {
                        from: touch.at,
                        to: just_after(touch.at),
                    },
                    Order::Asc,
                )
                .await?;
            if !checkpoint.try_apply_change(touch.at, row) {
                checkpoint = Checkpoint::default();
            }
        }
    }
    let all = FieldFilter::default();
    let mut scan = ReadingScan::new(
        digests.readings(),
        Range {
            from: checkpoint.until,
            to: end,
        },
        Order::Asc,
        &all,
    );
    let mut is_late = false;
    while !is_late && let Some((frame, rows)) = scan.next_frame().await? {
        is_late = digests.readings().budget_time() >= until && !rows.is_empty() && !scan.is_done();
        checkpoint.advance(&frame, rows);
    }
    let expired = digests
        .readings()
        .retention()
        .final_cutoff(digests.readings().now())
        .checked_sub(PAST_RETENTION)
        .unwrap_or(Timestamp::MIN);
    checkpoint.fields.retain(|_, (at, _)| *at >= expired);
    (status.checkpoint, status.refreshing_through) = (Some(checkpoint), None);
    let saved = digests.save_status(&mut status).await?;
    if saved && is_late {
        digests.queue_checkpoint(digests.readings().now()).await?;
    }
    Ok(saved)
}

/// A refresh that nothing in particular calls for.
pub async fn advance_checkpoint(digests: Digests<'_>, until: Timestamp) -> Result<()> {
    let mut backoff = Backoff::default();
    while !refresh_checkpoint(digests, read_status(digests.readings()).await?, &[], until).await? {
        backoff.wait().await?;
    }
    Ok(())
}
