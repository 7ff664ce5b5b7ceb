//! The operators and functions of expressions. Each passes NaN on, which stands for no value.

use self::Operation::{Binary, Ternary, Unary};
use crate::rounding::{add, without_noise};

/// A function of one, two or three numbers.
#[derive(Debug, Clone, Copy)]
pub enum Operation {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    Ternary(fn(f64, f64, f64) -> f64),
}

/// How tightly an operator binds, from the loosest to the tightest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

pub(super) const NEGATE: Operation = Unary(|value| -value);
pub(super) const NOT: Operation = Unary(|value| compare(value, 0.0, |a, b| a == b));

/// The operator that stands between two values, if `symbol` is one.
pub(super) fn binary_operator(symbol: &str) -> Option<(Precedence, Operation)> {
    use Precedence::{And, Comparison, Or, Power, Product, Sum};
    let (precedence, function): (_, fn(f64, f64) -> f64) = match symbol {
        "or" => (Or, |a, b| compare(a, b, |a, b| a != 0.0 || b != 0.0)),
        "and" => (And, |a, b| compare(a, b, |a, b| a != 0.0 && b != 0.0)),
        "==" => (Comparison, |a, b| compare(a, b, |a, b| a == b)),
        "!=" => (Comparison, |a, b| compare(a, b, |a, b| a != b)),
        "<" => (Comparison, |a, b| compare(a, b, |a, b| a < b)),
        "<=" => (Comparison, |a, b| compare(a, b, |a, b| a <= b)),
        ">" => (Comparison, |a, b| compare(a, b, |a, b| a > b)),
        ">=" => (Comparison, |a, b| compare(a, b, |a, b| a >= b)),
        "+" => (Sum, |a, b| sum(a, b)),
        "-" => (Sum, |a, b| sum(a, -b)),
        "*" => (Product, |a, b| a * b),
        "/" => (Product, |a, b| a / b),
        "%" => (Product, remainder),
        "^" => (Power, power),
        _ => return None,
    };
    Some((precedence, Binary(function)))
}

/// The functions by name. A name appears once for each number of arguments that it takes.
pub(super) const FUNCTIONS: &[(&str, Operation)] = &[
    ("abs", Unary(f64::abs)),
    ("acos", Unary(f64::acos)),
    ("asin", Unary(f64::asin)),
    ("atan", Unary(f64::atan)),
    ("atan2", Binary(f64::atan2)),
    ("ceil", Unary(|value| clean(value).ceil())),
    (
        "clamp",
        Ternary(|value, low, high| min(max(value, low), high)),
    ),
    ("cos", Unary(f64::cos)),
    ("degrees", Unary(f64::to_degrees)),
    ("exp", Unary(f64::exp)),
    ("floor", Unary(|value| clean(value).floor())),
    ("hypot", Binary(f64::hypot)),
    ("if", Ternary(choose)),
    ("ln", Unary(f64::ln)),
    ("log10", Unary(f64::log10)),
    ("log2", Unary(f64::log2)),
    ("max", Binary(max)),
    ("max", Ternary(|a, b, c| max(max(a, b), c))),
    ("min", Binary(min)),
    ("min", Ternary(|a, b, c| min(min(a, b), c))),
    ("pow", Binary(power)),
    ("radians", Unary(f64::to_radians)),
    ("round", Unary(|value| clean(value).round())),
    ("round", Binary(round_to_decimals)),
    ("sin", Unary(f64::sin)),
    ("sqrt", Unary(f64::sqrt)),
    ("tan", Unary(f64::tan)),
];

impl Operation {
    /// The result for one set of arguments. It is NaN if their number is wrong.
    pub fn apply(self, arguments: &[f64]) -> f64 {
        match (self, arguments) {
            (Unary(function), &[a]) => function(a),
            (Binary(function), &[a, b]) => function(a, b),
            (Ternary(function), &[a, b, c]) => function(a, b, c),
            _ => f64::NAN,
        }
    }

    pub fn argument_count(self) -> usize {
        match self {
            Unary(_) => 1,
            Binary(_) => 2,
            Ternary(_) => 3,
        }
    }
}

/// Removes noise before a step that would make a large difference out of it, as `floor` does.
fn clean(value: f64) -> f64 {
    without_noise(value, value)
}

/// Rounds only where the terms nearly cancel. Rounding every sum would add up errors, so that
/// three thirds would no longer be one.
fn sum(a: f64, b: f64) -> f64 {
    let exact = a + b;
    if exact.abs() * 8.0 < a.abs() {
        add(a, b)
    } else {
        exact
    }
}

/// 1 if the test holds, and otherwise 0.
fn compare(a: f64, b: f64, test: impl Fn(f64, f64) -> bool) -> f64 {
    unless_missing(a, b, u8::from(test(clean(a), clean(b))).into())
}

fn unless_missing(a: f64, b: f64, result: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        result
    }
}

fn min(a: f64, b: f64) -> f64 {
    unless_missing(a, b, a.min(b))
}

fn max(a: f64, b: f64) -> f64 {
    unless_missing(a, b, a.max(b))
}

fn power(base: f64, exponent: f64) -> f64 {
    unless_missing(base, exponent, base.powf(exponent))
}

/// Has the sign of the divisor, as in a spreadsheet, so that `-10 % 360` is 350.
fn remainder(value: f64, divisor: f64) -> f64 {
    add(value, -divisor * clean(value / divisor).floor())
}

fn round_to_decimals(value: f64, decimals: f64) -> f64 {
    let factor = 10_f64.powf(decimals.round());
    clean(value * factor).round() / factor
}

fn choose(condition: f64, if_true: f64, if_false: f64) -> f64 {
    if condition.is_nan() {
        f64::NAN
    } else if condition != 0.0 {
        if_true
    } else {
        if_false
    }
}
