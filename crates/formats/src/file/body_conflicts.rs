//! Finds rows of a CSV request body that would overwrite each other.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use jiff::Timestamp;
use series::{Fields, Place};

use super::readings::Readings;
use crate::{BodyError, conflict::Conflict, row::Row};

/// Bounds the memory that comparing the repeated rows of a request's body takes.
const MAX_COMPARED_VALUES: usize = 300_000;

/// The thing, the key and the time of a row.
type Instant = (Option<usize>, Option<usize>, Timestamp);

/// Finds conflicts within a request's body, which is small enough to do so in memory.
#[derive(Default)]
pub(crate) struct BodyConflicts {
    instants: Vec<Instant>,
}

impl BodyConflicts {
    pub fn add(&mut self, row: &Row) {
        if !row.fields.is_empty() {
            self.instants.push((row.thing, row.key, row.at));
        }
    }

    /// The conflict to refuse the body for. Unless `is_strict`, a row that only corrects an earlier one is allowed.
    pub fn find(mut self, readings: &Readings, is_strict: bool) -> Result<Option<Conflict>, BodyError> {
        let rows = self.instants.len();
        self.instants.sort_unstable();
        let repeated: HashSet<Instant> =
            self.instants.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        drop(self.instants);
        if repeated.is_empty() {
            return Ok(None);
        }
        let mut seen = HashMap::<Instant, (Place, Fields)>::new();
        let mut values_held = 0;
        let mut conflicts = 0;
        let mut example = None;
        let mut is_certain = false;
        readings.read(&mut |row| {
            let Some(row) = row.ok().filter(|row| repeated.contains(&(row.thing, row.key, row.at))) else {
                return ControlFlow::Continue(());
            };
            let (earlier_place, merged) =
                seen.entry((row.thing, row.key, row.at)).or_insert_with(|| (row.place, Fields::new()));
            let later = row.to_entry().fields;
            if later.iter().any(|(name, value)| merged.get(name).is_some_and(|earlier| earlier != value)) {
                let conflict = Conflict {
                    at: row.at,
                    earlier_place: Some(*earlier_place),
                    earlier: merged.clone(),
                    later_place: row.place,
                    later: later.clone(),
                };
                conflicts += 1;
                is_certain = is_strict || conflict.naming_column().is_some();
                if is_certain || example.is_none() {
                    example = Some(conflict);
                }
            }
            let held_before = merged.len();
            merged.extend(later);
            values_held += merged.len() - held_before;
            if is_certain || values_held > MAX_COMPARED_VALUES {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if values_held > MAX_COMPARED_VALUES && example.is_none() {
            let detail =
                "too many rows repeat a time to compare them; give `duplicates` last, or use `thingstead import`";
            return Err(BodyError::TooLarge(detail.into()));
        }
        // Where a quarter of the rows overwrite another, they are not corrections.
        let are_many = conflicts > 1 && 4 * conflicts >= rows;
        Ok(example.filter(|_| is_certain || are_many || values_held > MAX_COMPARED_VALUES))
    }
}
