//! Parses a Query's `KeyConditionExpression`, because `dynoxide`'s parser is private.

use std::ops::{
    Bound::{self, Excluded, Included, Unbounded},
    RangeBounds,
};

use serde_json::Value;

pub struct KeyCondition {
    /// The name of the partition key as written in the expression, which may be a placeholder.
    pub partition_name: String,
    pub partition: String,
    /// `None` if the condition selects the whole partition.
    pub sort_range: Option<SortRange>,
}

/// The part of a key condition that restricts the sort key.
pub struct SortRange {
    /// The name of the sort key as written in the expression, which may be a placeholder.
    pub name: String,
    pub low: Bound<String>,
    pub high: Bound<String>,
}

impl KeyCondition {
    /// Returns `None` unless the expression has the usual form: the partition key first, and then
    /// at most one condition on the sort key.
    pub fn parse(request: &Value) -> Option<Self> {
        let tokens = tokenize(request["KeyConditionExpression"].as_str()?);
        let [partition_name, "=", partition, ref rest @ ..] = tokens[..] else {
            return None;
        };
        let sort_range = match rest {
            [] => None,
            [and, condition @ ..] if and.eq_ignore_ascii_case("AND") => {
                Some(SortRange::parse(condition, request)?)
            }
            _ => return None,
        };
        Some(Self {
            partition_name: partition_name.to_owned(),
            partition: string_value(request, partition)?,
            sort_range,
        })
    }

    /// The bounds on the sort key, each with its comparison operator.
    pub fn comparisons(&self) -> Vec<(&'static str, &str)> {
        let Some(range) = &self.sort_range else {
            return Vec::new();
        };
        let low = match &range.low {
            Included(key) => Some((">=", key.as_str())),
            Excluded(key) => Some((">", key.as_str())),
            Unbounded => None,
        };
        let high = match &range.high {
            Included(key) => Some(("<=", key.as_str())),
            Excluded(key) => Some(("<", key.as_str())),
            Unbounded => None,
        };
        low.into_iter().chain(high).collect()
    }
}

impl SortRange {
    fn parse(tokens: &[&str], request: &Value) -> Option<Self> {
        let value = |placeholder: &str| string_value(request, placeholder);
        let range = |name: &str, low, high| {
            Some(Self {
                name: name.to_owned(),
                low,
                high,
            })
        };
        match *tokens {
            [name, "=", key] => range(name, Included(value(key)?), Included(value(key)?)),
            [name, ">=", low] => range(name, Included(value(low)?), Unbounded),
            [name, ">", low] => range(name, Excluded(value(low)?), Unbounded),
            [name, "<=", high] => range(name, Unbounded, Included(value(high)?)),
            [name, "<", high] => range(name, Unbounded, Excluded(value(high)?)),
            ["begins_with", name, prefix] => {
                let prefix = value(prefix)?;
                let end = end_of_prefix(&prefix)?;
                range(name, Included(prefix), Excluded(end))
            }
            [name, between, low, and, high]
                if between.eq_ignore_ascii_case("BETWEEN") && and.eq_ignore_ascii_case("AND") =>
            {
                range(name, Included(value(low)?), Included(value(high)?))
            }
            _ => None,
        }
    }

    pub fn contains(&self, key: &String) -> bool {
        RangeBounds::<String>::contains(&(self.low.as_ref(), self.high.as_ref()), key)
    }
}

fn string_value(request: &Value, placeholder: &str) -> Option<String> {
    request["ExpressionAttributeValues"][placeholder]["S"]
        .as_str()
        .map(str::to_owned)
}

/// Splits an expression into words and operators, and drops parentheses and commas.
fn tokenize(expression: &str) -> Vec<&str> {
    let is_operator = |byte: &u8| b"<>=".contains(byte);
    let words = expression.split([' ', '\t', '\n', '(', ')', ',']);
    let parts = words.flat_map(|word| {
        word.as_bytes()
            .chunk_by(|a, b| is_operator(a) == is_operator(b))
    });
    parts.filter_map(|part| str::from_utf8(part).ok()).collect()
}

/// The smallest string that is greater than every string that starts with `prefix`.
fn end_of_prefix(prefix: &str) -> Option<String> {
    let mut end = prefix.to_owned();
    let last = end.pop()?;
    end.push((last..=char::MAX).nth(1)?);
    Some(end)
}
