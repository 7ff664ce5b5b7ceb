//! Figures by bucket, for one thing or for groups of things, a page at a time.

mod bucket_set;
mod fill;
mod fill_context;
mod units;

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{
    Period, Range, Value, Zone,
    aggregate::{Function, Plan, Summary},
    bucket::Buckets,
    time::{END, FIRST, from_nanos, just_after},
};
use shared::metrics::{Order, ThingReadings};
use store::{Error, Result};

use self::{
    bucket_set::{AggregateSpec, AggregateWarnings, BucketSet},
    fill::Filler,
};
use crate::{FieldFilter, PageInfo, ThingSet, thing_set::CONCURRENT_THINGS, warnings};

pub use self::fill::Fill;

#[derive(Debug, Clone, Copy)]
pub enum BucketSize {
    /// One bucket for the whole range.
    Whole,
    Every(Period),
    /// A round size that gives at most this many.
    Points(usize),
}

#[derive(Debug, Clone)]
pub enum GroupBy {
    None,
    Thing,
    /// Things that lack the label make a group too.
    Label(String),
}

/// Where a page starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AggregateCursor {
    /// The whole range, so that `now` and open ends do not move between pages.
    range: Range,
    group: Option<String>,
    from: Timestamp,
}

pub struct AggregateQuery {
    pub range: Range,
    pub cursor: Option<AggregateCursor>,
    pub bucket_size: BucketSize,
    pub zone: Zone,
    pub group_by: GroupBy,
    pub fields: FieldFilter,
    pub functions: Vec<Function>,
    pub threshold: Option<f64>,
    pub fill: Fill,
    pub limit: usize,
}

pub struct Bucket<'a> {
    /// The thing's name, or the label's value.
    pub group: Option<&'a str>,
    pub start: Timestamp,
    /// Named `FIELD.FUNCTION`.
    pub values: Vec<(String, Value)>,
}

/// Hands whole buckets to `take`, group by group, until it declines one, the limit is reached or time
/// is up. Also returns the size of the buckets.
pub async fn aggregate(
    thing_set: ThingSet,
    query: &AggregateQuery,
    take: impl FnMut(&Bucket<'_>) -> bool,
) -> Result<(PageInfo<AggregateCursor>, Option<Period>)> {
    if !thing_set.unknown.is_empty() && !matches!(query.group_by, GroupBy::Thing) {
        let names = warnings::abbreviated_list(&thing_set.unknown);
        return Err(Error::invalid(
            "things",
            format!("a pooled figure would lack {names}, which no thing is called"),
        ));
    }
    let mut start = match &query.cursor {
        Some(resume) => AggregateCursor {
            range: resume.range.intersection(Range::ALL),
            ..resume.clone()
        },
        None => AggregateCursor {
            range: query.resolve_open_range(&thing_set).await?,
            group: None,
            from: FIRST,
        },
    };
    let every = query.every(start.range)?;
    let zero = || Error::invalid("every", "this must be longer than zero");
    let buckets = every
        .map(|every| Buckets::new(every, query.zone.clone()).ok_or_else(zero))
        .transpose()?;
    let plan = Plan::new(&query.functions, query.threshold);
    if plan.measures_silence && query.range == Range::ALL && query.cursor.is_none() {
        start.range.to = end_of_last_bucket(&thing_set, buckets.as_ref()).await?;
    }
    let spec = AggregateSpec {
        buckets,
        fields: &query.fields,
        plan,
        limit: query.limit,
    };

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    thing_set.things.iter().for_each(|thing| {
        groups
            .entry(query.group_by.group_of(thing))
            .or_default()
            .push(thing)
    });
    if query
        .functions
        .iter()
        .any(|function| function.depends_on_unit())
    {
        groups
            .values()
            .try_for_each(|things| units::check_units(things, &query.fields))?;
    }
    groups.retain(|group, _| *group >= start.group.as_deref());
    let at_once = if groups.values().all(|things| things.len() == 1) {
        CONCURRENT_THINGS
    } else {
        1
    };
    let work: Vec<_> = groups
        .into_iter()
        .map(|(group, things)| query.compute_group(&spec, &start, group, things))
        .collect();

    let mut output = Output {
        query,
        spec: &spec,
        take,
        taken: 0,
        progressed: false,
        warnings: AggregateWarnings::default(),
    };
    let mut results = stream::iter(work).buffered(at_once);
    let mut next = None;
    while next.is_none()
        && let Some(group) = results.try_next().await?
    {
        next = output.write(group, start.range);
    }
    drop(results);
    if next.is_some() && !output.progressed {
        return Err(reply_too_large());
    }
    let warnings = [output.warnings.into_messages(), thing_set.warnings].concat();
    Ok((PageInfo { next, warnings }, every))
}

fn reply_too_large() -> Error {
    Error::QueryTooLarge(
        "not even one bucket fits a reply; ask for a shorter range, a smaller `every`, fewer `fields`, \
         or fewer things with `things` or `label`"
            .into(),
    )
}

impl GroupBy {
    fn group_of<'a>(&self, thing: &'a ThingReadings) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Thing => Some(&thing.thing().thing),
            Self::Label(key) => thing.thing().labels.get(key).map(String::as_str),
        }
    }
}

/// One group's part of a page.
struct Group<'a> {
    name: Option<&'a str>,
    range: Range,
    buckets: BucketSet,
    filler: Filler<'a>,
}

impl AggregateQuery {
    /// `fill` and `points` need both ends. An open one is the first or last reading, but after a
    /// `from` the end is no earlier than now, so that a thing's silence shows.
    async fn resolve_open_range(&self, thing_set: &ThingSet) -> Result<Range> {
        let mut range = self.range;
        if matches!(self.bucket_size, BucketSize::Points(_))
            || (self.fill != Fill::None && matches!(self.bucket_size, BucketSize::Every(_)))
        {
            if range.to == END {
                let now = thing_set
                    .things
                    .first()
                    .map(ThingReadings::now)
                    .filter(|_| range.from != FIRST);
                let last = ends(thing_set, range, Order::Desc).await?.into_iter().max();
                range.to = last
                    .map(just_after)
                    .max(now)
                    .unwrap_or(FIRST)
                    .max(range.from);
            }
            if range.from == FIRST {
                range.from = ends(thing_set, range, Order::Asc)
                    .await?
                    .into_iter()
                    .min()
                    .unwrap_or(range.to);
            }
        }
        Ok(range)
    }

    fn every(&self, range: Range) -> Result<Option<Period>> {
        let too_few = || {
            Error::invalid(
                "points",
                "no round size gives so few; ask for more, or leave it out for one bucket",
            )
        };
        match self.bucket_size {
            BucketSize::Whole => Ok(None),
            BucketSize::Every(every) => Ok(Some(every)),
            BucketSize::Points(most) => Buckets::size_for(range, most, &self.zone)
                .map(Some)
                .ok_or_else(too_few),
        }
    }

    async fn compute_group<'a>(
        &'a self,
        spec: &AggregateSpec<'_>,
        start: &AggregateCursor,
        name: Option<&'a str>,
        things: Vec<&ThingReadings>,
    ) -> Result<Group<'a>> {
        let goes_on = name == start.group.as_deref();
        let range = if goes_on {
            start.range.since(start.from)
        } else {
            start.range
        };
        // With a fill every bucket counts, so the page's end is known before anything is read.
        let filled = spec.buckets.as_ref().filter(|_| self.fill != Fill::None);
        let beyond = filled.and_then(|buckets| buckets.overlapping(range).nth(self.limit));
        let mut filler = Box::pin(self.filler(spec, &things, start.range, range)).await?;
        let pool = Box::pin(spec.compute_buckets(
            &things,
            beyond.map_or(range, |beyond| range.before(beyond.from)),
        ))
        .await?;
        filler.add_columns(pool.buckets.values().flat_map(BTreeMap::keys));
        Ok(Group {
            name,
            range,
            buckets: pool,
            filler,
        })
    }
}

/// Where `max_gap` stops counting silence if no range is given: a file of last year has not been silent since.
async fn end_of_last_bucket(thing_set: &ThingSet, buckets: Option<&Buckets>) -> Result<Timestamp> {
    let Some(last) = ends(thing_set, Range::ALL, Order::Desc)
        .await?
        .into_iter()
        .max()
    else {
        return Ok(FIRST);
    };
    Ok(buckets.map_or(just_after(last), |buckets| {
        buckets.containing(last).to.min(END)
    }))
}

/// The time of each thing's first or last reading.
async fn ends(thing_set: &ThingSet, range: Range, order: Order) -> Result<Vec<Timestamp>> {
    let mut reads = Vec::new();
    for thing in &thing_set.things {
        reads.push(async move {
            if thing.is_budget_spent() {
                return Err(Error::QueryTooLarge(
                    "finding the range of so many things takes too long; give `from` and `to`"
                        .into(),
                ));
            }
            Ok(
                Box::pin(thing.first_row(range.intersection(thing.retained_range()), order))
                    .await?
                    .map(|reading| reading.at),
            )
        });
    }
    let ends: Vec<_> = stream::iter(reads)
        .buffer_unordered(4 * CONCURRENT_THINGS)
        .try_collect()
        .await?;
    Ok(ends.into_iter().flatten().collect())
}

struct Output<'a, F> {
    query: &'a AggregateQuery,
    spec: &'a AggregateSpec<'a>,
    take: F,
    taken: usize,
    /// Whether a next page would start further on than this one.
    progressed: bool,
    warnings: AggregateWarnings,
}

impl<F: FnMut(&Bucket<'_>) -> bool> Output<'_, F> {
    /// Returns where the next page starts, if the group does not end on this one.
    fn write(
        &mut self,
        Group {
            name,
            range,
            buckets: mut pool,
            mut filler,
        }: Group<'_>,
        whole: Range,
    ) -> Option<AggregateCursor> {
        let query = self.query;
        let done = range.before(pool.complete_until);
        self.warnings.merge(std::mem::take(&mut pool.warnings));
        let starts: Vec<Timestamp> = match &self.spec.buckets {
            Some(buckets) if query.fill != Fill::None => buckets
                .overlapping(done)
                .map(|bucket| bucket.from)
                .collect(),
            None if query.fill != Fill::None && done == range && range.from != FIRST => {
                vec![range.from]
            }
            _ => pool.buckets.keys().copied().collect(),
        };
        let resume = |from| AggregateCursor {
            range: whole,
            group: name.map(str::to_owned),
            from,
        };
        for start in starts {
            let summaries = pool.buckets.remove(&start).unwrap_or_default();
            if query
                .functions
                .iter()
                .any(|function| function.needs_numbers())
            {
                let with_text = summaries
                    .iter()
                    .filter(|(_, summary)| summary.non_numeric_count() > 0);
                self.warnings
                    .with_text
                    .extend(with_text.map(|(name, _)| name.clone()));
            }
            // A single bucket with no `from` starts at its first reading.
            let first = summaries
                .values()
                .filter_map(Summary::first_time)
                .min()
                .map(from_nanos);
            let shown = first
                .filter(|_| self.spec.buckets.is_none() && start == FIRST)
                .unwrap_or(start);
            let values = filler.values(summaries);
            if !values.is_empty() || query.fill != Fill::None {
                if self.taken == query.limit
                    || !(self.take)(&Bucket {
                        group: name,
                        start: shown,
                        values,
                    })
                {
                    return Some(resume(start));
                }
                self.taken += 1;
            }
            self.progressed = true;
        }
        self.progressed |= pool.complete_until >= range.to;
        (pool.complete_until < range.to).then(|| resume(pool.complete_until))
    }
}
