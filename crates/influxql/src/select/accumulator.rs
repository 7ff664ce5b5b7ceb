//! What is kept of one field in one bucket: the query engine's summary, and what only InfluxQL asks for.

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

pub type Point = (Nanos, Value);

pub struct Requirements {
    pub plan: Plan,
    keeps_points: bool,
    /// Whether a function that picks a point shows that point's time.
    pub shows_time: bool,
    /// That of a minimum or a maximum, which takes a slower way through the values.
    times_extremes: bool,
    /// InfluxDB dates and fills `integral()` differently when no other function stands beside it.
    pub has_only_integrals: bool,
    /// Whether a figure is meaningless for values in different units.
    pub depends_on_unit: bool,
}

impl Requirements {
    pub fn new(figures: &[AggregateFunction], threshold: Option<f64>, shows_time: bool) -> Self {
        let mut functions = Vec::new();
        let mut keeps_points = false;
        for figure in figures {
            match figure {
                AggregateFunction::Native(function) => functions.push(*function),
                AggregateFunction::Spread => {}
                _ => keeps_points = true,
            }
        }
        let times_extremes = shows_time && matches!(functions[..], [Function::Min | Function::Max]);
        let has_only_integrals = figures
            .iter()
            .all(|figure| matches!(figure, AggregateFunction::Integral(_)));
        let depends_on_unit = keeps_points
            || figures.contains(&AggregateFunction::Spread)
            || functions.iter().any(|function| function.depends_on_unit());
        Self {
            plan: Plan::new(&functions, threshold),
            keeps_points,
            shows_time,
            times_extremes,
            has_only_integrals,
            depends_on_unit,
        }
    }
}

#[derive(Default)]
pub struct BucketAccumulator {
    summary: Summary,
    /// All of them if a figure needs that, and otherwise those that a function can pick.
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
    /// Takes one series' values in time order. Returns the bytes of text that it keeps beyond its [`Self::weight`].
    pub fn add(&mut self, cells: &Cells<'_>, needs: &Requirements) -> usize {
        self.summary.add(cells, &needs.plan);
        if needs.keeps_points || needs.times_extremes {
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
        self.thin(needs);
        let keeps_text = needs.keeps_points && cells.doubles().is_none();
        if keeps_text {
            cells.iter().map(|(_, value)| value.stored_size()).sum()
        } else {
            0
        }
    }

    pub fn add_share(&mut self, share: &BucketIntervals<'_>, needs: &Requirements) {
        self.summary.add_intervals(share, &needs.plan);
    }

    /// The points that are numbers, if a figure needs all points.
    pub fn numbers(&self) -> impl Iterator<Item = (Nanos, f64)> {
        self.points
            .iter()
            .filter_map(|(time, value)| Some((*time, math::as_float(value)?)))
    }

    pub fn merge(&mut self, mut other: Self, needs: &Requirements) {
        self.summary.merge(other.summary);
        self.points.append(&mut other.points);
        self.thin(needs);
    }

    fn thin(&mut self, needs: &Requirements) {
        if !needs.keeps_points && self.points.len() > 2 {
            let picks = if needs.times_extremes {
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

    /// Ties go as in InfluxDB: at one time the greater value, and of equal values the earlier.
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

    /// About the bytes that it takes, but for the text in its points.
    pub fn weight(&self) -> usize {
        self.summary.memory_size() + self.points.capacity() * size_of::<Point>() + 64
    }

    pub fn has_text(&self) -> bool {
        self.summary.non_numeric_count() > 0
    }

    /// Each with its own time, or else with `start`.
    pub fn results(
        &mut self,
        figure: AggregateFunction,
        start: Nanos,
        needs: &Requirements,
    ) -> Vec<Point> {
        if !self.summary.has_values() && !figure.uses_intervals() {
            return Vec::new();
        }
        let picked =
            |point: Option<&Point>| {
                Vec::from_iter(point.map(|(time, value)| {
                    (if needs.shows_time { *time } else { start }, value.clone())
                }))
            };
        let mut own = |function| self.summary.result(function).unwrap_or(Value::Null);
        let value = match figure {
            AggregateFunction::Native(function @ (Function::First | Function::Last)) => {
                return picked(self.pick(function));
            }
            AggregateFunction::Native(function) if needs.times_extremes => {
                return picked(self.pick(function));
            }
            AggregateFunction::Native(function) => own(function),
            // An area spans buckets, so `integral::integrate` works it out from all cells.
            AggregateFunction::Integral(_) => return Vec::new(),
            AggregateFunction::Spread => {
                Operator::Subtract.apply(&own(Function::Max), &own(Function::Min))
            }
            AggregateFunction::Percentile(rank) => {
                let ranked = self.ranked(false);
                let place = (ranked.len() as f64 * rank / 100.0 + 0.5).floor() as usize;
                return picked(
                    place
                        .checked_sub(1)
                        .and_then(|place| ranked.get(place).copied()),
                );
            }
            AggregateFunction::Top(count) | AggregateFunction::Bottom(count) => {
                let mut chosen = Vec::from_iter(
                    self.ranked(figure == AggregateFunction::Top(count))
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

    fn ranked(&self, is_descending: bool) -> Vec<&Point> {
        let mut ranked = Vec::from_iter(self.points.iter().filter(is_numeric));
        ranked.sort_by(|a, b| {
            if is_descending {
                by_number(b, a)
            } else {
                by_number(a, b)
            }
            .then(a.0.cmp(&b.0))
        });
        ranked
    }

    /// Each value's first point and its count, in time order.
    fn distinct(&self) -> Vec<(&Point, usize)> {
        let mut sorted = Vec::from_iter(&self.points);
        sorted.sort_by(|a, b| by_value(a, b).then(a.0.cmp(&b.0)));
        let mut firsts = Vec::from_iter(
            sorted
                .chunk_by(|a, b| by_value(a, b).is_eq())
                .map(|run| (run[0], run.len())),
        );
        firsts.sort_by_key(|((time, _), _)| *time);
        firsts
    }
}
