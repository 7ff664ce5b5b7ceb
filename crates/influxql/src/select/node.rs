//! A column of a `SELECT`, checked and ready to work out.

use series::{Number, Value, aggregate::Function, quote};

use crate::{
    math,
    syntax::{Cast, Expr, NameMatcher, Nanos, Operator, SECOND},
};

/// What is made of one field's points in one bucket.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AggregateFunction {
    /// As the metrics API works it out.
    Native(Function),
    /// Per this length of time.
    Integral(Nanos),
    Spread,
    /// By nearest rank, so that it is one of the points.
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

/// Of a series of values, in time order.
#[derive(Debug, Clone, Copy)]
pub enum Transform {
    /// The change from the value before, per `unit` if there is one.
    Change {
        unit: Option<Nanos>,
        non_negative: bool,
    },
    Elapsed(Nanos),
    CumulativeSum,
    MovingAverage(usize),
}

#[derive(Debug)]
pub struct Aggregate {
    pub fields: NameMatcher,
    pub function: AggregateFunction,
    /// The buckets before the range that the transforms around it need to start with a value.
    pub lookback_buckets: usize,
}

#[derive(Debug)]
pub enum Node {
    Constant(Value),
    Raw(NameMatcher, Cast),
    Aggregate(Aggregate),
    Transform(Transform, Box<Node>),
    Apply(fn(f64) -> f64, Box<Node>),
    Math(Operator, Box<[Node; 2]>),
}

impl Node {
    /// Itself and all below it.
    pub fn all(&self) -> Vec<&Self> {
        let below = match self {
            Self::Transform(_, inner) | Self::Apply(_, inner) => inner.all(),
            Self::Math(_, sides) => sides.iter().flat_map(Self::all).collect(),
            _ => Vec::new(),
        };
        [self].into_iter().chain(below).collect()
    }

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

pub struct Compiler {
    /// Of `GROUP BY time()`.
    pub interval: Option<Nanos>,
    /// Of `time_above` and `time_below`.
    pub threshold: Option<f64>,
}

impl Compiler {
    pub fn node(&mut self, expr: &Expr, lead: usize) -> Result<Node, String> {
        match expr {
            Expr::Constant(value) => Ok(Node::Constant(value.clone())),
            Expr::Names(names, cast) => Ok(Node::Raw(names.clone(), *cast)),
            Expr::Math(operator, sides) => self.math(*operator, &sides[..], lead),
            Expr::Call(name, arguments) => {
                match (name.as_str(), math::function(name), arguments.as_slice()) {
                    (_, Some(function), [inner]) => {
                        Ok(Node::Apply(function, Box::new(self.node(inner, lead)?)))
                    }
                    (_, Some(_), _) => Err(format!("{name}() takes one argument")),
                    ("pow", ..) => self.math(Operator::Power, arguments, lead),
                    ("log", ..) => self.math(Operator::Logarithm, arguments, lead),
                    (_, _, [subject, rest @ ..]) => self.call(name, subject, rest, lead),
                    _ => Err(format!(
                        "the function {} is not supported without a field",
                        quote(name)
                    )),
                }
            }
            _ => Err("comparisons and durations are not supported as columns".into()),
        }
    }

    fn math(&mut self, operator: Operator, sides: &[Expr], lead: usize) -> Result<Node, String> {
        let [left, right] = sides else {
            return Err("pow() and log() take two arguments".into());
        };
        Ok(Node::Math(
            operator,
            Box::new([self.node(left, lead)?, self.node(right, lead)?]),
        ))
    }

    fn call(
        &mut self,
        name: &str,
        subject: &Expr,
        rest: &[Expr],
        lead: usize,
    ) -> Result<Node, String> {
        if let Some(transform) = self.transform(name, rest)? {
            let needed = match transform {
                Transform::Change { .. } | Transform::Elapsed(_) => 1,
                // InfluxDB looks back one bucket here too, however many are averaged.
                Transform::MovingAverage(count) => usize::from(count > 1),
                Transform::CumulativeSum => 0,
            };
            let inner = self.node(subject, lead + needed)?;
            if self.interval.is_none()
                && inner
                    .all()
                    .into_iter()
                    .any(|node| node.aggregate().is_some())
            {
                return Err(format!("{name} aggregate requires a GROUP BY interval"));
            }
            return Ok(Node::Transform(transform, Box::new(inner)));
        }
        let (figure, subject) = match (self.figure(name, rest)?, subject) {
            (AggregateFunction::Native(Function::Count), Expr::Call(inner, of))
                if inner == "distinct" && of.len() == 1 =>
            {
                (AggregateFunction::CountDistinct, &of[0])
            }
            other => other,
        };
        match subject {
            Expr::Names(fields, Cast::Any | Cast::Field) => Ok(Node::Aggregate(Aggregate {
                fields: fields.clone(),
                function: figure,
                lookback_buckets: lead,
            })),
            _ => Err(format!("expected field argument in {name}()")),
        }
    }

    fn transform(&self, name: &str, rest: &[Expr]) -> Result<Option<Transform>, String> {
        let non_negative = name.starts_with("non_negative_");
        Ok(Some(match name {
            "derivative" | "non_negative_derivative" => Transform::Change {
                unit: Some(unit(name, rest, self.interval.unwrap_or(SECOND))?),
                non_negative,
            },
            "difference" | "non_negative_difference" => none(
                name,
                rest,
                Transform::Change {
                    unit: None,
                    non_negative,
                },
            )?,
            "elapsed" => Transform::Elapsed(unit(name, rest, 1)?),
            "cumulative_sum" => none(name, rest, Transform::CumulativeSum)?,
            "moving_average" => Transform::MovingAverage(count(name, rest)?),
            _ => return Ok(None),
        }))
    }

    fn figure(&mut self, name: &str, rest: &[Expr]) -> Result<AggregateFunction, String> {
        match (name, name.parse::<Function>()) {
            ("integral", _) => unit(name, rest, SECOND).map(AggregateFunction::Integral),
            ("percentile", _) => number(name, rest).map(AggregateFunction::Percentile),
            ("top", _) => count(name, rest).map(AggregateFunction::Top),
            ("bottom", _) => count(name, rest).map(AggregateFunction::Bottom),
            ("spread", _) => none(name, rest, AggregateFunction::Spread),
            ("mode", _) => none(name, rest, AggregateFunction::Mode),
            ("distinct", _) => none(name, rest, AggregateFunction::Distinct),
            (_, Ok(function)) if function.needs_threshold() => {
                let threshold = number(name, rest)?;
                if self
                    .threshold
                    .replace(threshold)
                    .is_some_and(|other| other != threshold)
                {
                    return Err("two thresholds in one statement are not supported".into());
                }
                Ok(AggregateFunction::Native(function))
            }
            (_, Ok(function)) => none(name, rest, AggregateFunction::Native(function)),
            _ => Err(format!("the function {} is not supported", quote(name))),
        }
    }
}

fn none<T>(name: &str, rest: &[Expr], result: T) -> Result<T, String> {
    if rest.is_empty() {
        Ok(result)
    } else {
        Err(format!("{name}() takes one argument"))
    }
}

fn unit(name: &str, rest: &[Expr], default: Nanos) -> Result<Nanos, String> {
    match rest {
        [] => Ok(default),
        [Expr::Duration(unit @ 1..)] => Ok(*unit),
        _ => Err(format!(
            "the second argument of {name}() is a duration above zero, such as 1s"
        )),
    }
}

fn number(name: &str, rest: &[Expr]) -> Result<f64, String> {
    let number = if let [only] = rest {
        math::constant(only)
    } else {
        None
    };
    number
        .as_ref()
        .and_then(math::as_float)
        .ok_or_else(|| format!("{name}() takes a field and a number"))
}

fn count(name: &str, rest: &[Expr]) -> Result<usize, String> {
    match rest {
        [Expr::Constant(Value::Number(Number::Int(count @ 1..=100_000)))] => Ok(*count as usize),
        _ => Err(format!(
            "{name}() takes a field and a count from 1 to 100000; tags in between are not supported"
        )),
    }
}
