//! What a page's fill takes from outside the page, so that it is the same wherever the pages are cut.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Range, aggregate::Function};
use shared::metrics::History;
use store::Result;

use super::{AggregateQuery, Fill, fill::Filler, pool::Recipe, too_much};
use crate::{Newest, fleet::AT_ONCE, latest::newest_values_in};

impl AggregateQuery {
    /// The filler for the `page` of a group's `whole` range.
    pub(super) async fn filler(
        &self,
        recipe: &Recipe<'_>,
        things: &[&History],
        whole: Range,
        page: Range,
    ) -> Result<Filler<'_>> {
        let mut filler = Filler::new(self.fill, &self.functions);
        filler.add_columns(self.fields.names());
        let starts_from_last = self.fill == Fill::Previous && self.functions.contains(&Function::Last);
        if self.fill != Fill::None && self.fields.is_all() {
            let looks_before = starts_from_last || recipe.plan.uses_intervals();
            let range = if looks_before { Range::ALL.before(whole.to) } else { whole };
            filler.add_columns(self.newest_of_group(things, range).await?.keys());
        }
        if starts_from_last {
            for (field, newest) in self.newest_of_group(things, Range::ALL.before(whole.from)).await? {
                filler.start_from(field, &newest.value);
            }
        }
        let repeats = self.fill == Fill::Previous && self.functions.iter().any(|function| function.can_be_repeated());
        if repeats && let Some(buckets) = &recipe.buckets {
            // Each field's last bucket on the pages before is worked out again.
            let earlier = self.newest_of_group(things, whole.before(page.from)).await?;
            for start in BTreeSet::from_iter(earlier.values().map(|newest| buckets.containing(newest.timestamp).from)) {
                let bucket = buckets.containing(start).within(whole);
                let pool = Box::pin(recipe.pool(things, bucket)).await?;
                if pool.horizon < bucket.to {
                    return Err(too_much());
                }
                pool.buckets.into_values().for_each(|summaries| drop(filler.values(summaries)));
            }
        }
        Ok(filler)
    }

    /// Each field's newest value within `range`, among all the things. At one instant the later thing wins.
    async fn newest_of_group(&self, things: &[&History], range: Range) -> Result<BTreeMap<String, Newest>> {
        let reads = Vec::from_iter(things.iter().map(|thing| self.newest_of_thing(thing, range)));
        let mut answers = stream::iter(reads).buffered(AT_ONCE);
        let mut all = BTreeMap::<String, Newest>::new();
        while let Some(fields) = answers.try_next().await? {
            for (name, newest) in fields {
                if all.get(&name).is_none_or(|known| known.timestamp <= newest.timestamp) {
                    all.insert(name, newest);
                }
            }
        }
        Ok(all)
    }

    async fn newest_of_thing(&self, thing: &History, range: Range) -> Result<BTreeMap<String, Newest>> {
        // A thing whose turn comes too late ends the page, so nothing of its fill is shown.
        if thing.time_is_up() {
            return Ok(BTreeMap::new());
        }
        Box::pin(newest_values_in(thing, range, &self.fields)).await
    }
}
