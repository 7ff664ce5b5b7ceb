//! What new rows mean for a thing's rules. While nothing changes that is two reads and no write.

use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use series::{Range, Reading, time::just_after};
use shared::{
    access::{Edit, System},
    metrics::{
        History, Order, Series,
        skew::{self, MAX_AGE, MAX_AHEAD},
    },
};
use store::Result;
use telemetry::{Scan, Selection, digest::Digests};

use super::{LATE_AFTER, PAGE, Written, late, settle, silence};
use crate::{Arrivals, Lookout, watch::lookouts};

/// A timer this near may have run already, by another machine's clock.
const SKEW: SignedDuration = SignedDuration::from_secs(2);
/// Another tool's row that is less far ahead waits for its time, since adding its skew costs a write.
const MIN_FOREIGN_SKEW: SignedDuration = SignedDuration::from_mins(1);

struct Sentry {
    lookout: Lookout,
    /// The first row from the earliest new one on that speaks against the present state.
    found: Option<Timestamp>,
}

impl Sentry {
    fn see(&mut self, reading: &Reading) {
        let Lookout { rule, watch } = &self.lookout;
        let turns = match rule.field.as_ref().map(|field| reading.fields.get(field)) {
            None => true,
            Some(value) if rule.silence().is_some() => value.is_some(),
            Some(value) => value.and_then(|value| rule.turns(watch.is_firing(), value)) == Some(true),
        };
        self.found = self.found.or(turns.then_some(reading.at));
    }

    /// Not if a timer will see the row before it can matter. `ahead` is the most that a new row's clock was fast by.
    fn is_alarmed(&self, now: Timestamp, ahead: SignedDuration) -> bool {
        let Lookout { rule, watch } = &self.lookout;
        let will_do = |due: Timestamp| watch.timer.is_some_and(|timer| now + SKEW < timer && timer <= due);
        self.found.is_some_and(|found| !will_do(found - ahead + rule.delay(watch.is_firing())))
    }

    /// Whether new rows from `earliest` on can be part of a breach that is over.
    fn may_be_late(&self, now: Timestamp, earliest: Timestamp) -> bool {
        let Lookout { rule, watch } = &self.lookout;
        // A timer since the last transition was set for wrong values, and a good one can have ended their breach.
        let was_waiting = !watch.is_firing() && watch.timer > watch.from.max(Some(now - MAX_AGE));
        let is_old = earliest <= now - LATE_AFTER;
        let is_backfill = watch.from.is_some_and(|from| earliest < from);
        rule.silence().is_none() && (is_backfill || (is_old && (self.found.is_some() || was_waiting)))
    }
}

pub async fn wake(system: &System, series: &Series<Edit>, written: &[Written]) -> Result<()> {
    let now = series.history().now();
    let mut news = Vec::from_iter(written.iter().filter(|row| row.at >= now - MAX_AGE).cloned());
    if news.is_empty() {
        return Ok(());
    }
    let thing = series.thing();
    let lookouts = lookouts(system, &thing.domain, &thing.thing).await?;
    if lookouts.is_empty() {
        return Ok(());
    }
    correct_fast_clock(series, &mut news).await?;
    for lookout in &lookouts {
        note_arrival(system, series.history(), lookout, &news).boxed().await?;
    }

    let concerned = lookouts.into_iter().filter(|it| it.rule.silence().is_none() || it.watch.is_firing());
    let mut sentries = Vec::from_iter(concerned.map(|lookout| Sentry { lookout, found: None }));
    scan_new_rows(series.history(), &mut sentries, &news).await?;
    let ahead = news.iter().filter_map(|row| row.skew).fold(SignedDuration::ZERO, SignedDuration::max);
    let earliest = news.iter().map(Written::time).min().unwrap_or(now);
    for sentry in &sentries {
        let rule = &sentry.lookout.rule.name;
        if sentry.is_alarmed(series.history().now(), ahead) {
            settle(system, &thing.domain, rule, &thing.thing, &news).boxed().await?;
        }
        if sentry.may_be_late(series.history().now(), earliest) {
            let places = Vec::from_iter(news.iter().map(late::Place::from));
            late::report(system, &thing.domain, rule, &thing.thing, &places).boxed().await?;
        }
    }
    Ok(())
}

async fn scan_new_rows(history: &History, sentries: &mut [Sentry], news: &[Written]) -> Result<()> {
    let now = history.now();
    let from = news.iter().map(|row| row.at).min().unwrap_or(now);
    let last = news.iter().map(|row| row.at).max().unwrap_or(now);
    // Up to now, since the later rows' records may have come first, and meant nothing then. An import's old rows
    // would have all later ones read again for each batch.
    let to = just_after(if last > now - LATE_AFTER { now.max(last) } else { last });
    let fields = sentries.iter().map(|it| it.lookout.rule.field.clone()).collect::<Option<Selection>>();
    let fields = fields.unwrap_or_default();
    let mut scan = Scan::new(history, Range { from, to }, Order::Asc, &fields);
    while sentries.iter().any(|sentry| sentry.found.is_none())
        && let Some(readings) = scan.readings(PAGE).await?
    {
        readings.iter().for_each(|reading| sentries.iter_mut().for_each(|sentry| sentry.see(reading)));
    }
    Ok(())
}

/// Gives rows that another tool wrote with a fast clock the skew that the API would have given them.
async fn correct_fast_clock(series: &Series<Edit>, news: &mut [Written]) -> Result<()> {
    let now = series.history().now();
    let is_forecast = news.iter().any(|row| row.at > now + MAX_AHEAD);
    if is_forecast {
        return Ok(());
    }
    let mut corrections = Vec::new();
    for row in news.iter_mut().filter(|row| row.skew.is_none()) {
        row.skew = skew::measure(row.at, row.before.min(now)).filter(|skew| *skew >= MIN_FOREIGN_SKEW);
        corrections.extend(row.skew.map(|skew| (row.sort_key.as_str(), skew)));
    }
    Digests::of(series).record_skew(&corrections).await
}

/// Tells a rule of silence of new rows that arrived later than the newest row suggests.
async fn note_arrival(system: &System, history: &History, lookout: &Lookout, news: &[Written]) -> Result<()> {
    let Lookout { rule, watch } = lookout;
    let Some(silence) = rule.silence() else { return Ok(()) };
    let now = history.now();
    let heard = news.iter().filter(|row| rule.field.as_ref().is_none_or(|field| row.has_field(field)));
    let Some(arrival) = heard.filter_map(|row| row.delayed_arrival(now)).max() else { return Ok(()) };
    if Arrivals::extended(watch.arrivals, arrival, silence).is_none()
        || silence::rows_show(rule, history, silence, arrival).await?
    {
        return Ok(());
    }
    let thing = history.thing();
    silence::note_arrival(system, &thing.domain, &rule.name, &thing.thing, arrival).await
}
