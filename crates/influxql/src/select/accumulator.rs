//! Accumulates the values of one field in one bucket, and computes aggregate functions from them.

use std::cmp::Ordering;

use series::{
    Value,
    aggregate::{BucketIntervals, Function, Plan, Summary},
    frame::Cells,
};

use super::node::AggregateFunction;
use crate::{
    math::{self, total_order},
    syntax::{Nanos, Operator},
};

/// A time and a value.
pub type Point = (Nanos, Value);

/// The data that accumulators must keep for the functions of one statement.
pub struct Requirements {
    pub plan: Plan,
    /// Whether a function needs every point, as `percentile()` does.
    keeps_points: bool,
    /// Whether a function that selects a point reports that point's time, rather than the start of
    /// the range.
    pub shows_time: bool,
    /// Whether the time of a minimum or maximum is reported, which needs a slower pass over the
    /// values.
    shows_extreme_time: bool,
    /// InfluxDB timestamps and fills `integral()` differently if the statement has no other
    /// function.
    pub has_only_integrals: bool,
    pub has_integral: bool,
    /// Whether a function's result is meaningless if the values have different units.
    pub depends_on_unit: bool,
}

impl Requirements {
    pub fn new(aggregates: &[AggregateFunction], threshold: Option<f64>, shows_time: bool) -> Self {
        let mut functions = Vec::new();
        let mut keeps_points = false;
        for function in aggregates {
            match function {
                AggregateFunction::Native(function) => functions.push(*function),
                AggregateFunction::Spread => {}
                _ => keeps_points = true,
            }
        }
        let shows_extreme_time =
            shows_time && matches!(functions[..], [Function::Min | Function::Max]);
        let is_integral =
            |function: &AggregateFunction| matches!(function, AggregateFunction::Integral(_));
        let has_only_integrals = aggregates.iter().all(is_integral);
        let depends_on_unit = keeps_points
            || aggregates.contains(&AggregateFunction::Spread)
            || functions.iter().any(|function| function.depends_on_unit());
        Self {
            plan: Plan::new(&functions, threshold),
            keeps_points,
            shows_time,
            shows_extreme_time,
            has_only_integrals,
            has_integral: aggregates.iter().any(is_integral),
            depends_on_unit,
        }
    }
}

/// The state of one field in one bucket: the metrics API's summary, and the points that only
/// InfluxQL's functions need.
#[derive(Default)]
pub struct BucketAccumulator {
    summary: Summary,
    /// Every point if a function needs them all. Otherwise at most two: the first and last, or the
    /// minimum and maximum.
    points: Vec<Point>,
}

fn by_value(a: &&Point, b: &&Point) -> Ordering {
    total_order(&a.1, &b.1)
}

/// Orders points that count as numbers, whether they are stored as numbers, booleans or text.
fn by_number(a: &&Point, b: &&Point) -> Ordering {
    a.1.numeric()
        .zip(b.1.numeric())
        .map_or(Ordering::Equal, |(a, b)| a.compare(&b))
}

fn is_numeric(point: &&Point) -> bool {
    point.1.numeric().is_some()
}

impl BucketAccumulator {
    /// Adds values of one series, which must be in time order. Returns the bytes of any text that
    /// is kept, which [`Self::memory_size`] does not count.
    pub fn add(&mut self, cells: &Cells<'_>, requirements: &Requirements) -> usize {
        self.summary.add(cells, &requirements.plan);
        if requirements.keeps_points || requirements.shows_extreme_time {
            self.points.extend(cells.iter());
        } else {
            self.points.extend(
                cells
                    .iter()
                    .next()
                    .into_iter()
                    .chain(cells.iter().skip(1).next_back()),
            );
        }
        self.drop_unneeded_points(requirements);
        let keeps_text = requirements.keeps_points && cells.doubles().is_none();
        if keeps_text {
            cells.iter().map(|(_, value)| value.stored_size()).sum()
        } else {
            0
        }
    }

    pub fn add_intervals(&mut self, intervals: &BucketIntervals<'_>, requirements: &Requirements) {
        self.summary.add_intervals(intervals, &requirements.plan);
    }

    /// The numeric points. They are complete only if the requirements keep every point.
    pub fn numbers(&self) -> impl Iterator<Item = (Nanos, f64)> {
        self.points
            .iter()
            .filter_map(|(time, value)| Some((*time, math::as_float(value)?)))
    }

    pub fn merge(&mut self, mut other: Self, requirements: &Requirements) {
        self.summary.merge(other.summary);
        self.points.append(&mut other.points);
        self.drop_unneeded_points(requirements);
    }

    fn drop_unneeded_points(&mut self, requirements: &Requirements) {
        if !requirements.keeps_points && self.points.len() > 2 {
            let picks = if requirements.shows_extreme_time {
                [Function::Min, Function::Max]
            } else {
                [Function::First, Function::Last]
            };
            self.points = picks
                .into_iter()
                .filter_map(|function| self.pick(function).cloned())
                .collect();
        }
    }

    /// The point that `function` selects. Ties are broken as in InfluxDB: the greater value wins at
    /// equal times, and the earlier time wins for equal values.
    fn pick(&self, function: Function) -> Option<&Point> {
        let points = self.points.iter();
        match function {
            Function::First => points.min_by(|a, b| a.0.cmp(&b.0).then_with(|| by_value(b, a))),
            Function::Last => points.max_by(|a, b| a.0.cmp(&b.0).then_with(|| by_value(a, b))),
            Function::Min => points
                .filter(is_numeric)
                .min_by(|a, b| by_number(a, b).then(a.0.cmp(&b.0))),
            Function::Max => points
                .filter(is_numeric)
                .min_by(|a, b| by_number(b, a).then(a.0.cmp(&b.0))),
            _ => None,
        }
    }

    /// The approximate size in memory, without the text in the points.
    pub fn memory_size(&self) -> usize {
        self.summary.memory_size() + self.points.capacity() * size_of::<Point>() + 64
    }

    pub fn has_text(&self) -> bool {
        self.summary.non_numeric_count() > 0
    }

    /// The results of `function`. A result has the time `start`, unless the function reports the
    /// time of the point that it selects.
    pub fn results(
        &mut self,
        function: AggregateFunction,
        start: Nanos,
        requirements: &Requirements,
    ) -> Vec<Point> {
        if !self.summary.has_values() && !function.uses_intervals() {
            return Vec::new();
        }
        let as_result = |point: Option<&Point>| {
            let Some((time, value)) = point else {
                return Vec::new();
            };
            let time = if requirements.shows_time {
                *time
            } else {
                start
            };
            vec![(time, value.clone())]
        };
        let mut native = |function| self.summary.result(function).unwrap_or(Value::Null);
        let value = match function {
            AggregateFunction::Native(function @ (Function::First | Function::Last)) => {
                return as_result(self.pick(function));
            }
            AggregateFunction::Native(function) if requirements.shows_extreme_time => {
                return as_result(self.pick(function));
            }
            AggregateFunction::Native(function) => native(function),
            // An area spans buckets, so `integral::integrate` computes it from all of them.
            AggregateFunction::Integral(_) => return Vec::new(),
            AggregateFunction::Spread => {
                Operator::Subtract.apply(&native(Function::Max), &native(Function::Min))
            }
            AggregateFunction::Percentile(rank) => {
                let ranked = self.ranked(false);
                let index = (ranked.len() as f64 * rank / 100.0 + 0.5).floor() as usize;
                return as_result(
                    index
                        .checked_sub(1)
                        .and_then(|index| ranked.get(index).copied()),
                );
            }
            AggregateFunction::Top(count) | AggregateFunction::Bottom(count) => {
                let mut chosen = Vec::from_iter(
                    self.ranked(function == AggregateFunction::Top(count))
                        .into_iter()
                        .take(count)
                        .cloned(),
                );
                chosen.sort_by_key(|(time, _)| *time);
                return chosen;
            }
            AggregateFunction::Distinct => {
                return self
                    .distinct()
                    .into_iter()
                    .map(|((_, value), _)| (start, value.clone()))
                    .collect();
            }
            AggregateFunction::CountDistinct => (self.distinct().len() as u64).into(),
            AggregateFunction::Mode => {
                let commonest = self
                    .distinct()
                    .into_iter()
                    .min_by_key(|(_, count)| std::cmp::Reverse(*count));
                commonest.map_or(Value::Null, |((_, value), _)| value.clone())
            }
        };
        vec![(start, value)]
    }

    /// The numeric points sorted by value, with the earlier of two equal values first.
    fn ranked(&self, is_descending: bool) -> Vec<&Point> {
        let mut ranked = Vec::from_iter(self.points.iter().filter(is_numeric));
        ranked.sort_by(|a, b| {
            let order = if is_descending {
                by_number(b, a)
            } else {
                by_number(a, b)
            };
            order.then(a.0.cmp(&b.0))
        });
        ranked
    }

    /// The first point and the count of each distinct value, in time order.
    fn distinct(&self) -> Vec<(&Point, usize)> {
        let mut sorted = Vec::from_iter(&self.points);
        sorted.sort_by(|a, b| by_value(a, b).then(a.0.cmp(&b.0)));
        let mut distinct = Vec::from_iter(
            sorted
                .chunk_by(|a, b| by_value(a, b).is_eq())
                .map(|run| (run[0], run.len())),
        );
        distinct.sort_by_key(|((time, _), _)| *time);
        distinct
    }
}
