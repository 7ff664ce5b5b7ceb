//! The inputs that the readers of all things share.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use formats::lines::SeriesName;
use series::Range;
use telemetry::FieldFilter;

use super::{memory::MemoryBudget, plan::Plan, time_buckets::TimeBuckets};
use crate::{
    condition::Condition,
    syntax::{NameMatcher, any_matches},
};

const MAX_CACHED_NAMES: usize = 20_000;

/// A planned `SELECT` with its condition and time range resolved.
pub struct Query<'a> {
    pub plan: &'a Plan<'a>,
    pub condition: &'a Condition,
    pub buckets: Option<&'a TimeBuckets>,
    pub range: Range,
    /// Selects the stored fields that the columns or the condition need.
    pub fields: FieldFilter,
    pub memory: MemoryBudget,
}

impl<'a> Query<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        condition: &'a Condition,
        buckets: Option<&'a TimeBuckets>,
        range: Range,
    ) -> Self {
        Self {
            plan,
            condition,
            buckets,
            range,
            fields: field_filter(plan, condition),
            memory: MemoryBudget::default(),
        }
    }
}

fn field_filter(plan: &Plan<'_>, condition: &Condition) -> FieldFilter {
    let measurements = plan.select.measurements.clone();
    let mut fields = plan.fields.clone();
    let in_condition = condition.fields.iter().chain(&condition.assumed_tags);
    fields.extend(in_condition.cloned().map(NameMatcher::Exact));
    // The filter runs for every value of every row, so the answer for each name is cached.
    let cache = Mutex::new(HashMap::<String, bool>::new());
    FieldFilter::matching(move |stored_name| {
        let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(is_wanted) = cache.get(stored_name) {
            return *is_wanted;
        }
        let name = SeriesName::of(stored_name);
        let is_wanted =
            any_matches(&measurements, &name.measurement) && any_matches(&fields, &name.field);
        if cache.len() < MAX_CACHED_NAMES {
            cache.insert(stored_name.to_owned(), is_wanted);
        }
        is_wanted
    })
}
