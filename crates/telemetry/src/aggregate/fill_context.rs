//! Reads what a fill needs from outside the page, so that the result does not depend on where pages
//! end.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use series::{Range, aggregate::Function, time::from_nanos, weekly::Schedule};
use shared::metrics::{Order, ThingReadings};
use store::Result;

use super::{
    bucket_set::AggregateSpec,
    fill::{Fill, Filler},
    query::{AggregateQuery, reply_too_large},
};
use crate::{
    FieldFilter, TimedValue,
    intervals::FieldPlans,
    latest::newest_values_in,
    search::{Search, search_deadline},
    thing_set::CONCURRENT_THINGS,
};

/// Which of a field's values to find.
#[derive(Clone, Copy, PartialEq)]
enum Newest {
    Any,
    /// The newest value within the query's weekly windows.
    Counted,
    /// The newest value, with the time at which its `hold` ends.
    AfterHold,
}

impl AggregateQuery {
    /// The filler for `page`, which is a part of the query's `whole` range.
    pub(super) async fn filler(
        &self,
        spec: &AggregateSpec<'_>,
        things: &[&ThingReadings],
        whole: Range,
        page: Range,
    ) -> Result<Filler<'_>> {
        let mut filler = Filler::new(self.fill, &self.functions);
        filler.add_columns(self.fields.names());
        let starts_from_last =
            self.fill == Fill::Previous && self.functions.contains(&Function::Last);
        if self.fill != Fill::None && self.fields.is_all() {
            let looks_before = starts_from_last || spec.plan.uses_intervals();
            let range = if looks_before {
                Range::ALL.before(whole.to)
            } else {
                whole
            };
            filler.add_columns(
                self.newest_of_group(things, range, Newest::Any)
                    .await?
                    .keys(),
            );
        }
        if starts_from_last {
            for (field, newest) in self
                .newest_of_group(things, Range::ALL.before(whole.from), Newest::Counted)
                .await?
            {
                filler.start_from(field, &newest.value);
            }
        }
        let repeats = self.fill == Fill::Previous
            && self
                .functions
                .iter()
                .any(|function| function.can_be_repeated());
        if repeats && let Some(buckets) = &spec.buckets {
            // Recompute each field's last bucket on the earlier pages.
            let times = self
                .times_to_repeat(things, whole.before(page.from))
                .await?;
            for start in
                BTreeSet::from_iter(times.iter().map(|time| buckets.containing(*time).from))
            {
                let bucket = buckets.containing(start).intersection(whole);
                let bucket_set = Box::pin(spec.compute_buckets(things, bucket)).await?;
                if bucket_set.complete_until < bucket.to {
                    return Err(reply_too_large());
                }
                for summaries in bucket_set.buckets.into_values() {
                    // Called only so that the filler remembers the bucket's results.
                    filler.values(summaries);
                }
            }
        }
        Ok(filler)
    }

    /// A time in each bucket of `earlier` whose results a later page may have to repeat.
    async fn times_to_repeat(
        &self,
        things: &[&ThingReadings],
        earlier: Range,
    ) -> Result<Vec<Timestamp>> {
        let newest = self
            .newest_of_group(things, earlier, Newest::Counted)
            .await?;
        let mut times = Vec::from_iter(newest.values().map(|newest| newest.timestamp));
        if self.functions.contains(&Function::TimeMean) && !earlier.is_empty() {
            // A field's last interval ends with a value's `hold`, or reaches the later page.
            let held = self
                .newest_of_group(things, Range::ALL.before(earlier.to), Newest::AfterHold)
                .await?;
            for end in held.values().map(|held| held.timestamp).chain([earlier.to]) {
                times.push(from_nanos(end.as_nanosecond() - 1));
            }
            times.retain(|time| earlier.contains(*time));
        }
        Ok(times)
    }

    /// Each field's newest value within `range`, among all the things. In a tie, the later thing in
    /// the list wins.
    async fn newest_of_group(
        &self,
        things: &[&ThingReadings],
        range: Range,
        wanted: Newest,
    ) -> Result<BTreeMap<String, TimedValue>> {
        let reads = Vec::from_iter(
            things
                .iter()
                .map(|thing| self.newest_of_thing(thing, range, wanted)),
        );
        let mut results = stream::iter(reads).buffered(CONCURRENT_THINGS);
        let mut newest_by_field = BTreeMap::<String, TimedValue>::new();
        while let Some(fields) = results.try_next().await? {
            for (name, newest) in fields {
                if newest_by_field
                    .get(&name)
                    .is_none_or(|known| known.timestamp <= newest.timestamp)
                {
                    newest_by_field.insert(name, newest);
                }
            }
        }
        Ok(newest_by_field)
    }

    async fn newest_of_thing(
        &self,
        thing: &ThingReadings,
        range: Range,
        wanted: Newest,
    ) -> Result<BTreeMap<String, TimedValue>> {
        // A thing that starts after the request's time is up ends the page, so its fill is never
        // shown.
        if thing.is_budget_spent() {
            return Ok(BTreeMap::new());
        }
        let mut fields = Box::pin(newest_values_in(thing, range, &self.fields)).await?;
        if let Newest::Counted = wanted
            && let Some(schedule) = &self.schedule
        {
            let names = self.fields.with_names(fields.keys().cloned());
            Box::pin(replace_uncounted(
                &mut fields,
                thing,
                range,
                &names,
                schedule,
            ))
            .await?;
        }
        if wanted == Newest::AfterHold {
            let plans = FieldPlans::load(thing, &self.fields, self.plan(), range).await?;
            for (field, newest) in &mut fields {
                newest.timestamp = plans.held_until(field, newest.timestamp);
            }
        }
        Ok(fields)
    }
}

/// Replaces each value from outside the schedule by the field's newest value within it. A field that
/// has none in `range`, or none that can be found in time, is removed.
async fn replace_uncounted(
    newest: &mut BTreeMap<String, TimedValue>,
    thing: &ThingReadings,
    range: Range,
    fields: &FieldFilter,
    schedule: &Schedule,
) -> Result<()> {
    let field_count = newest.len();
    newest.retain(|_, newest| schedule.contains(newest.timestamp));
    let range = range.intersection(thing.retained_range());
    let mut search = Search::new(thing, range, Order::Desc, fields, search_deadline(thing));
    while newest.len() < field_count
        && let Some((frame, rows)) = search.next().await?
    {
        for (name, cells) in frame.cells(rows) {
            let counts = |(time, _): &(i128, _)| schedule.contains(from_nanos(*time));
            if !newest.contains_key(name)
                && let Some((time, value)) = cells.iter().rfind(counts)
            {
                let timestamp = from_nanos(time);
                newest.insert(name.clone(), TimedValue { value, timestamp });
            }
        }
    }
    Ok(())
}
