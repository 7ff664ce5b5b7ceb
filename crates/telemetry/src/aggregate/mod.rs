//! Figures by bucket, for one thing or for groups of things, a page at a time.

mod carry;
mod fill;
mod pool;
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
use shared::metrics::{History, Order};
use store::{Error, Result};

use self::{
    fill::Filler,
    pool::{Notes, Pool, Recipe},
};
use crate::{Ending, Fleet, Selection, fleet::AT_ONCE, warnings};

pub use self::fill::Fill;

#[derive(Debug, Clone, Copy)]
pub enum Size {
    /// One bucket for the whole range.
    Whole,
    Every(Period),
    /// A round size that gives at most this many.
    Points(usize),
}

#[derive(Debug, Clone)]
pub enum Split {
    Pooled,
    ByThing,
    /// Things that lack the label make a group too.
    ByLabel(String),
}

/// Where a page starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resume {
    /// The whole range, so that `now` and open ends do not move between pages.
    range: Range,
    group: Option<String>,
    from: Timestamp,
}

pub struct AggregateQuery {
    pub range: Range,
    pub resume: Option<Resume>,
    pub size: Size,
    pub zone: Zone,
    pub split: Split,
    pub fields: Selection,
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
    fleet: Fleet,
    query: &AggregateQuery,
    take: impl FnMut(&Bucket<'_>) -> bool,
) -> Result<(Ending<Resume>, Option<Period>)> {
    if !fleet.unknown.is_empty() && !matches!(query.split, Split::ByThing) {
        let names = warnings::some_of(&fleet.unknown);
        return Err(Error::invalid("things", format!("a pooled figure would lack {names}, which no thing is called")));
    }
    let mut start = match &query.resume {
        Some(resume) => Resume { range: resume.range.within(Range::ALL), ..resume.clone() },
        None => Resume { range: query.close_ends(&fleet).await?, group: None, from: FIRST },
    };
    let every = query.every(start.range)?;
    let zero = || Error::invalid("every", "this must be longer than zero");
    let buckets = every.map(|every| Buckets::new(every, query.zone.clone()).ok_or_else(zero)).transpose()?;
    let plan = Plan::new(&query.functions, query.threshold);
    if plan.measures_silence && query.range == Range::ALL && query.resume.is_none() {
        start.range.to = end_of_last_bucket(&fleet, buckets.as_ref()).await?;
    }
    let recipe = Recipe { buckets, fields: &query.fields, plan, limit: query.limit };

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    fleet.things.iter().for_each(|thing| groups.entry(query.split.group_of(thing)).or_default().push(thing));
    if query.functions.iter().any(|function| function.depends_on_unit()) {
        groups.values().try_for_each(|things| units::check_units(things, &query.fields))?;
    }
    groups.retain(|group, _| *group >= start.group.as_deref());
    let at_once = if groups.values().all(|things| things.len() == 1) { AT_ONCE } else { 1 };
    let work: Vec<_> =
        groups.into_iter().map(|(group, things)| query.work_out(&recipe, &start, group, things)).collect();

    let mut output = Output { query, recipe: &recipe, take, taken: 0, progressed: false, notes: Notes::default() };
    let (mut results, mut next) = (stream::iter(work).buffered(at_once), None);
    while next.is_none()
        && let Some(group) = results.try_next().await?
    {
        next = output.write(group, start.range);
    }
    drop(results);
    if next.is_some() && !output.progressed {
        return Err(too_much());
    }
    let warnings = [output.notes.warnings(), fleet.warnings].concat();
    Ok((Ending { next, warnings }, every))
}

fn too_much() -> Error {
    Error::TooMuch(
        "not even one bucket fits a reply; ask for a shorter range, a smaller `every`, fewer `fields`, \
         or fewer things with `things` or `label`"
            .into(),
    )
}

impl Split {
    fn group_of<'a>(&self, thing: &'a History) -> Option<&'a str> {
        match self {
            Self::Pooled => None,
            Self::ByThing => Some(&thing.thing().thing),
            Self::ByLabel(key) => thing.thing().labels.get(key).map(String::as_str),
        }
    }
}

/// One group's part of a page.
struct Group<'a> {
    name: Option<&'a str>,
    range: Range,
    pool: Pool,
    filler: Filler<'a>,
}

impl AggregateQuery {
    /// `fill` and `points` need both ends. An open one is the first or last reading, but after a
    /// `from` the end is no earlier than now, so that a thing's silence shows.
    async fn close_ends(&self, fleet: &Fleet) -> Result<Range> {
        let mut range = self.range;
        if matches!(self.size, Size::Points(_)) || (self.fill != Fill::None && matches!(self.size, Size::Every(_))) {
            if range.to == END {
                let now = fleet.things.first().map(History::now).filter(|_| range.from != FIRST);
                let last = ends(fleet, range, Order::Desc).await?.into_iter().max();
                range.to = last.map(just_after).max(now).unwrap_or(FIRST).max(range.from);
            }
            if range.from == FIRST {
                range.from = ends(fleet, range, Order::Asc).await?.into_iter().min().unwrap_or(range.to);
            }
        }
        Ok(range)
    }

    fn every(&self, range: Range) -> Result<Option<Period>> {
        let too_few =
            || Error::invalid("points", "no round size gives so few; ask for more, or leave it out for one bucket");
        match self.size {
            Size::Whole => Ok(None),
            Size::Every(every) => Ok(Some(every)),
            Size::Points(most) => Buckets::size_for(range, most, &self.zone).map(Some).ok_or_else(too_few),
        }
    }

    async fn work_out<'a>(
        &'a self,
        recipe: &Recipe<'_>,
        start: &Resume,
        name: Option<&'a str>,
        things: Vec<&History>,
    ) -> Result<Group<'a>> {
        let goes_on = name == start.group.as_deref();
        let range = if goes_on { start.range.since(start.from) } else { start.range };
        // With a fill every bucket counts, so the page's end is known before anything is read.
        let filled = recipe.buckets.as_ref().filter(|_| self.fill != Fill::None);
        let beyond = filled.and_then(|buckets| buckets.over(range).nth(self.limit));
        let mut filler = Box::pin(self.filler(recipe, &things, start.range, range)).await?;
        let pool = Box::pin(recipe.pool(&things, beyond.map_or(range, |beyond| range.before(beyond.from)))).await?;
        filler.add_columns(pool.buckets.values().flat_map(BTreeMap::keys));
        Ok(Group { name, range, pool, filler })
    }
}

/// Where `max_gap` stops counting silence if no range is given: a file of last year has not been silent since.
async fn end_of_last_bucket(fleet: &Fleet, buckets: Option<&Buckets>) -> Result<Timestamp> {
    let Some(last) = ends(fleet, Range::ALL, Order::Desc).await?.into_iter().max() else { return Ok(FIRST) };
    Ok(buckets.map_or(just_after(last), |buckets| buckets.containing(last).to.min(END)))
}

/// The time of each thing's first or last reading.
async fn ends(fleet: &Fleet, range: Range, order: Order) -> Result<Vec<Timestamp>> {
    let mut reads = Vec::new();
    for thing in &fleet.things {
        reads.push(async move {
            if thing.time_is_up() {
                return Err(Error::TooMuch(
                    "finding the range of so many things takes too long; give `from` and `to`".into(),
                ));
            }
            Ok(Box::pin(thing.first_row(range.within(thing.kept()), order)).await?.map(|reading| reading.at))
        });
    }
    let ends: Vec<_> = stream::iter(reads).buffer_unordered(4 * AT_ONCE).try_collect().await?;
    Ok(ends.into_iter().flatten().collect())
}

struct Output<'a, F> {
    query: &'a AggregateQuery,
    recipe: &'a Recipe<'a>,
    take: F,
    taken: usize,
    /// Whether a next page would start further on than this one.
    progressed: bool,
    notes: Notes,
}

impl<F: FnMut(&Bucket<'_>) -> bool> Output<'_, F> {
    /// Returns where the next page starts, if the group does not end on this one.
    fn write(&mut self, Group { name, range, mut pool, mut filler }: Group<'_>, whole: Range) -> Option<Resume> {
        let (query, done) = (self.query, range.before(pool.horizon));
        self.notes.merge(std::mem::take(&mut pool.notes));
        let starts: Vec<Timestamp> = match &self.recipe.buckets {
            Some(buckets) if query.fill != Fill::None => buckets.over(done).map(|bucket| bucket.from).collect(),
            None if query.fill != Fill::None && done == range && range.from != FIRST => vec![range.from],
            _ => pool.buckets.keys().copied().collect(),
        };
        let resume = |from| Resume { range: whole, group: name.map(str::to_owned), from };
        for start in starts {
            let summaries = pool.buckets.remove(&start).unwrap_or_default();
            if query.functions.iter().any(|function| function.needs_numbers()) {
                let with_text = summaries.iter().filter(|(_, summary)| summary.not_numbers() > 0);
                self.notes.with_text.extend(with_text.map(|(name, _)| name.clone()));
            }
            // A single bucket with no `from` starts at its first reading.
            let first = summaries.values().filter_map(Summary::first_time).min().map(from_nanos);
            let shown = first.filter(|_| self.recipe.buckets.is_none() && start == FIRST).unwrap_or(start);
            let values = filler.values(summaries);
            if !values.is_empty() || query.fill != Fill::None {
                if self.taken == query.limit || !(self.take)(&Bucket { group: name, start: shown, values }) {
                    return Some(resume(start));
                }
                self.taken += 1;
            }
            self.progressed = true;
        }
        self.progressed |= pool.horizon >= range.to;
        (pool.horizon < range.to).then(|| resume(pool.horizon))
    }
}
