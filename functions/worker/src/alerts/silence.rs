//! Rules on the absence of readings. Only a silence that still lasts fires, and only readings that still come resolve.

use jiff::{SignedDuration, Timestamp};
use series::{Range, time::just_after};
use shared::{
    Result,
    alerts::{Covered, Rule, Turn, Ward, Watch},
    metrics::{History, Order},
};
use telemetry::{Scan, Selection};

use super::{PAGE, Verdict};

/// Hands `goes_on` the times of the readings that the rule listens for, until it returns `false`.
async fn each_time(
    rule: &Rule,
    history: &History,
    range: Range,
    order: Order,
    mut goes_on: impl FnMut(Timestamp) -> bool,
) -> Result<()> {
    let fields = Selection::from_iter(rule.field.clone());
    let (mut scan, mut want) = (Scan::new(history, range, order, &fields), 16);
    while let Some(readings) = scan.readings(want).await? {
        if !readings
            .iter()
            .filter(|reading| rule.field.is_none() || !reading.fields.is_empty())
            .all(|reading| goes_on(reading.at))
        {
            break;
        }
        want = PAGE;
    }
    Ok(())
}

async fn first_time(rule: &Rule, history: &History, range: Range, order: Order) -> Result<Option<Timestamp>> {
    let mut first = None;
    each_time(rule, history, range, order, |at| first.replace(at).is_some()).await.map(|()| first)
}

async fn last_heard(rule: &Rule, history: &History, silence: SignedDuration) -> Result<Option<Timestamp>> {
    let now = history.now();
    let past = Range::ALL.before(just_after(now));
    let Some(field) = &rule.field else { return Ok(history.first_row(past, Order::Desc).await?.map(|row| row.at)) };
    let latest = telemetry::latest(history, &Selection::from_iter([field.clone()])).await?;
    match latest.fields.get(field).map(|newest| newest.timestamp) {
        Some(at) if at <= now => Ok(Some(at)),
        None if latest.warnings.is_empty() => Ok(None),
        _ => first_time(rule, history, past.since(now - silence - silence), Order::Desc).await,
    }
}

/// The silence that a thing is in, and when it becomes too long.
pub(super) async fn deadline(rule: &Rule, ward: &Ward, silence: SignedDuration) -> Result<Turn> {
    let last = last_heard(rule, &ward.history, silence).await?;
    let start = last.unwrap_or(ward.changed).max(ward.enabled);
    Ok(Turn { since: last.unwrap_or(start), at: (start + silence).max(ward.floor), value: None })
}

pub(super) async fn judge(
    Covered { rule, ward }: &Covered<'_>,
    watch: &Watch,
    silence: SignedDuration,
) -> Result<Verdict> {
    let now = ward.history.now();
    if !watch.is_firing() {
        let turn = deadline(rule, ward, silence).await?;
        // The rule's own job passes over a thing that is firing or not covered, and may not be back before this.
        let unwatched = watch.from.unwrap_or_default().max(ward.floor) + silence;
        return Ok(if turn.at <= now {
            Verdict::Turn(turn)
        } else {
            Verdict::Stay(Some(turn.at).filter(|due| *due < unwatched))
        });
    }
    let (delay, mut start) = (rule.delay(true), None::<Timestamp>);
    let recent = Range { from: now - delay - silence, to: just_after(now) };
    each_time(rule, &ward.history, recent, Order::Desc, |at| {
        let is_unbroken = start.unwrap_or(now) < at + silence;
        start = if is_unbroken { Some(at) } else { start };
        is_unbroken && now < at + delay
    })
    .await?;
    Ok(match start {
        Some(since) if since + delay <= now => Verdict::Turn(Turn { since, at: now, value: None }),
        Some(since) => Verdict::Stay(Some(since + delay)),
        None => Verdict::Stay(first_time(rule, &ward.history, Range::ALL.since(just_after(now)), Order::Asc).await?),
    })
}
