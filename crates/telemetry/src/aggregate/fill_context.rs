//! What a page's fill takes from outside the page, so that it is the same wherever the pages are cut.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Range, aggregate::Function};
use shared::metrics::ThingReadings;
use store::Result;

use super::{AggregateQuery, Fill, bucket_set::AggregateSpec, fill::Filler, reply_too_large};
use crate::{TimedValue, latest::newest_values_in, thing_set::CONCURRENT_THINGS};

impl AggregateQuery {
    /// The filler for the `page` of a group's `whole` range.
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
            filler.add_columns(self.newest_of_group(things, range).await?.keys());
        }
        if starts_from_last {
            for (field, newest) in self
                .newest_of_group(things, Range::ALL.before(whole.from))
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
            // Each field's last bucket on the pages before is worked out again.
            let earlier = self
                .newest_of_group(things, whole.before(page.from))
                .await?;
            for start in BTreeSet::from_iter(
                earlier
                    .values()
                    .map(|newest| buckets.containing(newest.timestamp).from),
            ) {
                let bucket = buckets.containing(start).intersection(whole);
                let pool = Box::pin(spec.compute_buckets(things, bucket)).await?;
                if pool.complete_until < bucket.to {
                    return Err(reply_too_large());
                }
                pool.buckets
                    .into_values()
                    .for_each(|summaries| drop(filler.values(summaries)));
            }
        }
        Ok(filler)
    }

    /// Each field's newest value within `range`, among all the things. At one instant the later thing wins.
    async fn newest_of_group(
        &self,
        things: &[&ThingReadings],
        range: Range,
    ) -> Result<BTreeMap<String, TimedValue>> {
        let reads = Vec::from_iter(
            things
                .iter()
                .map(|thing| self.newest_of_thing(thing, range)),
        );
        let mut answers = stream::iter(reads).buffered(CONCURRENT_THINGS);
        let mut all = BTreeMap::<String, TimedValue>::new();
        while let Some(fields) = answers.try_next().await? {
            for (name, newest) in fields {
                if all
                    .get(&name)
                    .is_none_or(|known| known.timestamp <= newest.timestamp)
                {
                    all.insert(name, newest);
                }
            }
        }
        Ok(all)
    }

    async fn newest_of_thing(
        &self,
        thing: &ThingReadings,
        range: Range,
    ) -> Result<BTreeMap<String, TimedValue>> {
        // A thing whose turn comes too late ends the page, so nothing of its fill is shown.
        if thing.is_budget_spent() {
            return Ok(BTreeMap::new());
        }
        Box::pin(newest_values_in(thing, range, &self.fields)).await
    }
}
