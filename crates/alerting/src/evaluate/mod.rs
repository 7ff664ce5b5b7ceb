//! Decides when alerts fire and resolve. Stream records and timers only say where to look: the rows decide.

mod delayed;
mod late;
mod new_rows;
mod replay;
mod review;
mod samples;
mod silence;
mod stream_row;
mod threshold;

use jiff::{SignedDuration, Timestamp};
use shared::{access::System, jobs::TIME_SLICE};
use store::{Name, Result};

use crate::{Evaluation, Transition};

pub use self::{
    new_rows::evaluate_new_rows,
    review::{review, review_thing, rule},
    stream_row::StreamRow,
};

/// A breach that ended longer ago than this does not fire and resolve. It is recorded as a late alert.
const LATE_AFTER: SignedDuration = SignedDuration::from_hours(1);
const PAGE: usize = 1_000;

enum Verdict {
    Transition(Transition),
    /// Nothing changes before this, if ever, unless a reading comes.
    Unchanged(Option<Timestamp>),
}

/// Makes every transition that is due for one rule and thing, and sets the timer for the next.
pub async fn evaluate_rule(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    news: &[StreamRow],
) -> Result<()> {
    let until = system.store().now() + TIME_SLICE;
    let mut run = threshold::Run::default();
    // Reading again after a transition also finds a row whose record another worker passed over under the old state.
    while let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? {
        let covered = match evaluation.coverage() {
            Ok(_) if evaluation.is_paused() => break,
            Ok(covered) => covered,
            Err(reason) if evaluation.close(reason).await? => continue,
            Err(_) => break,
        };
        let verdict = match covered.rule.silence_duration() {
            Some(silence) => silence::judge(&covered, &evaluation.state, silence).await?,
            None => threshold::judge(&covered, &evaluation, news, &mut run).await?,
        };
        let now = system.store().now();
        let reminder = evaluation.next_reminder_at(covered.rule);
        let due = match verdict {
            Verdict::Transition(_)
                if now >= until
                    && evaluation.state.effective_since == Some(covered.thing.effective_since) =>
            {
                Some(now)
            }
            Verdict::Transition(turn) if evaluation.state.is_firing() => {
                evaluation.resolve(&covered, turn).await.map(|()| None)?
            }
            Verdict::Transition(turn) => evaluation.fire(&covered, turn).await.map(|()| None)?,
            Verdict::Unchanged(_) if reminder.is_some_and(|due| due <= now) => {
                evaluation.remind(covered.rule).await.map(|()| None)?
            }
            Verdict::Unchanged(due) => match due.into_iter().chain(reminder).min() {
                None => break,
                due => due,
            },
        };
        if let Some(due) = due
            && evaluation.schedule_timer(due).await?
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
