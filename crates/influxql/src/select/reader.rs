//! Reads one thing, from blocks and rows alike, and sorts its fields into series.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use formats::lines::Tags;
use series::{
    Range, Reading, Value,
    aggregate::{Interval, split_by_bucket},
    frame::Frame,
    quote,
    time::from_nanos,
};
use shared::metrics::{Order, ThingReadings};
use telemetry::{FieldFilter, IntervalReader, IntervalWarnings, ReadingScan};

use super::{
    accumulator::BucketAccumulator,
    gather::{GroupedData, Query, Row},
};
use crate::{
    Failure,
    catalog::{self, Series},
    policy::Policy,
    syntax::{Nanos, any_matches},
    too_much,
};

const PAGE: usize = 2_000;

/// What a stored field's name stands for.
struct Meaning {
    /// An index into [`Reader::series`].
    series: usize,
    field: Arc<str>,
    /// Not if only the condition reads it, or if its tags fail the condition.
    is_selected: bool,
}

struct Known {
    series: Arc<Series>,
    group: Series,
    /// `None` if the condition depends on each point's fields.
    is_met: Option<bool>,
}

pub struct Reader<'a> {
    query: &'a Query<'a>,
    thing: &'a ThingReadings,
    tags: Tags,
    meanings: HashMap<String, Meaning>,
    series: Vec<Known>,
    numbers: BTreeMap<Arc<Series>, usize>,
    pub gathered: GroupedData,
}

impl<'a> Reader<'a> {
    pub fn new(query: &'a Query<'a>, thing: &'a ThingReadings) -> Self {
        let (meanings, series, numbers, gathered) = Default::default();
        Self {
            query,
            thing,
            tags: catalog::tags_of(thing.thing()),
            meanings,
            series,
            numbers,
            gathered,
        }
    }

    /// The query's fields that are in its retention policy. Which names those have differs from thing to thing.
    fn selection(&self) -> FieldFilter {
        let policy = Policy::of(self.thing.thing(), self.query.plan.select.policy.as_deref());
        self.query
            .fields
            .clone()
            .narrowed(move |stored| policy.has(stored))
    }

    fn check_time(&self) -> Result<(), Failure> {
        if self.thing.is_budget_spent() {
            Err(too_much("the query takes too long"))
        } else {
            Ok(())
        }
    }

    fn learn(&mut self, stored: &str, is_numeric: bool) -> Result<(), Failure> {
        if !self.meanings.contains_key(stored) {
            self.check_time()?;
            self.query.memory.charge(3 * stored.len() as isize)?;
            let (series, field) = Series::of(stored, &self.tags);
            let series = self
                .numbers
                .get(&series)
                .copied()
                .unwrap_or_else(|| self.add_series(series));
            let is_selected = self.series[series].is_met != Some(false)
                && any_matches(&self.query.plan.fields, &field);
            self.gathered
                .schema
                .fields
                .entry(field.clone())
                .or_default();
            self.meanings.insert(
                stored.to_owned(),
                Meaning {
                    series,
                    field: field.into(),
                    is_selected,
                },
            );
        }
        if is_numeric
            && let Some(seen) = self
                .gathered
                .schema
                .fields
                .get_mut(&*self.meanings[stored].field)
        {
            *seen = true;
        }
        Ok(())
    }

    fn add_series(&mut self, series: Series) -> usize {
        self.gathered
            .schema
            .tags
            .extend(series.tags.keys().cloned());
        let mut group = series.clone();
        let series = Arc::new(series);
        group
            .tags
            .retain(|key, _| any_matches(&self.query.plan.select.dimensions, key));
        self.numbers.insert(series.clone(), self.series.len());
        self.series.push(Known {
            is_met: series.matches(self.query.condition, &|_| None),
            series,
            group,
        });
        self.series.len() - 1
    }

    /// Leaves the selected fields of those series whose point meets the condition.
    fn sift(&self, reading: &mut Reading) -> Result<(), Failure> {
        let mut points = BTreeMap::<usize, HashMap<&str, &Value>>::new();
        for (meaning, value) in reading
            .fields
            .iter()
            .map(|(stored, value)| (&self.meanings[stored], value))
        {
            if self.series[meaning.series].is_met.is_none() {
                if self.query.condition.is_too_long(&meaning.field, value) {
                    let field = quote(&meaning.field);
                    return Err(too_much(&format!(
                        "{field} has text too long for these regular expressions"
                    )));
                }
                points
                    .entry(meaning.series)
                    .or_default()
                    .insert(&meaning.field, value);
            }
        }
        let mut failed = Vec::new();
        for (series, fields) in points {
            self.check_time()?;
            let field = |name: &str| {
                Some(
                    fields
                        .get(name)
                        .map_or(Value::Null, |value| (*value).clone()),
                )
            };
            failed.extend(
                (self.series[series]
                    .series
                    .matches(self.query.condition, &field)
                    != Some(true))
                .then_some(series),
            );
        }
        reading.fields.retain(|stored, _| {
            let meaning = &self.meanings[stored];
            meaning.is_selected && failed.binary_search(&meaning.series).is_err()
        });
        Ok(())
    }

    fn note(&mut self, warnings: impl IntoIterator<Item = String>) {
        let thing = &self.thing.thing().thing;
        self.gathered.warnings.extend(
            warnings
                .into_iter()
                .map(|warning| format!("`{thing}`: {warning}")),
        );
    }

    /// For a query of raw fields.
    pub async fn rows(&mut self) -> Result<(), Failure> {
        let query = self.query;
        let select = self.query.plan.select;
        let most = if query.plan.has_transform {
            usize::MAX
        } else {
            select.rows.end()
        };
        let order = if select.is_descending {
            Order::Desc
        } else {
            Order::Asc
        };
        // Otherwise a group could turn up anywhere in the range.
        let is_one_group = matches!(&select.measurements[..], [only] if only.one().is_some())
            && select
                .dimensions
                .iter()
                .all(|names| names.one().is_some_and(|key| self.tags.contains_key(key)));
        let field_filter = self.selection();
        let mut scan = ReadingScan::new(
            self.thing,
            query.range.intersection(self.thing.retained_range()),
            order,
            &field_filter,
        );
        let mut want = most.min(PAGE);
        while !(is_one_group
            && self
                .gathered
                .groups
                .values()
                .any(|group| group.rows.len() >= most))
        {
            self.check_time()?;
            let Some(readings) = scan.next_readings(want).await? else {
                break;
            };
            readings
                .into_iter()
                .try_for_each(|reading| self.add_rows(reading, most))?;
            want = (want * 4).min(PAGE);
        }
        self.note(scan.warnings());
        Ok(())
    }

    fn add_rows(&mut self, mut reading: Reading, most: usize) -> Result<(), Failure> {
        reading.fields.iter().try_for_each(|(stored, value)| {
            self.learn(stored, matches!(value, Value::Number(_)))
        })?;
        self.sift(&mut reading)?;
        let mut points = BTreeMap::<usize, Vec<_>>::new();
        for (stored, value) in reading.fields {
            let meaning = &self.meanings[&stored];
            points
                .entry(meaning.series)
                .or_default()
                .push((meaning.field.clone(), value));
        }
        for (known, mut fields) in points
            .into_iter()
            .map(|(series, fields)| (&self.series[series], fields))
        {
            if !self.gathered.groups.contains_key(&known.group) {
                self.gathered
                    .groups
                    .insert(known.group.clone(), Default::default());
            }
            let Some(group) = self
                .gathered
                .groups
                .get_mut(&known.group)
                .filter(|group| group.rows.len() < most)
            else {
                continue;
            };
            let size: usize = fields
                .iter()
                .map(|field| size_of_val(field) + field.1.stored_size())
                .sum();
            self.query
                .memory
                .charge((size + 2 * size_of::<Row>()) as isize)?;
            fields.shrink_to_fit();
            group.rows.push(Row {
                time: reading.at.as_nanosecond(),
                series: known.series.clone(),
                fields,
            });
        }
        Ok(())
    }

    /// For the aggregates that start `lead` buckets early.
    pub async fn cells(&mut self, lead: usize) -> Result<(), Failure> {
        let query = self.query;
        let needs = &self.query.plan.requirements;
        let kept = self.thing.retained_range();
        let from = from_nanos(
            query.range.from.as_nanosecond()
                - query.grid.map_or(0, |grid| grid.length * lead as Nanos),
        );
        let range = Range {
            from,
            ..query.range
        }
        .intersection(kept);
        let field_filter = self.selection();
        let mut intervals = None;
        if needs.plan.uses_intervals() {
            // With a condition on fields, only the points of the range that meet it count.
            let context = if query.condition.fields.is_empty() {
                kept
            } else {
                range
            };
            let reader =
                IntervalReader::start(self.thing, range, context, &field_filter, needs.plan);
            intervals = Some(Box::pin(reader).await?);
        }
        let mut scan = ReadingScan::new(self.thing, range, Order::Asc, &field_filter);
        let mut columns = Columns::default();
        loop {
            self.check_time()?;
            let Some((frame, rows)) = scan.next_frame().await? else {
                break;
            };
            let (frame, rows) = self.sift_frame(frame, rows)?;
            self.add_cells(&frame, rows.clone(), &mut columns)?;
            if let Some(intervals) = &mut intervals {
                let mut take = |stored: &str, found: &[Interval]| {
                    self.add_intervals(stored, found, range, &mut columns)
                };
                intervals.add(&frame, rows, &mut take).await?;
            }
        }
        if let Some(intervals) = intervals {
            let mut take = |stored: &str, found: &[Interval]| {
                self.add_intervals(stored, found, range, &mut columns)
            };
            let notes = Box::pin(intervals.finish(range.to, &mut take)).await?;
            columns.notes.merge(notes);
        }
        self.gathered.warnings.extend(columns.notes.messages());
        self.note(scan.warnings());
        for (stored, cells) in columns.cells {
            let meaning = &self.meanings[&stored];
            let group = self
                .gathered
                .groups
                .entry(self.series[meaning.series].group.clone())
                .or_default();
            if let Some(unit) = self
                .thing
                .thing()
                .units
                .get(&stored)
                .filter(|_| needs.depends_on_unit)
            {
                group.add_unit(&meaning.field, unit)?;
            }
            group.add_cells((lead, meaning.field.clone()), cells, needs, &query.memory)?;
        }
        Ok(())
    }

    fn sift_frame(&mut self, frame: Frame, rows: Rows) -> Result<(Frame, Rows), Failure> {
        for (stored, cells) in frame.cells(rows.clone()) {
            self.learn(
                stored,
                cells
                    .iter()
                    .any(|(_, value)| matches!(value, Value::Number(_))),
            )?;
        }
        if self.query.condition.fields.is_empty() {
            return Ok((frame, rows));
        }
        let mut sifted = Frame::default();
        for start in rows.clone().step_by(PAGE) {
            for mut reading in frame.readings(start..rows.end.min(start + PAGE)) {
                self.sift(&mut reading)?;
                sifted.push(reading);
            }
        }
        Ok((sifted, 0..rows.len()))
    }

    fn bucket_containing(&self, time: Nanos) -> std::ops::Range<Nanos> {
        self.query
            .grid
            .map_or(0..Nanos::MAX, |grid| grid.containing(time))
    }

    fn add_cells(
        &self,
        frame: &Frame,
        mut rows: Rows,
        columns: &mut Columns,
    ) -> Result<(), Failure> {
        while !rows.is_empty() {
            let bucket = self.bucket_containing(frame.times[rows.start]);
            let end =
                rows.start + frame.times[rows.clone()].partition_point(|time| *time < bucket.end);
            for (stored, cells) in frame
                .cells(rows.start..end)
                .filter(|(stored, _)| self.meanings[*stored].is_selected)
            {
                let buckets = columns.cells.entry(stored.clone()).or_default();
                let before = buckets
                    .get(&bucket.start)
                    .map_or(0, BucketAccumulator::weight);
                let cell = buckets.entry(bucket.start).or_default();
                let text = cell.add(&cells, &self.query.plan.requirements);
                self.query
                    .memory
                    .charge((cell.weight() + text) as isize - before as isize)?;
            }
            rows.start = end;
        }
        Ok(())
    }

    fn add_intervals(
        &mut self,
        stored: &str,
        intervals: &[Interval],
        range: Range,
        columns: &mut Columns,
    ) -> Result<(), Failure> {
        self.learn(stored, true)?;
        if !self.meanings[stored].is_selected {
            return Ok(());
        }
        for share in split_by_bucket(intervals, range.nanoseconds(), |time| {
            self.bucket_containing(time)
        }) {
            if share.is_estimate() {
                columns.notes.estimated.insert(stored.to_owned());
            }
            let buckets = columns.cells.entry(stored.to_owned()).or_default();
            let before = buckets
                .get(&share.bucket.start)
                .map_or(0, BucketAccumulator::weight);
            let cell = buckets.entry(share.bucket.start).or_default();
            cell.add_share(&share, &self.query.plan.requirements);
            self.query
                .memory
                .charge(cell.weight() as isize - before as isize)?;
        }
        Ok(())
    }
}

type Rows = std::ops::Range<usize>;

/// What one read of a thing gathers.
#[derive(Default)]
struct Columns {
    /// By the stored field's name, and then by the bucket's start.
    cells: BTreeMap<String, BTreeMap<Nanos, BucketAccumulator>>,
    notes: IntervalWarnings,
}
