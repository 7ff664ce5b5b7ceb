//! Turns a bucket's summaries into named values, and fills in the values that the bucket lacks.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use series::{Value, aggregate::Function};
use utoipa::ToSchema;

use super::bucket_set::Summaries;

/// What to show where a bucket has no value: `none` leaves the value out, `null` shows null, and
/// `previous` repeats the last result. Counts and amounts, such as `sum` and `increase`, are never
/// repeated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    #[default]
    None,
    Null,
    Previous,
}

/// One field's result for each function of the query.
type Results = Vec<Option<Value>>;

/// Produces the values of one group's buckets, which it must be given in time order.
pub(super) struct Filler<'a> {
    fill: Fill,
    functions: &'a [Function],
    /// The fields that every bucket shows.
    columns: BTreeSet<String>,
    /// For `fill=previous`: each field's results in the last bucket that held a value of it.
    previous: BTreeMap<String, Results>,
}

impl<'a> Filler<'a> {
    pub fn new(fill: Fill, functions: &'a [Function]) -> Self {
        Self {
            fill,
            functions,
            columns: BTreeSet::new(),
            previous: BTreeMap::new(),
        }
    }

    /// Makes every bucket show these fields, if the query has a fill.
    pub fn add_columns<'n>(&mut self, fields: impl Iterator<Item = &'n String>) {
        if self.fill != Fill::None {
            self.columns.extend(fields.cloned());
        }
    }

    /// Sets the value that a field had before the range, for `last` to repeat.
    pub fn start_from(&mut self, field: String, value: &Value) {
        let results = self
            .functions
            .iter()
            .map(|function| (*function == Function::Last).then(|| value.clone()));
        self.previous.insert(field, results.collect());
    }

    fn remember(&mut self, field: &str, results: &Results, has_values: bool) {
        let previous = self.previous.entry(field.to_owned()).or_default();
        previous.resize(results.len(), None);
        for (index, result) in results.iter().enumerate() {
            // `time_mean` can have a result in a bucket without a value, and the other way round.
            let is_newer = match self.functions[index] {
                Function::TimeMean => result.is_some(),
                _ => has_values,
            };
            if is_newer {
                previous[index].clone_from(result);
            }
        }
    }

    /// The values of the next bucket, named `FIELD.FUNCTION`.
    pub fn values(&mut self, mut summaries: Summaries) -> Vec<(String, Value)> {
        for name in &self.columns {
            summaries.entry(name.clone()).or_default();
        }
        let mut values = Vec::new();
        for (name, mut summary) in summaries {
            let results: Results = self
                .functions
                .iter()
                .map(|function| summary.result(*function))
                .collect();
            if self.fill == Fill::Previous {
                self.remember(&name, &results, summary.has_values());
            }
            let previous = self.previous.get(&name);
            for (index, (function, own)) in self.functions.iter().zip(results).enumerate() {
                let repeated = || previous.filter(|_| function.can_be_repeated())?[index].clone();
                let value = own
                    .or_else(repeated)
                    .or((self.fill != Fill::None).then_some(Value::Null));
                values.extend(value.map(|value| (format!("{name}.{function}"), value)));
            }
        }
        values
    }
}
