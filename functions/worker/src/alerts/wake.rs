//! What new rows mean for a thing's rules. While nothing changes that is two reads and no write.

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, time::just_after};
use shared::{
    Result,
    access::System,
    alerts::{LONGEST_HOLD, Lookout},
    metrics::{History, Order},
};
use telemetry::{Scan, Selection};

use super::{NEWS, PAGE, Written, settle, threshold};

/// A timer this near may have run already, by another machine's clock.
const SKEW: SignedDuration = SignedDuration::from_secs(2);

struct Sentry {
    lookout: Lookout,
    /// The earliest of the new rows that can count.
    touched: Timestamp,
    /// The first row from there on that speaks against the present state.
    found: Option<Timestamp>,
}

impl Sentry {
    fn new(lookout: Lookout, written: &[Written], now: Timestamp) -> Option<Self> {
        let Lookout { rule, watch } = &lookout;
        let window = match rule.silence() {
            None => threshold::window(rule, watch, now),
            Some(silence) if watch.is_firing() => Range::ALL.since(now - silence - rule.delay(true)),
            Some(_) => return None,
        };
        let touched = written.iter().map(|row| row.at).filter(|at| window.contains(*at)).min()?;
        Some(Self { lookout, touched, found: None })
    }

    fn see(&mut self, reading: &Reading) {
        let Lookout { rule, watch } = &self.lookout;
        let turns = match rule.field.as_ref().map(|field| reading.fields.get(field)) {
            None => true,
            Some(value) => value.and_then(|value| rule.turns(watch.is_firing(), value)) == Some(true),
        };
        self.found = self.found.or((turns && reading.at >= self.touched).then_some(reading.at));
    }

    /// Not if a timer will see the row before it can matter.
    fn is_alarmed(&self, now: Timestamp) -> bool {
        let Lookout { rule, watch } = &self.lookout;
        let will_do = |due: Timestamp| watch.timer.is_some_and(|timer| now + SKEW < timer && timer <= due);
        self.found.is_some_and(|found| !will_do(found + rule.delay(watch.is_firing())))
    }
}

pub(crate) async fn wake(system: &System, history: &History, written: &[Written]) -> Result<()> {
    let (thing, now) = (history.thing(), history.now());
    // Past the longest hold, as all of an import is.
    let Some(last) = written
        .iter()
        .map(|row| row.at)
        .max()
        .filter(|last| *last >= now - NEWS - SignedDuration::from_secs(LONGEST_HOLD))
    else {
        return Ok(());
    };
    let lookouts = system.lookouts(&thing.domain, &thing.thing).await?;
    let mut sentries = Vec::from_iter(lookouts.into_iter().filter_map(|lookout| Sentry::new(lookout, written, now)));
    let Some(from) = sentries.iter().map(|sentry| sentry.touched).min() else { return Ok(()) };
    let fields = sentries
        .iter()
        .map(|sentry| sentry.lookout.rule.field.clone())
        .collect::<Option<Selection>>()
        .unwrap_or_default();
    // Up to now, since the later rows' records may have come first, and meant nothing then.
    let mut scan = Scan::new(history, Range { from, to: just_after(now.max(last)) }, Order::Asc, &fields);
    while sentries.iter().any(|sentry| sentry.found.is_none())
        && let Some(readings) = scan.readings(PAGE).await?
    {
        readings.iter().for_each(|reading| sentries.iter_mut().for_each(|sentry| sentry.see(reading)));
    }
    for sentry in sentries.iter().filter(|sentry| sentry.is_alarmed(history.now())).collect::<Vec<_>>() {
        settle(system, &thing.domain, &sentry.lookout.rule.name, &thing.thing, written).boxed().await?;
    }
    Ok(())
}
