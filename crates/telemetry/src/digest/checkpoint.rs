//! Keeps the checkpoint of latest values true to the rows.

use jiff::{SignedDuration, Timestamp};
use series::{Range, checkpoint::Checkpoint, time::just_after};
use shared::metrics::Order;
use store::{Backoff, Result};

use super::{Digests, LAG, Status, read_status};
use crate::{Selection, scan::Scan};

/// Rows after the checkpoint that are worth two writes to be rid of.
const LONG_TAIL: usize = 64;
/// A value is dropped when the TTL of its row is up.
const PAST_RETENTION: SignedDuration = SignedDuration::from_hours(7 * 24);

/// News that the row at `at` has changed. It only tells where to look: values always come from the
/// table, since news can be old, repeated and out of order.
#[derive(Debug)]
pub struct Touch {
    pub at: Timestamp,
    /// The fields that it had then, if that is known.
    pub fields: Option<Vec<String>>,
}

impl Touch {
    fn may_change(&self, checkpoint: &Checkpoint) -> bool {
        let has_newer = |fields: &Vec<String>| fields.iter().any(|name| checkpoint.would_take(name, self.at));
        self.at < checkpoint.through
            && (checkpoint.rests_on(|at| at == self.at) || self.fields.as_ref().is_none_or(has_newer))
    }

    /// Whether the checkpoint may be wrong without it, or the one that another worker is making.
    pub fn matters_to(&self, status: &Status) -> bool {
        status.announced.is_some_and(|announced| self.at < announced)
            || status.checkpoint.as_ref().is_none_or(|checkpoint| self.may_change(checkpoint))
    }
}

/// Whether many rows lie between the checkpoint and `end`.
pub async fn has_long_tail(digests: Digests<'_>, status: &Status, end: Timestamp) -> Result<bool> {
    let through = status.checkpoint.as_ref().map_or(Range::ALL.from, |checkpoint| checkpoint.through);
    let mut rows = digests.history().rows(Range { from: through, to: end }, Order::Asc);
    Ok(rows.next(LONG_TAIL).await?.is_some_and(|page| page.len() >= LONG_TAIL || !rows.is_done()))
}

/// Takes in `touches`, newest first, and the rows after the checkpoint. What it does not get to by
/// `until` becomes a job. Returns `false` if the status changed meanwhile: read it, and decide anew.
pub async fn refresh(digests: Digests<'_>, mut status: Status, touches: &[Touch], until: Timestamp) -> Result<bool> {
    let mut checkpoint = status.checkpoint.clone().unwrap_or_default();
    let end = checkpoint.through.max(digests.history().now() - LAG);
    // Before any row is read, so that whoever changes one from now on knows to interfere.
    status.announced = Some(end);
    if !digests.save(&mut status).await? {
        return Ok(false);
    }
    for touch in touches {
        if touch.may_change(&checkpoint) {
            let row =
                digests.history().first_row(Range { from: touch.at, to: just_after(touch.at) }, Order::Asc).await?;
            if !checkpoint.amend(touch.at, row) {
                checkpoint = Checkpoint::default();
            }
        }
    }
    let all = Selection::default();
    let mut scan = Scan::new(digests.history(), Range { from: checkpoint.through, to: end }, Order::Asc, &all);
    let mut is_late = false;
    while !is_late && let Some((frame, rows)) = scan.frame().await? {
        is_late = digests.history().work_time() >= until && !rows.is_empty() && !scan.is_done();
        checkpoint.advance(&frame, rows);
    }
    let expired = digests
        .history()
        .keep()
        .final_cutoff(digests.history().now())
        .checked_sub(PAST_RETENTION)
        .unwrap_or(Timestamp::MIN);
    checkpoint.fields.retain(|_, (at, _)| *at >= expired);
    (status.checkpoint, status.announced) = (Some(checkpoint), None);
    let saved = digests.save(&mut status).await?;
    if saved && is_late {
        digests.queue_checkpoint(digests.history().now()).await?;
    }
    Ok(saved)
}

/// A refresh that nothing in particular calls for.
pub async fn catch_up(digests: Digests<'_>, until: Timestamp) -> Result<()> {
    let mut backoff = Backoff::default();
    while !refresh(digests, read_status(digests.history()).await?, &[], until).await? {
        backoff.wait().await?;
    }
    Ok(())
}
