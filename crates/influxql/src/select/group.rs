//! The data that a `SELECT` has read, grouped as `GROUP BY` asks.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
};

use series::{Value, quote};

use super::{
    accumulator::{BucketAccumulator, Requirements},
    memory::MemoryBudget,
    plan::Schema,
};
use crate::{catalog::Series, failure::Failure, syntax::Nanos};

/// The selected fields of one series at one time.
pub struct Row {
    pub time: Nanos,
    pub series: Arc<Series>,
    pub fields: Vec<(Arc<str>, Value)>,
}

/// The data of the series that `GROUP BY` puts together.
#[derive(Default)]
pub struct Group {
    /// The rows of a query of raw fields.
    pub rows: Vec<Row>,
    /// The state of an aggregate query, keyed by lookback and field, and then by bucket start.
    pub accumulators: BTreeMap<(usize, Arc<str>), BTreeMap<Nanos, BucketAccumulator>>,
    /// Each field's unit, as set on the things.
    units: BTreeMap<Arc<str>, String>,
}

/// The result of reading one or more things.
#[derive(Default)]
pub struct GroupedData {
    /// Keyed by the measurement, and by those tags of `GROUP BY` that have a value.
    pub groups: BTreeMap<Series, Group>,
    pub schema: Schema,
    pub warnings: BTreeSet<String>,
}

impl Group {
    /// Records a field's unit. Fails if another thing of the group has a different unit for the
    /// field.
    pub fn add_unit(&mut self, field: &Arc<str>, unit: &str) -> Result<(), Failure> {
        if unit.is_empty() {
            return Ok(());
        }
        let known = self
            .units
            .entry(field.clone())
            .or_insert_with(|| unit.to_owned());
        if known == unit {
            return Ok(());
        }
        Err(Failure::Refused(format!(
            "{} is in {} on one thing and in {} on another, so one figure cannot cover both; \
             add \"thing\" to GROUP BY, or select things of one unit with WHERE",
            quote(field),
            quote(known),
            quote(unit)
        )))
    }

    /// Merges the buckets of one lookback and field into the group.
    pub fn add_accumulators(
        &mut self,
        key: (usize, Arc<str>),
        accumulators: BTreeMap<Nanos, BucketAccumulator>,
        requirements: &Requirements,
        memory: &MemoryBudget,
    ) -> Result<(), Failure> {
        let existing = self.accumulators.entry(key).or_default();
        for (start, accumulator) in accumulators {
            match existing.entry(start) {
                Entry::Vacant(vacant) => drop(vacant.insert(accumulator)),
                Entry::Occupied(mut occupied) => {
                    let before = occupied.get().memory_size() + accumulator.memory_size();
                    occupied.get_mut().merge(accumulator, requirements);
                    memory.charge(occupied.get().memory_size() as isize - before as isize)?;
                }
            }
        }
        Ok(())
    }
}

impl GroupedData {
    /// Adds the data of another thing.
    pub fn merge(
        &mut self,
        mut other: Self,
        requirements: &Requirements,
        memory: &MemoryBudget,
    ) -> Result<(), Failure> {
        for (series, mut added) in other.groups {
            let group = self.groups.entry(series).or_default();
            group.rows.append(&mut added.rows);
            for (field, unit) in &added.units {
                group.add_unit(field, unit)?;
            }
            for (key, accumulators) in added.accumulators {
                group.add_accumulators(key, accumulators, requirements, memory)?;
            }
        }
        for (name, is_numeric) in other.schema.fields {
            *self.schema.fields.entry(name).or_default() |= is_numeric;
        }
        self.schema.tags.append(&mut other.schema.tags);
        self.warnings.append(&mut other.warnings);
        Ok(())
    }
}
