//! Computes groups in order, until one page is full.

use futures_util::{StreamExt, TryStreamExt, stream};
use series::bucket::Buckets;
use store::Result;

use super::{
    bucket_set::{AggregateSpec, AggregateWarnings},
    grouping::ThingGroup,
    page_writer::{PageWriter, TakeBucket},
    query::{AggregateCursor, AggregateQuery},
};
use crate::thing_set::CONCURRENT_THINGS;

/// How a page ended.
pub(super) struct PageEnd {
    pub next: Option<AggregateCursor>,
    /// Whether the next page would start later than this page did.
    pub has_progressed: bool,
    pub warnings: AggregateWarnings,
}

/// Hands the groups' complete buckets to `take`, until it declines one, the limit is reached or the
/// request's time is up.
pub(super) async fn write_page(
    query: &AggregateQuery,
    buckets: Option<Buckets>,
    groups: &[ThingGroup<'_>],
    start: &AggregateCursor,
    take: &mut TakeBucket<'_>,
) -> Result<PageEnd> {
    let spec = AggregateSpec {
        buckets,
        schedule: query.schedule.as_ref(),
        fields: &query.fields,
        plan: query.plan(),
        limit: query.limit,
    };
    // A group of several things already reads its things concurrently.
    let concurrency = if groups.iter().all(|group| group.things.len() == 1) {
        CONCURRENT_THINGS
    } else {
        1
    };
    let mut computations = Vec::new();
    for group in groups {
        computations.push(query.compute_group(&spec, start, group));
    }

    let mut writer = PageWriter::new(query, &spec, take);
    let mut results = stream::iter(computations).buffered(concurrency);
    let mut next = None;
    while next.is_none()
        && let Some(group) = results.try_next().await?
    {
        next = writer.write(group, start.range);
    }
    Ok(PageEnd {
        next,
        has_progressed: writer.has_progressed,
        warnings: writer.warnings,
    })
}
