//! Rules on a field's value. A value holds until the next.

use jiff::Timestamp;
use series::{Range, Value, time::just_after};
use shared::{
    Result,
    alerts::{Covered, Rule, Turn, Ward, Watch},
    metrics::{History, Order},
};
use telemetry::{Scan, Selection};

use super::{NEWS, PAGE, Verdict, Written};

/// The rows that can bring about a transition which is still news.
pub(super) fn window(rule: &Rule, watch: &Watch, now: Timestamp) -> Range {
    Range::ALL.since(now - NEWS - rule.delay(watch.is_firing()))
}

/// The value that held at the end of `range`, and whether it speaks against the present state.
async fn last_word(rule: &Rule, history: &History, is_firing: bool, range: Range) -> Result<Option<(bool, Value)>> {
    let fields = Selection::from_iter(rule.field.clone());
    let (mut scan, mut want) = (Scan::new(history, range, Order::Desc, &fields), 4);
    while let Some(readings) = scan.readings(want).await? {
        let mut values = readings.into_iter().flat_map(|reading| reading.fields.into_values());
        if let Some(found) = values.find_map(|value| Some((rule.turns(is_firing, &value)?, value))) {
            return Ok(Some(found));
        }
        want = (want * 8).min(PAGE);
    }
    Ok(None)
}

/// Replays the rows since the last transition, up to the next.
pub(super) async fn judge(covered: &Covered<'_>, watch: &Watch, news: &[Written]) -> Result<Verdict> {
    let Covered { rule, ward: Ward { history, floor, .. } } = covered;
    let (now, is_firing, delay) = (history.now(), watch.is_firing(), rule.delay(watch.is_firing()));
    // What was over before the rule applied is no news, unless it has been written since.
    let fresh = news.iter().filter(|row| row.before > *floor).map(|row| row.at);
    let floor = if watch.floor == Some(*floor) { Timestamp::MIN } else { fresh.fold(now.min(*floor), Timestamp::min) };
    let (window, from) = (window(rule, watch, now).within(history.kept()), watch.from.unwrap_or_default());
    let begin = |since: Timestamp, value| Turn { since, at: (since + delay).max(floor), value };
    // A reading from just before a timer's transition can arrive after it, and be the last for a long time.
    let held = last_word(rule, history, is_firing, window.before(just_after(from))).await?;
    let (mut run, mut ahead, mut future) =
        (held.and_then(|(turns, value)| turns.then(|| begin(from, Some(value)))), 0, None);
    let fields = Selection::from_iter(rule.field.clone());
    let mut scan = Scan::new(history, window.since(from), Order::Asc, &fields);
    'rows: while let Some(readings) = scan.readings(PAGE).await? {
        for mut reading in readings {
            let value = reading.fields.pop_first().map(|(_, value)| value);
            let turns = value.as_ref().and_then(|value| rule.turns(is_firing, value));
            let (at, has_matured) =
                (reading.at, run.as_ref().is_some_and(|run| run.at <= reading.at && floor < reading.at));
            if at > now {
                (ahead, future) = (ahead + 1, (turns == Some(true)).then_some(at));
                if run.is_some() || future.is_some() || ahead >= PAGE {
                    break 'rows;
                }
            } else if has_matured {
                break 'rows;
            } else if let Some(turns) = turns {
                let since = run.map_or(at, |run| run.since);
                run = turns.then(|| begin(since, value));
            }
        }
    }
    Ok(match run {
        Some(run) if run.at <= now => Verdict::Turn(run),
        run => Verdict::Stay(run.map(|run| run.at).or(future)),
    })
}

/// Whether a value was wrong at any time since the rule began to apply. It reads far less than [`judge`].
pub(super) async fn is_suspect(rule: &Rule, ward: &Ward) -> Result<bool> {
    let (now, fields) = (ward.history.now(), Selection::from_iter(rule.field.clone()));
    let range = window(rule, &Watch::default(), now).before(just_after(now + NEWS));
    let (mut scan, mut want) = (Scan::new(&ward.history, range, Order::Desc, &fields), 4);
    while let Some(readings) = scan.readings(want).await? {
        for reading in readings {
            match reading.fields.values().find_map(|value| rule.turns(false, value)) {
                Some(true) => return Ok(true),
                Some(false) if reading.at <= ward.floor => return Ok(false),
                _ => {}
            }
        }
        want = (want * 8).min(PAGE);
    }
    Ok(false)
}
