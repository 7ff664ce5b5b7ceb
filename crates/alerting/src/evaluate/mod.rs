//! Decides when alerts fire and resolve. Stream records and timers only say where to look: the rows decide.

mod delayed;
mod late;
mod replay;
mod review;
mod samples;
mod silence;
mod threshold;
mod wake;
mod written;

use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::TURN};
use store::{Name, Result};

use crate::{Case, Turn};

pub use self::{
    review::{review, review_thing, rule},
    wake::wake,
    written::Written,
};

/// A breach that ended longer ago than this does not fire and resolve. It is recorded as a late alert.
const LATE_AFTER: SignedDuration = SignedDuration::from_hours(1);
const PAGE: usize = 1_000;

enum Verdict {
    Turn(Turn),
    /// Nothing changes before this, if ever, unless a reading comes.
    Stay(Option<Timestamp>),
}

/// Makes every transition that is due for one rule and thing, and sets the timer for the next.
pub async fn settle(system: &System, domain: &Name, rule: &Name, thing: &Name, news: &[Written]) -> Result<()> {
    let until = system.store().now() + TURN;
    let mut run = threshold::Run::default();
    // Reading again after a transition also finds a row whose record another worker passed over under the old state.
    while let Some(case) = Case::read(system, domain, rule, thing).await? {
        let covered = match case.covered() {
            Ok(_) if case.is_paused() => break,
            Ok(covered) => covered,
            Err(reason) if case.close(reason).await? => continue,
            Err(_) => break,
        };
        let verdict = match covered.rule.silence() {
            Some(silence) => silence::judge(&covered, &case.watch, silence).await?,
            None => threshold::judge(&covered, &case, news, &mut run).await?,
        };
        let (now, reminder) = (system.store().now(), case.reminder(covered.rule));
        let due = match verdict {
            Verdict::Turn(_) if now >= until && case.watch.floor == Some(covered.ward.floor) => Some(now),
            Verdict::Turn(turn) if case.watch.is_firing() => case.resolve(&covered, turn).await.map(|()| None)?,
            Verdict::Turn(turn) => case.fire(&covered, turn).await.map(|()| None)?,
            Verdict::Stay(_) if reminder.is_some_and(|due| due <= now) => {
                case.remind(covered.rule).await.map(|()| None)?
            }
            Verdict::Stay(due) => match due.into_iter().chain(reminder).min() {
                None => break,
                due => due,
            },
        };
        if let Some(due) = due
            && case.wake_by(due).await?
        {
            break;
        }
    }
    // A row that was written during the run can now lie before the last transition. The worker that got its record saw
    // an earlier state, and so did not take it for a late row.
    if !run.unread_between.is_empty() {
        let places = Vec::from_iter(run.unread_between.into_iter().map(late::Place::from));
        Box::pin(late::report(system, domain, rule, thing, &places)).await?;
    }
    Ok(())
}
