//! Arithmetic and comparison of values. An undefined result is null.

use std::cmp::Ordering;

use series::{Number, Value};

use crate::syntax::{Comparison, Expr, Operator};

/// Converts a float to a value. NaN and infinity become null.
pub fn float(value: f64) -> Value {
    if value.is_finite() {
        value.into()
    } else {
        Value::Null
    }
}

pub fn as_float(value: &Value) -> Option<f64> {
    value.numeric().map(|number| number.to_f64())
}

/// Evaluates an expression that consists only of literals. `None` for any other expression.
pub fn constant(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::Constant(value) => Some(value.clone()),
        Expr::Math(operator, sides) => {
            Some(operator.apply(&constant(&sides[0])?, &constant(&sides[1])?))
        }
        _ => None,
    }
}

/// Looks up a mathematical function of one argument by name.
pub fn function(name: &str) -> Option<fn(f64) -> f64> {
    Some(match name {
        "abs" => f64::abs,
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        "round" => f64::round,
        "sqrt" => f64::sqrt,
        "exp" => f64::exp,
        "ln" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        _ => return None,
    })
}

impl Operator {
    /// Applies the operator. The result is exact for integers, except in a division, power or
    /// logarithm, or on overflow.
    pub fn apply(self, left: &Value, right: &Value) -> Value {
        let Some((a, b)) = left.numeric().zip(right.numeric()) else {
            return Value::Null;
        };
        if let Number::Int(a) = &a
            && let Number::Int(b) = &b
            && let Some(exact) = self.apply_to_integers(*a, *b)
        {
            return Value::Number(Number::Int(exact));
        }
        let a = a.to_f64();
        let b = b.to_f64();
        float(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            // InfluxDB returns 0 for a division by zero, and dashboards rely on that.
            Self::Divide if b == 0.0 => 0.0,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Power => a.powf(b),
            Self::Logarithm => a.ln() / b.ln(),
            Self::BitAnd | Self::BitOr | Self::BitXor => f64::NAN,
        })
    }

    fn apply_to_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Remainder => a.checked_rem(b),
            Self::BitAnd => Some(a & b),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::Divide | Self::Power | Self::Logarithm => None,
        }
    }
}

/// Compares two values of the same type, or numeric text such as `30.0` with a number on the right.
/// `None` for any other pair.
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => Some(a.compare(b)),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Text(_), Value::Number(number)) => Some(left.numeric()?.compare(number)),
        _ => None,
    }
}

/// Orders values of any type: numbers first, and then all other values.
pub fn total_order(left: &Value, right: &Value) -> Ordering {
    let json = |value| serde_json::to_string(value).unwrap_or_default();
    match (left, right) {
        (Value::Number(a), Value::Number(b)) => a.compare(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Number(_), _) => Ordering::Less,
        (_, Value::Number(_)) => Ordering::Greater,
        _ => json(left).cmp(&json(right)),
    }
}

impl Comparison {
    /// Values that cannot be compared make every comparison false, even `!=`.
    pub fn evaluate(self, left: &Value, right: &Value) -> bool {
        order(left, right).is_some_and(|order| match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            Self::Matches | Self::Mismatches => false,
        })
    }

    /// The comparison that gives the same result when its operands are swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }
}
