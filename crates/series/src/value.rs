//! The value of one field.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Number;

/// The value of a field: a number, boolean, text or list. `Null` and `Map` occur only inside lists.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(Number),
    Bool(bool),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    Null,
}

impl Value {
    /// The value as a number for arithmetic. Booleans are 0 and 1, and text is parsed if it is a
    /// plain decimal number.
    pub fn numeric(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::Bool(flag) => Some(Number::Int((*flag).into())),
            Self::Text(text) => parse_plain_decimal(text.trim_ascii()),
            _ => None,
        }
    }

    /// The value as a double, if it is a number that converts without loss.
    pub fn as_double(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            number.as_double()
        } else {
            None
        }
    }

    /// An upper bound on the bytes that DynamoDB counts for this value.
    pub fn stored_size(&self) -> usize {
        match self {
            Self::Number(Number::Int(int)) => {
                int.unsigned_abs().checked_ilog10().unwrap_or(0) as usize / 2 + 3
            }
            Self::Number(Number::Float(_)) => 12,
            Self::Number(Number::Decimal(_)) => 22,
            Self::Bool(_) | Self::Null => 1,
            Self::Text(text) => text.len(),
            Self::List(list) => {
                3 + list
                    .iter()
                    .map(|value| 1 + value.stored_size())
                    .sum::<usize>()
            }
            Self::Map(map) => {
                3 + map
                    .iter()
                    .map(|(key, value)| 1 + key.len() + value.stored_size())
                    .sum::<usize>()
            }
        }
    }
}

/// Parses text such as `30.0` or `-4`. Text with leading zeros, a plus sign or an exponent is not
/// parsed, because it is usually an identifier, such as `007` or `4e21`.
fn parse_plain_decimal(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain =
        is_digits(whole) && is_digits(fraction) && (whole == "0" || !whole.starts_with('0'));
    if is_plain { text.parse().ok() } else { None }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Number(Number::from_f64(value))
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Number(Number::Int(value.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_decimal_text_counts_as_a_number() {
        let numeric = |text: &str| {
            Value::Text(text.into())
                .numeric()
                .map(|number| number.to_f64())
        };
        for (text, number) in [
            ("30.0", 30.0),
            ("-0.5", -0.5),
            ("0", 0.0),
            ("  21.50", 21.5),
        ] {
            assert_eq!(numeric(text), Some(number), "{text}");
        }
        for text in [
            "007",
            "4e21",
            "+49301234",
            "1,5",
            "1.2.3",
            "5.",
            "-",
            "",
            "NaN",
            "21 C",
        ] {
            assert_eq!(numeric(text), None, "{text}");
        }
    }
}
