//! Evaluates the columns of a `SELECT` for one group.

use std::{collections::BTreeMap, ops::Range};

use series::{Number, Value};

use super::{
    group::Group,
    integral::integrate,
    node::{Aggregate, AggregateFunction, Node, Transform},
    plan::Schema,
    query::Query,
    time_buckets::TimeBuckets,
};
use crate::{
    failure::{Failure, too_large},
    math::{as_float, float},
    syntax::{Cast, Fill, Nanos, Operator},
};

/// Limits the values that are copied for one group, because `fill()` can repeat a long text in
/// every empty bucket.
const MAX_BYTES: usize = 32_000_000;

/// A row's time, and an index that orders the rows with that time.
pub type RowKey = (Nanos, usize);
pub type ColumnValues = BTreeMap<RowKey, Value>;

/// Computes columns from the data of one group.
pub struct ColumnEvaluator<'a> {
    pub query: &'a Query<'a>,
    pub schema: &'a Schema,
    pub group: Group,
    /// The time range that the buckets cover. Without `GROUP BY time()`, its start is the time of
    /// the single row.
    pub span: Range<Nanos>,
    pub copied_bytes: usize,
}

pub fn too_many_values() -> Failure {
    too_large("a series has too many values")
}

/// Collects `values` and adds their size to `copied_bytes`. Fails above [`MAX_BYTES`].
fn collect_limited(
    values: impl Iterator<Item = (RowKey, Value)>,
    copied_bytes: &mut usize,
) -> Result<ColumnValues, Failure> {
    let counted = values.map(|(key, value)| {
        *copied_bytes += value.stored_size();
        if *copied_bytes > MAX_BYTES {
            Err(too_many_values())
        } else {
            Ok((key, value))
        }
    });
    counted.collect()
}

/// The value of a node: the same for all rows, or one value for each row.
enum Evaluated {
    Constant(Value),
    Column(ColumnValues),
}

impl ColumnEvaluator<'_> {
    /// Computes one column. `expansion` is the field or tag that replaces the node's `*` or
    /// regular expression.
    pub fn evaluate(
        &mut self,
        node: &Node,
        expansion: Option<(&str, Cast)>,
    ) -> Result<ColumnValues, Failure> {
        match self.evaluate_node(node, expansion)? {
            Evaluated::Column(values) => Ok(values),
            Evaluated::Constant(_) => Ok(ColumnValues::new()),
        }
    }

    fn evaluate_node(
        &mut self,
        node: &Node,
        expansion: Option<(&str, Cast)>,
    ) -> Result<Evaluated, Failure> {
        let name = expansion
            .map(|(name, _)| name)
            .or_else(|| node.names()?.exact_name())
            .unwrap_or_default();
        Ok(match node {
            Node::Constant(value) => Evaluated::Constant(value.clone()),
            Node::Raw(_, cast) => {
                Evaluated::Column(self.raw(name, expansion.map_or(*cast, |(_, cast)| cast))?)
            }
            Node::Aggregate(aggregate) => Evaluated::Column(self.aggregate(aggregate, name)?),
            Node::Transform(transform, inner) => {
                Evaluated::Column(transform.apply(self.evaluate(inner, expansion)?))
            }
            Node::Apply(function, inner) => self
                .evaluate_node(inner, expansion)?
                .map(|value| as_float(value).map_or(Value::Null, |number| float(function(number)))),
            Node::Math(operator, sides) => {
                let left = self.evaluate_node(&sides[0], expansion)?;
                let right = self.evaluate_node(&sides[1], expansion)?;
                left.combine(*operator, right)
            }
        })
    }

    fn raw(&mut self, name: &str, cast: Cast) -> Result<ColumnValues, Failure> {
        let is_tag =
            cast == Cast::Tag || (cast == Cast::Any && !self.schema.fields.contains_key(name));
        let values = self.group.rows.iter().enumerate().map(|(index, row)| {
            let value = match is_tag {
                true => row.series.tags.get(name).cloned().map(Value::Text),
                false => row
                    .fields
                    .iter()
                    .find(|(field, _)| **field == *name)
                    .map(|(_, value)| value.clone()),
            };
            ((row.time, index), value.unwrap_or(Value::Null))
        });
        collect_limited(values, &mut self.copied_bytes)
    }

    fn aggregate_buckets(
        &mut self,
        lookback: usize,
        field: &str,
        function: AggregateFunction,
    ) -> ColumnValues {
        let mut results = ColumnValues::new();
        for (start, accumulator) in self
            .group
            .accumulators
            .get_mut(&(lookback, field.into()))
            .into_iter()
            .flatten()
        {
            let start = if self.query.buckets.is_some() {
                *start
            } else {
                self.span.start
            };
            let points = accumulator
                .results(function, start, &self.query.plan.requirements)
                .into_iter()
                .enumerate();
            results.extend(points.map(|(index, (time, value))| ((time, index), value)));
        }
        results
    }

    fn integral(&self, lookback: usize, field: &str, unit: Nanos) -> ColumnValues {
        let accumulators = self
            .group
            .accumulators
            .get(&(lookback, field.into()))
            .into_iter()
            .flat_map(BTreeMap::values);
        let mut points = Vec::from_iter(accumulators.flat_map(|accumulator| accumulator.numbers()));
        points.sort_by_key(|(time, _)| *time);
        let uses_bucket_start =
            self.query.buckets.is_some() || self.query.plan.requirements.has_only_integrals;
        let key = |start| {
            let time = if uses_bucket_start {
                start
            } else {
                self.span.start
            };
            (time, 0)
        };
        integrate(&points, unit, self.query.buckets)
            .into_iter()
            .map(|(start, area)| (key(start), float(area)))
            .collect()
    }

    /// Computes an aggregate of `field`, and fills its empty buckets.
    fn aggregate(&mut self, aggregate: &Aggregate, field: &str) -> Result<ColumnValues, Failure> {
        let function = aggregate.function;
        let lookback = aggregate.lookback_buckets;
        let plan = self.query.plan;
        let results = match function {
            AggregateFunction::Integral(unit) => self.integral(lookback, field, unit),
            _ => self.aggregate_buckets(lookback, field, function),
        };
        let fill = match (&plan.select.fill, function) {
            (Fill::Value(_), AggregateFunction::Integral(_))
                if !plan.requirements.has_only_integrals =>
            {
                &plan.select.fill
            }
            (_, AggregateFunction::Integral(_)) => &Fill::None,
            // These functions give amounts, and a filled-in amount would count twice in a total.
            (Fill::Previous | Fill::Linear, AggregateFunction::Native(native))
                if native.uses_intervals() && !native.can_be_repeated() =>
            {
                &Fill::Null
            }
            (Fill::Null, _) if function.is_count() && !results.is_empty() => {
                &Fill::Value(0_u64.into())
            }
            (other, _) => other,
        };
        match self
            .query
            .buckets
            .filter(|_| !function.is_list() && !matches!(fill, Fill::None))
        {
            Some(buckets) => {
                let is_bounded = self.query.range.from != series::time::FIRST;
                let lookback = if is_bounded {
                    buckets.length * lookback as Nanos
                } else {
                    0
                };
                collect_limited(
                    fill_buckets(
                        &results,
                        fill,
                        buckets,
                        self.span.start - lookback..self.span.end,
                    ),
                    &mut self.copied_bytes,
                )
            }
            None => collect_limited(results.into_iter(), &mut self.copied_bytes),
        }
    }
}

impl Evaluated {
    /// Applies `operator` row by row. A row that only one side has becomes null.
    fn combine(self, operator: Operator, right: Self) -> Self {
        match (self, right) {
            (left, Self::Constant(right)) => left.map(|left| operator.apply(left, &right)),
            (Self::Constant(left), right) => right.map(|right| operator.apply(&left, right)),
            (Self::Column(left), Self::Column(right)) => {
                let combined = left.keys().chain(right.keys()).map(|key| {
                    let left = left.get(key).unwrap_or(&Value::Null);
                    let right = right.get(key).unwrap_or(&Value::Null);
                    (*key, operator.apply(left, right))
                });
                Self::Column(combined.collect())
            }
        }
    }

    fn map(self, change: impl Fn(&Value) -> Value) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(change(&value)),
            Self::Column(values) => Self::Column(
                values
                    .into_iter()
                    .map(|(key, value)| (key, change(&value)))
                    .collect(),
            ),
        }
    }
}

/// A value for every bucket in `span`: the bucket's result, or else the value that `fill` gives.
fn fill_buckets(
    results: &ColumnValues,
    fill: &Fill,
    buckets: &TimeBuckets,
    span: Range<Nanos>,
) -> impl Iterator<Item = (RowKey, Value)> {
    let fill_value = move |key: RowKey| {
        let before = results.range(..key).next_back();
        let after = results.range(key..).next();
        match fill {
            Fill::Value(value) => Some(value.clone()),
            Fill::Previous => Some(before?.1.clone()),
            Fill::Linear => {
                let ((from, _), low) = before?;
                let ((to, _), high) = after?;
                let low = as_float(low)?;
                let high = as_float(high)?;
                Some(float(
                    low + (high - low) * ((key.0 - from) as f64 / (to - from) as f64),
                ))
            }
            Fill::Null | Fill::None => None,
        }
    };
    let keys = buckets.starts(span).map(|start| (start, 0));
    keys.map(move |key| {
        (
            key,
            results
                .get(&key)
                .cloned()
                .or_else(|| fill_value(key))
                .unwrap_or(Value::Null),
        )
    })
}

impl Transform {
    /// Skips nulls, and skips non-numeric values unless the transform is `elapsed()`.
    fn apply(self, values: ColumnValues) -> ColumnValues {
        let is_used = |value: &Value| {
            if matches!(self, Self::Elapsed(_)) {
                *value != Value::Null
            } else {
                value.numeric().is_some()
            }
        };
        let mut points = Vec::from_iter(values.into_iter().filter(|(_, value)| is_used(value)));
        match self {
            Self::Change { unit, non_negative } => {
                // Where several series of a group have a point at the same time, only the first
                // counts, as in InfluxDB.
                points.dedup_by_key(|((time, _), _)| *time);
                let mut changes = ColumnValues::new();
                for (previous, (key, value)) in points.iter().zip(points.iter().skip(1)) {
                    let ((previous_time, _), previous_value) = previous;
                    let mut change = Operator::Subtract.apply(value, previous_value);
                    if let Some(unit) = unit {
                        let elapsed = float((key.0 - previous_time) as f64 / unit as f64);
                        change = Operator::Divide.apply(&change, &elapsed);
                    }
                    if !non_negative || as_float(&change) >= Some(0.0) {
                        changes.insert(*key, change);
                    }
                }
                changes
            }
            Self::Elapsed(unit) => {
                let pairs = points.iter().zip(points.iter().skip(1));
                pairs
                    .map(|(((previous_time, _), _), (key, _))| {
                        (
                            *key,
                            Value::Number(Number::Int((key.0 - previous_time) / unit)),
                        )
                    })
                    .collect()
            }
            Self::CumulativeSum => {
                let mut sum = Value::from(0_u64);
                let sums = points.into_iter().map(|(key, value)| {
                    sum = Operator::Add.apply(&sum, &value);
                    (key, sum.clone())
                });
                sums.collect()
            }
            Self::MovingAverage(count) => {
                let numbers =
                    Vec::from_iter(points.iter().filter_map(|(_, value)| as_float(value)));
                let mut sum = 0.0;
                let means = points.iter().enumerate().filter_map(|(index, (key, _))| {
                    sum -= index.checked_sub(count).map_or(0.0, |left| numbers[left]);
                    sum += numbers[index];
                    (index + 1 >= count).then(|| (*key, float(sum / count as f64)))
                });
                means.collect()
            }
        }
    }
}
