//! Rules on the absence of readings. A reading counts when it arrived, whatever the sender's clock said.
//!
//! Only a silence that still lasts fires, and only readings that still come resolve.

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::{
    access::System,
    metrics::{
        History, Order,
        skew::{self, MAX_AHEAD},
    },
};
use store::{Backoff, Name, Result};
use telemetry::Selection;

use super::{
    Verdict,
    samples::{Sample, walk_back},
};
use crate::{Arrivals, Case, Covered, Rule, Turn, Ward, Watch};

fn is_heard(rule: &Rule, sample: &Sample) -> bool {
    rule.field.is_none() || sample.value.is_some()
}

/// Up to the latest time that a fast clock can have given a reading.
fn up_to_now(history: &History) -> Range {
    Range::ALL.before(just_after(history.now() + MAX_AHEAD))
}

/// When the newest reading arrived. While the thing is not overdue, the answer can be an earlier arrival.
pub(super) async fn last_heard(rule: &Rule, history: &History, silence: SignedDuration) -> Result<Option<Timestamp>> {
    let now = history.now();
    let mut range = up_to_now(history);
    if let Some(field) = &rule.field {
        let latest = telemetry::latest(history, &Selection::from_iter([field.clone()])).await?;
        let recent = now - silence - silence;
        range = match latest.fields.get(field).map(|newest| newest.timestamp) {
            Some(newest) => range.since(newest.min(recent)).before(just_after(newest)),
            None if latest.warnings.is_empty() => return Ok(None),
            None => range.since(recent),
        };
    }
    let mut last = None;
    walk_back(rule, history, range, |sample| {
        let arrival = sample.at - sample.skew;
        if !is_heard(rule, &sample) || arrival > now {
            return true;
        }
        last = last.max(Some(arrival));
        // A row from a fast clock can lie after rows that arrived later.
        sample.skew.is_positive() && arrival + silence <= now && now < sample.at + silence
    })
    .await?;
    Ok(last)
}

/// The silence that a thing is in by its rows, and when it becomes too long.
pub(super) async fn deadline(rule: &Rule, ward: &Ward, silence: SignedDuration) -> Result<Turn> {
    let last = last_heard(rule, &ward.history, silence).await?;
    let start = last.unwrap_or(ward.changed).max(ward.enabled);
    Ok(Turn::new(last.unwrap_or(start), (start + silence).max(ward.floor), None))
}

/// Notes an arrival that the rows do not show: one of another tool's row, or from a clock that was set back.
pub(super) async fn note_arrival(
    system: &System,
    domain: &Name,
    rule: &Name,
    thing: &Name,
    arrival: Timestamp,
) -> Result<()> {
    let mut backoff = Backoff::default();
    while let Some(case) = Case::read(system, domain, rule, thing).await? {
        let Ok(Covered { rule, ward }) = case.covered() else { break };
        let Some(silence) = rule.silence().filter(|_| arrival >= ward.floor) else { break };
        let Some(arrivals) = Arrivals::extended(case.watch.arrivals, arrival, silence) else { break };
        if case.note_arrivals(arrivals).await? {
            break;
        }
        backoff.wait().await?;
    }
    Ok(())
}

/// Whether the rows give an arrival time that is close enough to `arrival` for this rule.
pub(super) async fn rows_show(
    rule: &Rule,
    history: &History,
    silence: SignedDuration,
    arrival: Timestamp,
) -> Result<bool> {
    let tolerance = (silence / 10).max(skew::TOLERANCE);
    Ok(last_heard(rule, history, silence).await?.is_some_and(|heard| heard + tolerance >= arrival))
}

/// Since when readings have come without a gap of `silence`, looking back no further than `clear_for` needs.
async fn reporting_since(rule: &Rule, ward: &Ward, silence: SignedDuration) -> Result<Option<Timestamp>> {
    let now = ward.history.now();
    let delay = rule.delay(true);
    let mut start = None::<Timestamp>;
    let range = up_to_now(&ward.history).since(now - delay - silence - skew::MAX_AGE);
    walk_back(rule, &ward.history, range, |sample| {
        // Old readings that arrived before the rule applied, as a restore's do, are no sign of life.
        let arrival = Some(sample.at - sample.skew).filter(|at| *at >= ward.floor).unwrap_or_else(|| sample.time());
        let is_unbroken = start.unwrap_or(now) < arrival + silence;
        if is_unbroken && arrival <= now && is_heard(rule, &sample) {
            start = Some(start.map_or(arrival, |start| start.min(arrival)));
        }
        // As in `last_heard`, a row from a fast clock does not end the search.
        let may_continue = is_unbroken || start.unwrap_or(now) < sample.at + silence;
        may_continue && start.is_none_or(|start| now < start + delay)
    })
    .await?;
    Ok(start)
}

pub(super) async fn judge(
    Covered { rule, ward }: &Covered<'_>,
    watch: &Watch,
    silence: SignedDuration,
) -> Result<Verdict> {
    let now = ward.history.now();
    if !watch.is_firing() {
        let mut turn = deadline(rule, ward, silence).await?;
        if let Some(noted) = watch.arrivals.filter(|noted| noted.last > turn.since) {
            turn = Turn::new(noted.last, noted.overdue_at(silence).max(turn.at), None);
        }
        // The rule's own job passes over a thing that is firing or not covered, and may not be back before this.
        let unwatched = watch.from.unwrap_or_default().max(ward.floor) + silence;
        return Ok(if turn.at <= now {
            Verdict::Turn(turn)
        } else {
            Verdict::Stay(Some(turn.at).filter(|due| *due < unwatched))
        });
    }
    let delay = rule.delay(true);
    let noted = watch.arrivals.filter(|noted| now < noted.overdue_at(silence)).map(|noted| noted.first);
    Ok(match reporting_since(rule, ward, silence).await?.into_iter().chain(noted).min() {
        Some(since) if since + delay <= now => Verdict::Turn(Turn::new(since, now, None)),
        Some(since) => Verdict::Stay(Some(since + delay)),
        None => {
            let next = ward.history.first_row(Range::ALL.since(just_after(now)), Order::Asc).await?;
            Verdict::Stay(next.map(|reading| reading.at))
        }
    })
}
