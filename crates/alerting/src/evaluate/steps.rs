//! Evaluates one rule for one thing, one change at a time, until nothing more is due.

use jiff::Timestamp;
use shared::{access::System, jobs::TIME_SLICE};
use store::{Attempt, Name, Result};

use super::{late, silence, stream_row::StreamRow, threshold};
use crate::{
    alert::CloseReason,
    coverage::ApplicableRule,
    evaluation::{CloseOutcome, Evaluation},
    transition::{Transition, Verdict},
};

/// What to do after a step.
enum Next {
    /// Read a new snapshot and take another step. After a transition, this also finds a row that
    /// another worker skipped because it did not matter in the old state.
    ReadAgain,
    Stop,
}

/// Makes every transition that is due for one rule and thing, and sets the timer for the next.
/// `new_rows` are the rows that triggered the evaluation, if any did.
pub async fn evaluate_rule(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    new_rows: &[StreamRow],
) -> Result<()> {
    let deadline = system.store().now() + TIME_SLICE;
    let mut run = threshold::Run::default();
    while let Some(evaluation) = Evaluation::read(system, domain, rule, thing).await? {
        match take_step(&evaluation, new_rows, &mut run, deadline).await? {
            Next::ReadAgain => continue,
            Next::Stop => break,
        }
    }
    // A row that was written during this run can now lie before the last transition. The worker
    // that got the row's stream record saw an earlier state, and so did not treat the row as late.
    if !run.unread_between.is_empty() {
        let times = Vec::from_iter(run.unread_between.into_iter().map(late::RowTime::from));
        Box::pin(late::record_breaches(system, domain, rule, thing, &times)).await?;
    }
    Ok(())
}

/// Makes at most one change: closes, fires or resolves an alert, sends a reminder, or sets the
/// timer.
async fn take_step(
    evaluation: &Evaluation,
    new_rows: &[StreamRow],
    run: &mut threshold::Run,
    deadline: Timestamp,
) -> Result<Next> {
    let covered = match evaluation.coverage() {
        Ok(_) if evaluation.is_paused() => return Ok(Next::Stop),
        Ok(covered) => covered,
        Err(reason) => return close(evaluation, reason).await,
    };
    let verdict = match covered.rule.silence_duration() {
        Some(silent_for) => silence::judge(&covered, &evaluation.state, silent_for).await?,
        None => threshold::judge(&covered, evaluation, new_rows, run).await?,
    };
    match verdict {
        Verdict::Transition(transition) => {
            make_transition(evaluation, &covered, transition, deadline).await
        }
        Verdict::Unchanged(due) => remind_or_wait(evaluation, &covered, due).await,
    }
}

async fn close(evaluation: &Evaluation, reason: CloseReason) -> Result<Next> {
    Ok(match evaluation.close(reason).await? {
        CloseOutcome::Attempted => Next::ReadAgain,
        CloseOutcome::NothingToClose => Next::Stop,
    })
}

/// Fires or resolves. After `deadline`, the transition is left to a timer job that is due at once,
/// unless it is the first transition after a change.
async fn make_transition(
    evaluation: &Evaluation,
    covered: &ApplicableRule<'_>,
    transition: Transition,
    deadline: Timestamp,
) -> Result<Next> {
    let now = evaluation.now();
    // The first transition after a change can depend on the new rows, which a timer job lacks.
    let can_postpone = evaluation.state.effective_since == Some(covered.thing.effective_since);
    if now >= deadline && can_postpone {
        return set_timer(evaluation, now).await;
    }
    if evaluation.state.is_firing() {
        evaluation.resolve(covered, transition).await?;
    } else {
        evaluation.fire(covered, transition).await?;
    }
    Ok(Next::ReadAgain)
}

/// Sends a reminder, an escalation or the notice that ends a snooze, if one is due. Otherwise sets
/// the timer for the next such notice or for `transition_due`, whichever is earlier.
async fn remind_or_wait(
    evaluation: &Evaluation,
    covered: &ApplicableRule<'_>,
    transition_due: Option<Timestamp>,
) -> Result<Next> {
    let next = evaluation.next_follow_up(covered.rule);
    let notice_due = next.as_ref().map(|(due, _)| *due);
    if let Some((_, follow_up)) = next.filter(|(due, _)| *due <= evaluation.now()) {
        evaluation.follow_up(covered.rule, follow_up).await?;
        return Ok(Next::ReadAgain);
    }
    match transition_due.into_iter().chain(notice_due).min() {
        Some(due) => set_timer(evaluation, due).await,
        None => Ok(Next::Stop),
    }
}

async fn set_timer(evaluation: &Evaluation, due: Timestamp) -> Result<Next> {
    Ok(match evaluation.schedule_timer(due).await? {
        Attempt::Done(()) => Next::Stop,
        Attempt::Conflict => Next::ReadAgain,
    })
}
