//! Reads all things of a query, a few at a time, and pools what they have by group.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, btree_map::Entry},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicIsize, Ordering::Relaxed},
    },
};

use formats::lines::SeriesName;
use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Range, Value, quote};
use shared::metrics::ThingReadings;
use telemetry::FieldFilter;

use super::{
    accumulator::{BucketAccumulator, Requirements},
    plan::{Plan, Schema},
    reader::Reader,
    time_buckets::TimeBuckets,
};
use crate::{
    Failure,
    catalog::Series,
    condition::Condition,
    syntax::{NameMatcher, Nanos, any_matches},
    too_much,
};

const THINGS_AT_ONCE: usize = 8;
/// About what a query may hold in memory.
const MAX_BYTES: isize = 96 << 20;
const MAX_REMEMBERED_NAMES: usize = 20_000;

/// One series' selected fields at one time.
pub struct Row {
    pub time: Nanos,
    pub series: Arc<Series>,
    pub fields: Vec<(Arc<str>, Value)>,
}

/// The series that `GROUP BY` puts together.
#[derive(Default)]
pub struct Group {
    pub rows: Vec<Row>,
    /// By lead and field, and then by the bucket's start.
    pub cells: BTreeMap<(usize, Arc<str>), BTreeMap<Nanos, BucketAccumulator>>,
    /// By field, as the things give them.
    units: BTreeMap<Arc<str>, String>,
}

#[derive(Default)]
pub struct GroupedData {
    /// By the measurement and those tags of `GROUP BY` that have a value.
    pub groups: BTreeMap<Series, Group>,
    pub schema: Schema,
    pub warnings: BTreeSet<String>,
}

pub struct MemoryBudget(AtomicIsize);

impl MemoryBudget {
    pub fn charge(&self, bytes: isize) -> Result<(), Failure> {
        let is_over = self.0.fetch_add(bytes, Relaxed) + bytes > MAX_BYTES;
        if is_over {
            Err(too_much("the query holds too many points in memory"))
        } else {
            Ok(())
        }
    }
}

/// What the readers of all things share.
pub struct Query<'a> {
    pub plan: &'a Plan<'a>,
    pub condition: &'a Condition,
    pub grid: Option<&'a TimeBuckets>,
    pub range: Range,
    pub fields: FieldFilter,
    pub memory: MemoryBudget,
}

impl Group {
    /// Refuses to pool a field that things give different units.
    pub fn add_unit(&mut self, field: &Arc<str>, unit: &str) -> Result<(), Failure> {
        if unit.is_empty() {
            return Ok(());
        }
        let known = self
            .units
            .entry(field.clone())
            .or_insert_with(|| unit.to_owned());
        if known == unit {
            return Ok(());
        }
        Err(Failure::Refused(format!(
            "{} is in {} on one thing and in {} on another, so one figure cannot cover both; \
             add \"thing\" to GROUP BY, or select things of one unit with WHERE",
            quote(field),
            quote(known),
            quote(unit)
        )))
    }

    pub fn add_cells(
        &mut self,
        key: (usize, Arc<str>),
        cells: BTreeMap<Nanos, BucketAccumulator>,
        needs: &Requirements,
        allowance: &MemoryBudget,
    ) -> Result<(), Failure> {
        let own = self.cells.entry(key).or_default();
        for (start, cell) in cells {
            match own.entry(start) {
                Entry::Vacant(free) => drop(free.insert(cell)),
                Entry::Occupied(mut taken) => {
                    let before = taken.get().weight() + cell.weight();
                    taken.get_mut().merge(cell, needs);
                    allowance.charge(taken.get().weight() as isize - before as isize)?;
                }
            }
        }
        Ok(())
    }
}

impl<'a> Query<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        condition: &'a Condition,
        grid: Option<&'a TimeBuckets>,
        range: Range,
    ) -> Self {
        let tested = condition
            .fields
            .iter()
            .chain(&condition.assumed_tags)
            .cloned()
            .map(NameMatcher::One);
        let measurements = plan.select.measurements.clone();
        let fields = Vec::from_iter(plan.fields.iter().cloned().chain(tested));
        // Asked for every value of every row, so each name is taken apart only once.
        let answers = Mutex::new(HashMap::<String, bool>::new());
        let field_filter = FieldFilter::matching(move |stored| {
            let mut answers = answers.lock().unwrap_or_else(PoisonError::into_inner);
            answers.get(stored).copied().unwrap_or_else(|| {
                let name = SeriesName::of(stored);
                let is_wanted = any_matches(&measurements, &name.measurement)
                    && any_matches(&fields, &name.field);
                if answers.len() < MAX_REMEMBERED_NAMES {
                    answers.insert(stored.to_owned(), is_wanted);
                }
                is_wanted
            })
        });
        Self {
            plan,
            condition,
            grid,
            range,
            fields: field_filter,
            memory: MemoryBudget(AtomicIsize::new(0)),
        }
    }

    /// In the order of the things, so that ties and rounding come out the same each time.
    pub async fn read_things(&self, things: &[ThingReadings]) -> Result<GroupedData, Failure> {
        let reads: Vec<_> = things.iter().map(|thing| self.read(thing)).collect();
        let mut parts = stream::iter(reads).buffered(THINGS_AT_ONCE);
        let mut all = GroupedData::default();
        while let Some(mut part) = parts.try_next().await? {
            for (
                key,
                Group {
                    mut rows,
                    cells,
                    units,
                },
            ) in part.groups
            {
                let group = all.groups.entry(key).or_default();
                group.rows.append(&mut rows);
                units
                    .iter()
                    .try_for_each(|(field, unit)| group.add_unit(field, unit))?;
                for (key, cells) in cells {
                    group.add_cells(key, cells, &self.plan.requirements, &self.memory)?;
                }
            }
            part.schema
                .fields
                .into_iter()
                .for_each(|(name, is_numeric)| {
                    *all.schema.fields.entry(name).or_default() |= is_numeric
                });
            all.schema.tags.append(&mut part.schema.tags);
            all.warnings.append(&mut part.warnings);
        }
        Ok(all)
    }

    async fn read(&self, thing: &ThingReadings) -> Result<GroupedData, Failure> {
        let mut reader = Reader::new(self, thing);
        if self.plan.lookbacks.is_empty() {
            Box::pin(reader.rows()).await?;
        }
        for lead in &self.plan.lookbacks {
            Box::pin(reader.cells(*lead)).await?;
        }
        Ok(reader.gathered)
    }
}
