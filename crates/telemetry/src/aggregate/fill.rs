//! Turns a bucket's summaries into named values, and fills in for the fields that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use series::{Value, aggregate::Function};
use utoipa::ToSchema;

use super::pool::Summaries;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    #[default]
    None,
    Null,
    Previous,
}

/// One for each function.
type Results = Vec<Option<Value>>;

/// For one group's buckets, in order.
pub(super) struct Filler<'a> {
    fill: Fill,
    functions: &'a [Function],
    /// The fields to fill in for, each with the last bucket that had it and the results there.
    fields: BTreeMap<String, Option<(Timestamp, Results)>>,
}

impl<'a> Filler<'a> {
    pub fn new(fill: Fill, functions: &'a [Function], fields: impl Iterator<Item = String>) -> Self {
        Self { fill, functions, fields: fields.filter(|_| fill != Fill::None).map(|name| (name, None)).collect() }
    }

    /// Named `FIELD.FUNCTION`. A count is never filled in: it is 0.
    pub fn values(&mut self, start: Timestamp, summaries: Summaries) -> Vec<(String, Value)> {
        if self.fill == Fill::None {
            self.fields.clear();
        }
        for (name, mut summary) in summaries {
            let results = self.functions.iter().map(|function| summary.result(*function)).collect();
            self.fields.insert(name, Some((start, results)));
        }
        let mut values = Vec::new();
        for (name, last) in &self.fields {
            let is_own = last.as_ref().is_some_and(|(bucket, _)| *bucket == start);
            let shown = last.as_ref().filter(|_| is_own || self.fill == Fill::Previous);
            for (index, function) in self.functions.iter().enumerate() {
                let value = match function {
                    Function::Count if !is_own => Some(0_u64.into()),
                    _ => shown.and_then(|(_, results)| results[index].clone()),
                };
                let value = value.or((self.fill != Fill::None).then_some(Value::Null));
                values.extend(value.map(|value| (format!("{name}.{function}"), value)));
            }
        }
        values
    }

    /// The buckets from which the next page can work out the previous values again.
    pub fn sources(&self) -> BTreeSet<Timestamp> {
        self.fields.values().flatten().map(|(bucket, _)| *bucket).filter(|_| self.fill == Fill::Previous).collect()
    }
}
