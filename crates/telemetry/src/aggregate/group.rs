//! Computes the buckets of one group of things for one page.

use std::collections::BTreeMap;

use series::Range;
use store::Result;

use super::{
    bucket_set::{AggregateSpec, BucketSet},
    fill::{Fill, Filler},
    grouping::ThingGroup,
    query::{AggregateCursor, AggregateQuery},
};

/// One group's part of a page.
pub(super) struct Group<'a> {
    pub key: &'a [Option<&'a str>],
    pub range: Range,
    pub buckets: BucketSet,
    pub filler: Filler<'a>,
}

impl AggregateQuery {
    pub(super) async fn compute_group<'a>(
        &'a self,
        spec: &AggregateSpec<'_>,
        start: &AggregateCursor,
        ThingGroup { key, things }: &'a ThingGroup<'a>,
    ) -> Result<Group<'a>> {
        let is_resumed = *key == start.group_key();
        let range = if is_resumed {
            start.range.since(start.from)
        } else {
            start.range
        };
        // With a fill, empty buckets count towards the limit, so the page's end is known before
        // anything is read.
        let filled = spec.buckets.as_ref().filter(|_| self.fill != Fill::None);
        let first_of_next_page =
            filled.and_then(|buckets| buckets.overlapping(range).nth(self.limit));
        let mut filler = Box::pin(self.filler(spec, things, start.range, range)).await?;
        let bucket_set = Box::pin(spec.compute_buckets(
            things,
            first_of_next_page.map_or(range, |first_of_next_page| {
                range.before(first_of_next_page.from)
            }),
        ))
        .await?;
        filler.add_columns(bucket_set.buckets.values().flat_map(BTreeMap::keys));
        Ok(Group {
            key,
            range,
            buckets: bucket_set,
            filler,
        })
    }
}
