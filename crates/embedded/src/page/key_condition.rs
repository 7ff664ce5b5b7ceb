//! Reads a Query's `KeyConditionExpression`, which `dynoxide` parses only in private.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use serde_json::Value;

/// A condition on keys that are strings.
pub struct KeyCondition {
    /// The attribute as the expression writes it, which may be a placeholder.
    pub partition_name: String,
    pub partition: String,
    /// Likewise. `None` if the condition takes the whole partition.
    pub sort_name: Option<String>,
    pub low: Bound<String>,
    pub high: Bound<String>,
}

impl KeyCondition {
    /// `None` unless the expression has the usual form: the partition key first, and then at most one range.
    pub fn of(request: &Value) -> Option<Self> {
        let tokens = tokens(request["KeyConditionExpression"].as_str()?);
        let value =
            |placeholder: &str| request["ExpressionAttributeValues"][placeholder]["S"].as_str().map(str::to_owned);
        let is = str::eq_ignore_ascii_case;
        let [partition_name, "=", partition, ref rest @ ..] = tokens[..] else { return None };
        let (sort_name, low, high) = match *rest {
            [] => (None, Unbounded, Unbounded),
            [and, ..] if !is(and, "AND") => return None,
            [_, name, "=", only] => (Some(name), Included(value(only)?), Included(value(only)?)),
            [_, name, ">=", low] => (Some(name), Included(value(low)?), Unbounded),
            [_, name, ">", low] => (Some(name), Excluded(value(low)?), Unbounded),
            [_, name, "<=", high] => (Some(name), Unbounded, Included(value(high)?)),
            [_, name, "<", high] => (Some(name), Unbounded, Excluded(value(high)?)),
            [_, "begins_with", name, prefix] => {
                let prefix = value(prefix)?;
                let end = end_of_prefix(&prefix)?;
                (Some(name), Included(prefix), Excluded(end))
            }
            [_, name, between, low, and, high] if is(between, "BETWEEN") && is(and, "AND") => {
                (Some(name), Included(value(low)?), Included(value(high)?))
            }
            _ => return None,
        };
        Some(Self {
            partition_name: partition_name.to_owned(),
            partition: value(partition)?,
            sort_name: sort_name.map(str::to_owned),
            low,
            high,
        })
    }
}

/// The words and the operators, without brackets and commas.
fn tokens(expression: &str) -> Vec<&str> {
    let is_operator = |byte: &u8| b"<>=".contains(byte);
    let words = expression.split([' ', '\t', '\n', '(', ')', ',']);
    let parts = words.flat_map(|word| word.as_bytes().chunk_by(|a, b| is_operator(a) == is_operator(b)));
    parts.filter_map(|part| str::from_utf8(part).ok()).collect()
}

/// The lowest string above all that start with `prefix`.
fn end_of_prefix(prefix: &str) -> Option<String> {
    let mut end = prefix.to_owned();
    let last = end.pop()?;
    end.push((last..=char::MAX).nth(1)?);
    Some(end)
}
