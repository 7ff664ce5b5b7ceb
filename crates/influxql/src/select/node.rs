//! Checks the expression of a `SELECT` column, and compiles it into a tree of nodes.

use series::{Number, Value, aggregate::Function, quote};

use crate::{
    math,
    syntax::{Cast, Expr, NameMatcher, Nanos, Operator, SECOND},
};

/// A function of one field's points in one bucket.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AggregateFunction {
    /// A function that is computed as in the metrics API.
    Native(Function),
    /// The area under the points, in this unit of time.
    Integral(Nanos),
    Spread,
    /// Uses the nearest rank, so the result is one of the points.
    Percentile(f64),
    Mode,
    Distinct,
    CountDistinct,
    Top(usize),
    Bottom(usize),
}

impl AggregateFunction {
    /// Whether a bucket can give several rows.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Distinct | Self::Top(_) | Self::Bottom(_))
    }

    /// Whether the function works on the intervals between points, which can span buckets.
    pub fn uses_intervals(self) -> bool {
        matches!(self, Self::Native(function) if function.uses_intervals())
    }

    pub fn is_count(self) -> bool {
        matches!(self, Self::Native(Function::Count) | Self::CountDistinct)
    }

    pub fn needs_numbers(self) -> bool {
        match self {
            Self::Native(function) => function.needs_numbers(),
            _ => !matches!(self, Self::Mode | Self::Distinct | Self::CountDistinct),
        }
    }
}

/// A function that turns a sequence of values in time order into another sequence.
#[derive(Debug, Clone, Copy)]
pub enum Transform {
    /// The difference from the previous value, or the rate per `unit` if a unit is given.
    Change {
        unit: Option<Nanos>,
        non_negative: bool,
    },
    Elapsed(Nanos),
    CumulativeSum,
    MovingAverage(usize),
}

/// A call of an aggregate function on one or more fields.
#[derive(Debug)]
pub struct Aggregate {
    pub fields: NameMatcher,
    pub function: AggregateFunction,
    /// How many buckets before the range must be read, so that the enclosing transforms have a
    /// value for the first bucket.
    pub lookback_buckets: usize,
}

/// A compiled expression.
#[derive(Debug)]
pub enum Node {
    Constant(Value),
    /// A field or tag without an aggregate function.
    Raw(NameMatcher, Cast),
    Aggregate(Aggregate),
    Transform(Transform, Box<Node>),
    /// A mathematical function of one argument, such as `abs()`.
    Apply(fn(f64) -> f64, Box<Node>),
    Math(Operator, Box<[Node; 2]>),
}

impl Node {
    /// This node and all of its descendants.
    pub fn flatten(&self) -> Vec<&Self> {
        let descendants = match self {
            Self::Transform(_, inner) | Self::Apply(_, inner) => inner.flatten(),
            Self::Math(_, sides) => sides.iter().flat_map(Self::flatten).collect(),
            _ => Vec::new(),
        };
        [self].into_iter().chain(descendants).collect()
    }

    /// The fields or tags that this node reads directly.
    pub fn names(&self) -> Option<&NameMatcher> {
        match self {
            Self::Raw(names, _) | Self::Aggregate(Aggregate { fields: names, .. }) => Some(names),
            _ => None,
        }
    }

    pub fn aggregate(&self) -> Option<&Aggregate> {
        if let Self::Aggregate(aggregate) = self {
            Some(aggregate)
        } else {
            None
        }
    }
}

/// Compiles the columns of one statement.
pub struct Compiler {
    /// The bucket length in `GROUP BY time()`.
    pub interval: Option<Nanos>,
    /// The threshold of `time_above` and `time_below`. A statement can have only one.
    pub threshold: Option<f64>,
}

impl Compiler {
    /// Compiles `expr`. `lookback` is the number of earlier buckets that the enclosing transforms
    /// need.
    pub fn node(&mut self, expr: &Expr, lookback: usize) -> Result<Node, String> {
        match expr {
            Expr::Constant(value) => Ok(Node::Constant(value.clone())),
            Expr::Names(names, cast) => Ok(Node::Raw(names.clone(), *cast)),
            Expr::Math(operator, sides) => self.math(*operator, &sides[..], lookback),
            Expr::Call(name, arguments) => {
                match (name.as_str(), math::function(name), arguments.as_slice()) {
                    (_, Some(function), [inner]) => {
                        Ok(Node::Apply(function, Box::new(self.node(inner, lookback)?)))
                    }
                    (_, Some(_), _) => Err(format!("{name}() takes one argument")),
                    ("pow", ..) => self.math(Operator::Power, arguments, lookback),
                    ("log", ..) => self.math(Operator::Logarithm, arguments, lookback),
                    (_, _, [argument, extra_arguments @ ..]) => {
                        self.call(name, argument, extra_arguments, lookback)
                    }
                    _ => Err(format!(
                        "the function {} is not supported without a field",
                        quote(name)
                    )),
                }
            }
            _ => Err("comparisons and durations are not supported as columns".into()),
        }
    }

    fn math(
        &mut self,
        operator: Operator,
        sides: &[Expr],
        lookback: usize,
    ) -> Result<Node, String> {
        let [left, right] = sides else {
            return Err("pow() and log() take two arguments".into());
        };
        Ok(Node::Math(
            operator,
            Box::new([self.node(left, lookback)?, self.node(right, lookback)?]),
        ))
    }

    /// Compiles a call of a transform or an aggregate function.
    fn call(
        &mut self,
        name: &str,
        argument: &Expr,
        extra_arguments: &[Expr],
        lookback: usize,
    ) -> Result<Node, String> {
        if let Some(transform) = self.transform(name, extra_arguments)? {
            let extra_lookback = match transform {
                Transform::Change { .. } | Transform::Elapsed(_) => 1,
                // InfluxDB looks back only one bucket, however many values are averaged.
                Transform::MovingAverage(count) => usize::from(count > 1),
                Transform::CumulativeSum => 0,
            };
            let inner = self.node(argument, lookback + extra_lookback)?;
            if self.interval.is_none()
                && inner
                    .flatten()
                    .into_iter()
                    .any(|node| node.aggregate().is_some())
            {
                return Err(format!("{name} aggregate requires a GROUP BY interval"));
            }
            return Ok(Node::Transform(transform, Box::new(inner)));
        }
        let (function, argument) = match (self.aggregate_function(name, extra_arguments)?, argument)
        {
            (AggregateFunction::Native(Function::Count), Expr::Call(inner, inner_arguments))
                if inner == "distinct" && inner_arguments.len() == 1 =>
            {
                (AggregateFunction::CountDistinct, &inner_arguments[0])
            }
            other => other,
        };
        match argument {
            Expr::Names(fields, Cast::Any | Cast::Field) => Ok(Node::Aggregate(Aggregate {
                fields: fields.clone(),
                function,
                lookback_buckets: lookback,
            })),
            _ => Err(format!("expected field argument in {name}()")),
        }
    }

    /// `None` if `name` is not a transform.
    fn transform(&self, name: &str, extra_arguments: &[Expr]) -> Result<Option<Transform>, String> {
        let non_negative = name.starts_with("non_negative_");
        Ok(Some(match name {
            "derivative" | "non_negative_derivative" => Transform::Change {
                unit: Some(unit_argument(
                    name,
                    extra_arguments,
                    self.interval.unwrap_or(SECOND),
                )?),
                non_negative,
            },
            "difference" | "non_negative_difference" => without_extra_arguments(
                name,
                extra_arguments,
                Transform::Change {
                    unit: None,
                    non_negative,
                },
            )?,
            "elapsed" => Transform::Elapsed(unit_argument(name, extra_arguments, 1)?),
            "cumulative_sum" => {
                without_extra_arguments(name, extra_arguments, Transform::CumulativeSum)?
            }
            "moving_average" => Transform::MovingAverage(count_argument(name, extra_arguments)?),
            _ => return Ok(None),
        }))
    }

    fn aggregate_function(
        &mut self,
        name: &str,
        extra_arguments: &[Expr],
    ) -> Result<AggregateFunction, String> {
        match (name, name.parse::<Function>()) {
            ("integral", _) => {
                unit_argument(name, extra_arguments, SECOND).map(AggregateFunction::Integral)
            }
            ("percentile", _) => {
                number_argument(name, extra_arguments).map(AggregateFunction::Percentile)
            }
            ("top", _) => count_argument(name, extra_arguments).map(AggregateFunction::Top),
            ("bottom", _) => count_argument(name, extra_arguments).map(AggregateFunction::Bottom),
            ("spread", _) => {
                without_extra_arguments(name, extra_arguments, AggregateFunction::Spread)
            }
            ("mode", _) => without_extra_arguments(name, extra_arguments, AggregateFunction::Mode),
            ("distinct", _) => {
                without_extra_arguments(name, extra_arguments, AggregateFunction::Distinct)
            }
            (_, Ok(function)) if function.needs_threshold() => {
                let threshold = number_argument(name, extra_arguments)?;
                if self
                    .threshold
                    .replace(threshold)
                    .is_some_and(|other| other != threshold)
                {
                    return Err("two thresholds in one statement are not supported".into());
                }
                Ok(AggregateFunction::Native(function))
            }
            (_, Ok(function)) => {
                without_extra_arguments(name, extra_arguments, AggregateFunction::Native(function))
            }
            _ => Err(format!("the function {} is not supported", quote(name))),
        }
    }
}

fn without_extra_arguments<T>(
    name: &str,
    extra_arguments: &[Expr],
    result: T,
) -> Result<T, String> {
    if extra_arguments.is_empty() {
        Ok(result)
    } else {
        Err(format!("{name}() takes one argument"))
    }
}

fn unit_argument(name: &str, extra_arguments: &[Expr], default: Nanos) -> Result<Nanos, String> {
    match extra_arguments {
        [] => Ok(default),
        [Expr::Duration(unit @ 1..)] => Ok(*unit),
        _ => Err(format!(
            "the second argument of {name}() is a duration above zero, such as 1s"
        )),
    }
}

fn number_argument(name: &str, extra_arguments: &[Expr]) -> Result<f64, String> {
    let number = if let [only] = extra_arguments {
        math::constant(only)
    } else {
        None
    };
    number
        .as_ref()
        .and_then(math::as_float)
        .ok_or_else(|| format!("{name}() takes a field and a number"))
}

fn count_argument(name: &str, extra_arguments: &[Expr]) -> Result<usize, String> {
    match extra_arguments {
        [Expr::Constant(Value::Number(Number::Int(count @ 1..=100_000)))] => Ok(*count as usize),
        _ => Err(format!(
            "{name}() takes a field and a count from 1 to 100000; tags in between are not supported"
        )),
    }
}
