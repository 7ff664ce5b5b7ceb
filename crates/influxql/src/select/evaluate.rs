//! Works out one column for one group.

use std::{collections::BTreeMap, ops::Range};

use series::{Number, Value};

use super::{
    gather::{Group, Query},
    integral::integrate,
    node::{Aggregate, AggregateFunction, Node, Transform},
    plan::Schema,
    time_buckets::TimeBuckets,
};
use crate::{
    Failure,
    math::{as_float, float},
    syntax::{Cast, Fill, Nanos, Operator},
    too_much,
};

/// Of the values that are copied for one group. A fill repeats a text in each empty bucket.
const MAX_BYTES: usize = 32_000_000;

/// A row's time, and its place among the rows of that time.
pub type RowKey = (Nanos, usize);
pub type ColumnValues = BTreeMap<RowKey, Value>;

pub struct ColumnEvaluator<'a> {
    pub query: &'a Query<'a>,
    pub schema: &'a Schema,
    pub group: Group,
    /// What the rows of buckets cover. Without buckets, the one row has its start.
    pub span: Range<Nanos>,
    /// Copied so far.
    pub bytes: usize,
}

pub fn too_many_values() -> Failure {
    too_much("a series has too many values")
}

fn copy(
    values: impl Iterator<Item = (RowKey, Value)>,
    bytes: &mut usize,
) -> Result<ColumnValues, Failure> {
    let counted = values.map(|(slot, value)| {
        *bytes += value.stored_size();
        if *bytes > MAX_BYTES {
            Err(too_many_values())
        } else {
            Ok((slot, value))
        }
    });
    counted.collect()
}

enum Worked {
    Constant(Value),
    Track(ColumnValues),
}

impl ColumnEvaluator<'_> {
    /// `subject` is what the node's `*` or regular expression stands for.
    pub fn evaluate(
        &mut self,
        node: &Node,
        subject: Option<(&str, Cast)>,
    ) -> Result<ColumnValues, Failure> {
        Ok(if let Worked::Track(track) = self.work(node, subject)? {
            track
        } else {
            ColumnValues::new()
        })
    }

    fn work(&mut self, node: &Node, subject: Option<(&str, Cast)>) -> Result<Worked, Failure> {
        let name = subject
            .map(|(name, _)| name)
            .or_else(|| node.names()?.one())
            .unwrap_or_default();
        Ok(match node {
            Node::Constant(value) => Worked::Constant(value.clone()),
            Node::Raw(_, cast) => {
                Worked::Track(self.raw(name, subject.map_or(*cast, |(_, cast)| cast))?)
            }
            Node::Aggregate(aggregate) => Worked::Track(self.aggregate(aggregate, name)?),
            Node::Transform(transform, inner) => {
                Worked::Track(transform.apply(self.evaluate(inner, subject)?))
            }
            Node::Apply(function, inner) => self
                .work(inner, subject)?
                .map(|value| as_float(value).map_or(Value::Null, |number| float(function(number)))),
            Node::Math(operator, sides) => match (
                self.work(&sides[0], subject)?,
                self.work(&sides[1], subject)?,
            ) {
                (left, Worked::Constant(right)) => left.map(|left| operator.apply(left, &right)),
                (Worked::Constant(left), right) => right.map(|right| operator.apply(&left, right)),
                (Worked::Track(left), Worked::Track(right)) => {
                    let of = |track: &ColumnValues, slot| {
                        track.get(slot).cloned().unwrap_or(Value::Null)
                    };
                    let slots = left.keys().chain(right.keys());
                    Worked::Track(
                        slots
                            .map(|slot| {
                                (*slot, operator.apply(&of(&left, slot), &of(&right, slot)))
                            })
                            .collect(),
                    )
                }
            },
        })
    }

    fn raw(&mut self, name: &str, cast: Cast) -> Result<ColumnValues, Failure> {
        let is_tag =
            cast == Cast::Tag || (cast == Cast::Any && !self.schema.fields.contains_key(name));
        let values = self.group.rows.iter().enumerate().map(|(place, row)| {
            let value = match is_tag {
                true => row.series.tags.get(name).cloned().map(Value::Text),
                false => row
                    .fields
                    .iter()
                    .find(|(field, _)| **field == *name)
                    .map(|(_, value)| value.clone()),
            };
            ((row.time, place), value.unwrap_or(Value::Null))
        });
        copy(values, &mut self.bytes)
    }

    fn by_cell(&mut self, lead: usize, field: &str, figure: AggregateFunction) -> ColumnValues {
        let mut found = ColumnValues::new();
        for (start, cell) in self
            .group
            .cells
            .get_mut(&(lead, field.into()))
            .into_iter()
            .flatten()
        {
            let start = if self.query.grid.is_some() {
                *start
            } else {
                self.span.start
            };
            let results = cell
                .results(figure, start, &self.query.plan.requirements)
                .into_iter()
                .enumerate();
            found.extend(results.map(|(place, (time, value))| ((time, place), value)));
        }
        found
    }

    fn integral(&self, lead: usize, field: &str, unit: Nanos) -> ColumnValues {
        let cells = self
            .group
            .cells
            .get(&(lead, field.into()))
            .into_iter()
            .flat_map(BTreeMap::values);
        let mut points = Vec::from_iter(cells.flat_map(|cell| cell.numbers()));
        points.sort_by_key(|(time, _)| *time);
        let keeps_own_time =
            self.query.grid.is_some() || self.query.plan.requirements.has_only_integrals;
        let slot = |start| {
            (
                if keeps_own_time {
                    start
                } else {
                    self.span.start
                },
                0,
            )
        };
        integrate(&points, unit, self.query.grid)
            .into_iter()
            .map(|(start, area)| (slot(start), float(area)))
            .collect()
    }

    fn aggregate(
        &mut self,
        Aggregate {
            function: figure,
            lookback_buckets: lead,
            ..
        }: &Aggregate,
        field: &str,
    ) -> Result<ColumnValues, Failure> {
        let plan = self.query.plan;
        let found = match figure {
            AggregateFunction::Integral(unit) => self.integral(*lead, field, *unit),
            _ => self.by_cell(*lead, field, *figure),
        };
        let fill = match (&plan.select.fill, figure) {
            (Fill::With(_), AggregateFunction::Integral(_))
                if !plan.requirements.has_only_integrals =>
            {
                &plan.select.fill
            }
            (_, AggregateFunction::Integral(_)) => &Fill::None,
            // A repeated amount would count twice in a total.
            (Fill::Previous | Fill::Linear, _) if figure.uses_intervals() => &Fill::Null,
            (Fill::Null, _) if figure.is_count() && !found.is_empty() => &Fill::With(0_u64.into()),
            (other, _) => other,
        };
        match self
            .query
            .grid
            .filter(|_| !figure.is_list() && !matches!(fill, Fill::None))
        {
            Some(grid) => {
                let is_bounded = self.query.range.from != series::time::FIRST;
                let lead = if is_bounded {
                    grid.length * *lead as Nanos
                } else {
                    0
                };
                copy(
                    filled(&found, fill, grid, self.span.start - lead..self.span.end),
                    &mut self.bytes,
                )
            }
            None => copy(found.into_iter(), &mut self.bytes),
        }
    }
}

impl Worked {
    fn map(self, change: impl Fn(&Value) -> Value) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(change(&value)),
            Self::Track(track) => Self::Track(
                track
                    .into_iter()
                    .map(|(slot, value)| (slot, change(&value)))
                    .collect(),
            ),
        }
    }
}

fn filled(
    found: &ColumnValues,
    fill: &Fill,
    grid: &TimeBuckets,
    span: Range<Nanos>,
) -> impl Iterator<Item = (RowKey, Value)> {
    let stand_in = move |slot: RowKey| {
        let before = found.range(..slot).next_back();
        let after = found.range(slot..).next();
        match fill {
            Fill::With(value) => Some(value.clone()),
            Fill::Previous => Some(before?.1.clone()),
            Fill::Linear => {
                let ((from, _), low) = before?;
                let ((to, _), high) = after?;
                let low = as_float(low)?;
                let high = as_float(high)?;
                Some(float(
                    low + (high - low) * ((slot.0 - from) as f64 / (to - from) as f64),
                ))
            }
            Fill::Null | Fill::None => None,
        }
    };
    let slots = grid.starts(span).map(|start| (start, 0));
    slots.map(move |slot| {
        (
            slot,
            found
                .get(&slot)
                .cloned()
                .or_else(|| stand_in(slot))
                .unwrap_or(Value::Null),
        )
    })
}

impl Transform {
    /// Nulls are passed over, and so is text where numbers are needed.
    fn apply(self, track: ColumnValues) -> ColumnValues {
        let is_used = |value: &Value| {
            if matches!(self, Self::Elapsed(_)) {
                *value != Value::Null
            } else {
                value.numeric().is_some()
            }
        };
        let mut points = Vec::from_iter(track.into_iter().filter(|(_, value)| is_used(value)));
        match self {
            Self::Change { unit, non_negative } => {
                // Of pooled series, as in InfluxDB, one point for each time counts.
                points.dedup_by_key(|((time, _), _)| *time);
                let changes = points.iter().zip(points.iter().skip(1)).map(
                    |(((then, _), before), (slot, value))| {
                        let change = Operator::Subtract.apply(value, before);
                        let units = unit.map(|unit| float((slot.0 - then) as f64 / unit as f64));
                        (
                            *slot,
                            units.map_or_else(
                                || change.clone(),
                                |units| Operator::Divide.apply(&change, &units),
                            ),
                        )
                    },
                );
                changes
                    .filter(|(_, change)| !non_negative || as_float(change) >= Some(0.0))
                    .collect()
            }
            Self::Elapsed(unit) => {
                let pairs = points.iter().zip(points.iter().skip(1));
                pairs
                    .map(|(((then, _), _), (slot, _))| {
                        (*slot, Value::Number(Number::Int((slot.0 - then) / unit)))
                    })
                    .collect()
            }
            Self::CumulativeSum => {
                let mut sum = Value::from(0_u64);
                let sums = points.into_iter().map(|(slot, value)| {
                    sum = Operator::Add.apply(&sum, &value);
                    (slot, sum.clone())
                });
                sums.collect()
            }
            Self::MovingAverage(count) => {
                let numbers =
                    Vec::from_iter(points.iter().filter_map(|(_, value)| as_float(value)));
                let mut sum = 0.0;
                let means = points.iter().enumerate().filter_map(|(place, (slot, _))| {
                    sum -= place.checked_sub(count).map_or(0.0, |left| numbers[left]);
                    sum += numbers[place];
                    (place + 1 >= count).then(|| (*slot, float(sum / count as f64)))
                });
                means.collect()
            }
        }
    }
}
