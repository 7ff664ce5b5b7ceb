//! Numbers that keep every digit, within the limits of DynamoDB.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Serialize, Serializer, ser::Error as _};
use serde_json::value::RawValue;

use crate::digits::Digits;

/// The most significant digits that DynamoDB stores.
const MAX_DIGITS: usize = 38;
/// This many significant digits identify any double.
const MAX_DOUBLE_DIGITS: usize = 17;
/// A double represents every integer up to this size exactly.
pub(crate) const MAX_EXACT_INTEGER: i128 = 1 << 53;

/// A numeric value, in a representation that keeps its digits.
#[derive(Debug, Clone, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
    /// A number that fits neither of the other variants, as the text of a JSON number.
    Decimal(Box<str>),
}

/// Why a text or a double is not a number that DynamoDB can store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("this is not a number")]
    Syntax,
    #[error("DynamoDB holds only numbers from 1e-130 to below 1e126 in size, and 0")]
    Range,
    #[error("DynamoDB holds at most 38 significant digits; round it, or send it as text")]
    Digits,
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Self, NumberError> {
        // Fast path for nearly all numbers: short text without an exponent is within every limit.
        let is_plain = |byte: u8| matches!(byte, b'0'..=b'9' | b'-' | b'.');
        if text.len() <= MAX_DOUBLE_DIGITS && text.bytes().all(is_plain) {
            return Self::parse_short(text).ok_or(NumberError::Syntax);
        }
        Self::parse_with_limits(text)
    }
}

impl Number {
    fn parse_short(text: &str) -> Option<Self> {
        if text.contains('.') {
            text.parse().ok().map(Self::from_f64)
        } else {
            text.parse::<i64>().ok().map(|int| Self::Int(int.into()))
        }
    }

    fn parse_with_limits(text: &str) -> Result<Self, NumberError> {
        let decimal = Digits::parse(text).ok_or(NumberError::Syntax)?;
        let digit_count = decimal.digits.len();
        if digit_count == 0 {
            return Ok(Self::Int(0));
        }
        if !(-129..=126).contains(&decimal.magnitude()) {
            return Err(NumberError::Range);
        }
        if digit_count > MAX_DIGITS {
            return Err(NumberError::Digits);
        }
        let is_integer = decimal.exponent >= 0;
        if is_integer && let Some(int) = decimal.scaled(0) {
            return Ok(Self::Int(int));
        }
        let double: f64 = text.parse().map_err(|_| NumberError::Syntax)?;
        // Just below DynamoDB's limit, the nearest double can be the limit itself.
        let rounds_out_of_range = double.abs() >= 1e126;
        let loses_fraction = !is_integer && double.fract() == 0.0;
        if digit_count > MAX_DOUBLE_DIGITS || rounds_out_of_range || loses_fraction {
            return Ok(Self::Decimal(decimal.to_plain_text().into()));
        }
        Ok(Self::Float(double))
    }

    /// Converts a computed result. A whole number up to 2^53 becomes an integer, as DynamoDB would
    /// return it.
    pub fn from_f64(value: f64) -> Self {
        if value.fract() == 0.0 && value.abs() <= MAX_EXACT_INTEGER as f64 {
            Self::Int(value as i128)
        } else {
            Self::Float(value)
        }
    }

    /// Converts a double from a client's input, and fails if DynamoDB cannot store it.
    pub fn try_from_f64(value: f64) -> Result<Self, NumberError> {
        match value.abs() {
            0.0 | 1e-100..1e15 => Ok(Self::from_f64(value)),
            _ if value.is_finite() => format!("{value:e}").parse(),
            _ => Err(NumberError::Range),
        }
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Int(int) => *int as f64,
            Self::Float(float) => *float,
            Self::Decimal(text) => text.parse().unwrap_or(f64::NAN),
        }
    }

    /// The number as a double, if [`Self::from_f64`] converts that double back without loss.
    pub fn as_double(&self) -> Option<f64> {
        Some(self.to_f64()).filter(|double| Self::from_f64(*double) == *self)
    }

    /// Orders by value. Two integers are compared exactly, even beyond 2^53.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            _ => self.to_f64().total_cmp(&other.to_f64()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => int.fmt(f),
            Self::Float(float) => float.fmt(f),
            Self::Decimal(text) => f.write_str(text),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Int(int) => serializer.serialize_i128(*int),
            Self::Float(float) => serializer.serialize_f64(*float),
            Self::Decimal(text) => RawValue::from_string(text.to_string())
                .map_err(S::Error::custom)?
                .serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parsing_and_printing_keep_every_digit() {
        for text in [
            "9007199254740993",
            "18446744073709551615",
            "-9223372036854775808",
            "0.1",
            "-0.000001",
            "74.93588199999998",
            "-8.0000000000000001",
            "7777777777777777.1",
            "3.14159265358979323846264338327950288",
            "0.000123456789012345678901",
            "99999999999999999999999999999999999999",
        ] {
            assert_eq!(text.parse::<Number>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn any_double_in_range_round_trips_as_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let double = f64::from_bits(random.u64(..));
            let parsed = format!("{double:e}").parse::<Number>();
            if (1e-130..1e126).contains(&double.abs()) {
                let stored = parsed.unwrap().to_string();
                assert_eq!(stored.parse::<Number>().unwrap().to_f64(), double);
            } else {
                assert!(parsed.is_err(), "{double:e}");
            }
        }
    }

    #[test]
    fn numbers_beyond_the_limits_of_dynamodb_are_refused() {
        let parse_error = |text: &str| text.parse::<Number>().err();
        assert_eq!(parse_error("1e126"), Some(NumberError::Range));
        assert_eq!(parse_error("-9e-131"), Some(NumberError::Range));
        assert_eq!(parse_error(&"1".repeat(39)), Some(NumberError::Digits));
        assert_eq!(parse_error("1-2"), Some(NumberError::Syntax));
        assert_eq!(parse_error("1e-130"), None);
        assert_eq!(parse_error("0e999"), None);
        assert!(matches!(
            "9.9999999999999999e125".parse(),
            Ok(Number::Decimal(_))
        ));
    }
}
