//! Reads the things of a query, and sorts their fields into series and groups.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use formats::lines::Tags;
use futures_util::{StreamExt, TryStreamExt, stream};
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
    group::{GroupedData, Row},
    integral::ignored_settings,
    query::Query,
};
use crate::{
    catalog::{self, Series},
    failure::{Failure, too_large},
    policy::Policy,
    syntax::{Nanos, any_matches},
};

const THINGS_AT_ONCE: usize = 8;
const PAGE_SIZE: usize = 2_000;

/// Reads several things at a time. Their data is merged in the order of `things`, so that ties and
/// rounding come out the same every time.
pub async fn read_things(
    query: &Query<'_>,
    things: &[ThingReadings],
) -> Result<GroupedData, Failure> {
    let reads: Vec<_> = things
        .iter()
        .map(|thing| read_thing(query, thing))
        .collect();
    let mut results = stream::iter(reads).buffered(THINGS_AT_ONCE);
    let mut merged = GroupedData::default();
    while let Some(data) = results.try_next().await? {
        merged.merge(data, &query.plan.requirements, &query.memory)?;
    }
    Ok(merged)
}

async fn read_thing(query: &Query<'_>, thing: &ThingReadings) -> Result<GroupedData, Failure> {
    let mut reader = Reader::new(query, thing);
    if query.plan.lookbacks.is_empty() {
        Box::pin(reader.read_rows()).await?;
    }
    for lookback in &query.plan.lookbacks {
        Box::pin(reader.read_aggregates(*lookback)).await?;
    }
    Ok(reader.data)
}

/// The series and the InfluxDB field that a stored field name maps to.
struct StoredField {
    /// An index into [`Reader::series`].
    series: usize,
    field: Arc<str>,
    /// False if only the condition reads the field, or if the series' tags fail the condition.
    is_selected: bool,
}

/// A series that the reader has found in the thing's readings.
struct KnownSeries {
    series: Arc<Series>,
    /// The key of the series' group.
    group: Series,
    /// `None` if the condition depends on each point's fields.
    meets_condition: Option<bool>,
}

/// Reads one thing.
struct Reader<'a> {
    query: &'a Query<'a>,
    thing: &'a ThingReadings,
    tags: Tags,
    stored_fields: HashMap<String, StoredField>,
    series: Vec<KnownSeries>,
    series_indexes: BTreeMap<Arc<Series>, usize>,
    data: GroupedData,
}

impl<'a> Reader<'a> {
    fn new(query: &'a Query<'a>, thing: &'a ThingReadings) -> Self {
        Self {
            query,
            thing,
            tags: catalog::tags_of(thing.thing()),
            stored_fields: HashMap::new(),
            series: Vec::new(),
            series_indexes: BTreeMap::new(),
            data: GroupedData::default(),
        }
    }

    /// Narrows the query's fields to its retention policy, whose field names differ from thing to
    /// thing.
    fn field_filter(&self) -> FieldFilter {
        let policy = Policy::of(self.thing.thing(), self.query.plan.select.policy.as_deref());
        self.query
            .fields
            .clone()
            .narrowed(move |stored_name| policy.contains(stored_name))
    }

    fn check_budget(&self) -> Result<(), Failure> {
        if self.thing.is_budget_spent() {
            Err(too_large("the query takes too long"))
        } else {
            Ok(())
        }
    }

    /// Maps a stored field name to its series on first sight, and records the field in the schema.
    fn register_field(&mut self, stored_name: &str, is_numeric: bool) -> Result<(), Failure> {
        if !self.stored_fields.contains_key(stored_name) {
            self.check_budget()?;
            // An estimate for the copies of the name and of its parts.
            self.query.memory.charge(3 * stored_name.len() as isize)?;
            let (series, field) = Series::of(stored_name, &self.tags);
            let series = self
                .series_indexes
                .get(&series)
                .copied()
                .unwrap_or_else(|| self.add_series(series));
            let is_selected = self.series[series].meets_condition != Some(false)
                && any_matches(&self.query.plan.fields, &field);
            self.data.schema.fields.entry(field.clone()).or_default();
            self.stored_fields.insert(
                stored_name.to_owned(),
                StoredField {
                    series,
                    field: field.into(),
                    is_selected,
                },
            );
        }
        if is_numeric
            && let Some(has_numbers) = self
                .data
                .schema
                .fields
                .get_mut(&*self.stored_fields[stored_name].field)
        {
            *has_numbers = true;
        }
        Ok(())
    }

    /// Returns the index of the new series.
    fn add_series(&mut self, series: Series) -> usize {
        self.data.schema.tags.extend(series.tags.keys().cloned());
        let mut group = series.clone();
        let series = Arc::new(series);
        group
            .tags
            .retain(|key, _| any_matches(&self.query.plan.select.dimensions, key));
        self.series_indexes
            .insert(series.clone(), self.series.len());
        self.series.push(KnownSeries {
            meets_condition: series.matches(self.query.condition, &|_| None),
            series,
            group,
        });
        self.series.len() - 1
    }

    /// Keeps only the selected fields of the series whose point meets the condition. Every field of
    /// `reading` must be registered.
    fn filter_reading(&self, reading: &mut Reading) -> Result<(), Failure> {
        let mut points = BTreeMap::<usize, HashMap<&str, &Value>>::new();
        for (stored_name, value) in &reading.fields {
            let stored_field = &self.stored_fields[stored_name];
            if self.series[stored_field.series].meets_condition.is_none() {
                if self.query.condition.is_too_long(&stored_field.field, value) {
                    let field = quote(&stored_field.field);
                    return Err(too_large(&format!(
                        "{field} has text too long for these regular expressions"
                    )));
                }
                points
                    .entry(stored_field.series)
                    .or_default()
                    .insert(&stored_field.field, value);
            }
        }
        let mut failed = Vec::new();
        for (series, fields) in points {
            self.check_budget()?;
            let field = |name: &str| {
                Some(
                    fields
                        .get(name)
                        .map_or(Value::Null, |value| (*value).clone()),
                )
            };
            let known = &self.series[series];
            if known.series.matches(self.query.condition, &field) != Some(true) {
                failed.push(series);
            }
        }
        reading.fields.retain(|stored_name, _| {
            let stored_field = &self.stored_fields[stored_name];
            stored_field.is_selected && failed.binary_search(&stored_field.series).is_err()
        });
        Ok(())
    }

    fn add_warnings(&mut self, warnings: impl IntoIterator<Item = String>) {
        let thing = &self.thing.thing().thing;
        self.data.warnings.extend(
            warnings
                .into_iter()
                .map(|warning| format!("`{thing}`: {warning}")),
        );
    }

    /// Reads the rows for a query of raw fields.
    async fn read_rows(&mut self) -> Result<(), Failure> {
        let query = self.query;
        let select = self.query.plan.select;
        let max_rows = if query.plan.has_transform {
            usize::MAX
        } else {
            select.rows.end()
        };
        let order = if select.is_descending {
            Order::Desc
        } else {
            Order::Asc
        };
        // The scan can stop at the limit only if the thing has a single group. Otherwise another
        // group could first appear anywhere in the range.
        let is_one_group = matches!(&select.measurements[..], [only] if only.exact_name().is_some())
            && select.dimensions.iter().all(|names| {
                names
                    .exact_name()
                    .is_some_and(|key| self.tags.contains_key(key))
            });
        let field_filter = self.field_filter();
        let mut scan = ReadingScan::new(
            self.thing,
            query.range.intersection(self.thing.retained_range()),
            order,
            &field_filter,
        );
        let mut page_size = max_rows.min(PAGE_SIZE);
        loop {
            let mut groups = self.data.groups.values();
            if is_one_group && groups.any(|group| group.rows.len() >= max_rows) {
                break;
            }
            self.check_budget()?;
            let Some(readings) = scan.next_readings(page_size).await? else {
                break;
            };
            readings
                .into_iter()
                .try_for_each(|reading| self.add_rows(reading, max_rows))?;
            page_size = (page_size * 4).min(PAGE_SIZE);
        }
        self.add_warnings(scan.warnings());
        Ok(())
    }

    fn add_rows(&mut self, mut reading: Reading, max_rows: usize) -> Result<(), Failure> {
        reading.fields.iter().try_for_each(|(stored_name, value)| {
            self.register_field(stored_name, matches!(value, Value::Number(_)))
        })?;
        self.filter_reading(&mut reading)?;
        let mut points = BTreeMap::<usize, Vec<_>>::new();
        for (stored_name, value) in reading.fields {
            let stored_field = &self.stored_fields[&stored_name];
            points
                .entry(stored_field.series)
                .or_default()
                .push((stored_field.field.clone(), value));
        }
        for (series, mut fields) in points {
            let known = &self.series[series];
            if !self.data.groups.contains_key(&known.group) {
                self.data
                    .groups
                    .insert(known.group.clone(), Default::default());
            }
            let Some(group) = self
                .data
                .groups
                .get_mut(&known.group)
                .filter(|group| group.rows.len() < max_rows)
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

    /// Reads the buckets for the aggregates that start `lookback` buckets before the range.
    async fn read_aggregates(&mut self, lookback: usize) -> Result<(), Failure> {
        let query = self.query;
        let requirements = &self.query.plan.requirements;
        let retained = self.thing.retained_range();
        let bucket_length = query.buckets.map_or(0, |buckets| buckets.length);
        let from = from_nanos(query.range.from.as_nanosecond() - bucket_length * lookback as Nanos);
        let range = Range {
            from,
            ..query.range
        }
        .intersection(self.thing.visible_range());
        let field_filter = self.field_filter();
        let mut intervals = None;
        if requirements.plan.uses_intervals() {
            // Intervals normally extend to points outside the range. With a condition on fields,
            // only the matching points inside the range count.
            let context = if query.condition.fields.is_empty() {
                retained
            } else {
                range
            };
            let reader =
                IntervalReader::start(self.thing, range, context, &field_filter, requirements.plan);
            intervals = Some(Box::pin(reader).await?);
        }
        let mut scan = ReadingScan::new(self.thing, range, Order::Asc, &field_filter);
        let mut aggregation = Aggregation::default();
        loop {
            self.check_budget()?;
            let Some((frame, rows)) = scan.next_frame().await? else {
                break;
            };
            let (frame, rows) = self.filter_frame(frame, rows)?;
            self.add_frame(&frame, rows.clone(), &mut aggregation)?;
            if let Some(intervals) = &mut intervals {
                let mut add_intervals = |stored_name: &str, found: &[Interval]| {
                    self.add_intervals(stored_name, found, range, &mut aggregation)
                };
                intervals.add(&frame, rows, &mut add_intervals).await?;
            }
        }
        if let Some(intervals) = intervals {
            let mut add_intervals = |stored_name: &str, found: &[Interval]| {
                self.add_intervals(stored_name, found, range, &mut aggregation)
            };
            let warnings = Box::pin(intervals.finish(range.to, &mut add_intervals)).await?;
            aggregation.warnings.merge(warnings);
        }
        self.data.warnings.extend(aggregation.warnings.messages());
        self.add_warnings(scan.warnings());
        if requirements.has_integral {
            let fields = aggregation.accumulators.keys();
            let warnings = ignored_settings(self.thing, Vec::from_iter(fields)).await?;
            self.add_warnings(warnings);
        }
        self.add_to_groups(aggregation, lookback)
    }

    /// Moves the accumulators of each stored field into the group of its series.
    fn add_to_groups(&mut self, aggregation: Aggregation, lookback: usize) -> Result<(), Failure> {
        let query = self.query;
        let requirements = &query.plan.requirements;
        for (stored_name, accumulators) in aggregation.accumulators {
            let stored_field = &self.stored_fields[&stored_name];
            let group = self
                .data
                .groups
                .entry(self.series[stored_field.series].group.clone())
                .or_default();
            if let Some(unit) = self
                .thing
                .units()
                .get(&stored_name)
                .filter(|_| requirements.depends_on_unit)
            {
                group.add_unit(&stored_field.field, unit)?;
            }
            group.add_accumulators(
                (lookback, stored_field.field.clone()),
                accumulators,
                requirements,
                &query.memory,
            )?;
        }
        Ok(())
    }

    /// Registers the fields in `rows`, and applies any condition on fields to those rows.
    fn filter_frame(&mut self, frame: Frame, rows: RowRange) -> Result<(Frame, RowRange), Failure> {
        for (stored_name, cells) in frame.cells(rows.clone()) {
            self.register_field(
                stored_name,
                cells
                    .iter()
                    .any(|(_, value)| matches!(value, Value::Number(_))),
            )?;
        }
        if self.query.condition.fields.is_empty() {
            return Ok((frame, rows));
        }
        let mut filtered = Frame::default();
        for start in rows.clone().step_by(PAGE_SIZE) {
            for mut reading in frame.readings(start..rows.end.min(start + PAGE_SIZE)) {
                self.filter_reading(&mut reading)?;
                filtered.push(reading);
            }
        }
        filtered.copy_uncalibrated(&frame, rows.start);
        Ok((filtered, 0..rows.len()))
    }

    fn bucket_containing(&self, time: Nanos) -> std::ops::Range<Nanos> {
        self.query
            .buckets
            .map_or(0..Nanos::MAX, |buckets| buckets.containing(time))
    }

    /// Adds the values in `rows` to the accumulators of their buckets.
    fn add_frame(
        &self,
        frame: &Frame,
        mut rows: RowRange,
        aggregation: &mut Aggregation,
    ) -> Result<(), Failure> {
        while !rows.is_empty() {
            let bucket = self.bucket_containing(frame.times[rows.start]);
            let end =
                rows.start + frame.times[rows.clone()].partition_point(|time| *time < bucket.end);
            for (stored_name, cells) in frame
                .cells(rows.start..end)
                .filter(|(stored_name, _)| self.stored_fields[*stored_name].is_selected)
            {
                let buckets = aggregation
                    .accumulators
                    .entry(stored_name.clone())
                    .or_default();
                let before = buckets
                    .get(&bucket.start)
                    .map_or(0, BucketAccumulator::memory_size);
                let accumulator = buckets.entry(bucket.start).or_default();
                let text_bytes = accumulator.add(&cells, &self.query.plan.requirements);
                self.query
                    .memory
                    .charge((accumulator.memory_size() + text_bytes) as isize - before as isize)?;
            }
            rows.start = end;
        }
        Ok(())
    }

    fn add_intervals(
        &mut self,
        stored_name: &str,
        intervals: &[Interval],
        range: Range,
        aggregation: &mut Aggregation,
    ) -> Result<(), Failure> {
        self.register_field(stored_name, true)?;
        if !self.stored_fields[stored_name].is_selected {
            return Ok(());
        }
        for overlap in split_by_bucket(intervals, range.nanoseconds(), |time| {
            self.bucket_containing(time)
        }) {
            if overlap.is_estimate() {
                aggregation
                    .warnings
                    .estimated
                    .insert(stored_name.to_owned());
            }
            let buckets = aggregation
                .accumulators
                .entry(stored_name.to_owned())
                .or_default();
            let before = buckets
                .get(&overlap.bucket.start)
                .map_or(0, BucketAccumulator::memory_size);
            let accumulator = buckets.entry(overlap.bucket.start).or_default();
            accumulator.add_intervals(&overlap, &self.query.plan.requirements);
            self.query
                .memory
                .charge(accumulator.memory_size() as isize - before as isize)?;
        }
        Ok(())
    }
}

type RowRange = std::ops::Range<usize>;

/// The accumulators and warnings from one scan of a thing.
#[derive(Default)]
struct Aggregation {
    /// Keyed by stored field name, and then by bucket start.
    accumulators: BTreeMap<String, BTreeMap<Nanos, BucketAccumulator>>,
    warnings: IntervalWarnings,
}
