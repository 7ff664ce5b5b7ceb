//! Finds rows of a CSV request body that would overwrite each other.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use jiff::Timestamp;
use series::{Fields, InputLocation};

use super::readings::ReadingsFile;
use crate::{BodyError, conflict::Conflict, row::Row};

/// Limits the memory that is used to compare rows with the same time.
const MAX_COMPARED_VALUES: usize = 300_000;

/// Two rows with the same identity write to the same reading. The thing and the key are ids in the
/// file's names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct RowIdentity {
    thing: Option<usize>,
    key: Option<usize>,
    at: Timestamp,
}

impl RowIdentity {
    fn of(row: &Row) -> Self {
        Self {
            thing: row.thing,
            key: row.key,
            at: row.at,
        }
    }
}

/// Finds conflicts within a request body, which is small enough to be checked in memory.
#[derive(Default)]
pub(crate) struct BodyConflicts {
    identities: Vec<RowIdentity>,
}

impl BodyConflicts {
    pub fn add(&mut self, row: &Row) {
        if !row.fields.is_empty() {
            self.identities.push(RowIdentity::of(row));
        }
    }

    /// Returns the conflict for which the body must be refused, if there is one. Unless `is_strict`
    /// is set, a row may correct an earlier row.
    pub fn find(
        self,
        readings: &ReadingsFile,
        is_strict: bool,
    ) -> Result<Option<Conflict>, BodyError> {
        let rows = self.identities.len();
        let repeated = self.into_repeated();
        if repeated.is_empty() {
            return Ok(None);
        }
        let mut comparison = Comparison::default();
        readings.read(&mut |row| {
            if let Ok(row) = row
                && repeated.contains(&RowIdentity::of(row))
            {
                comparison.add(row, is_strict);
            }
            if comparison.must_refuse || comparison.is_full() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if comparison.is_full() && comparison.example.is_none() {
            let detail = "too many rows repeat a time to compare them; give `duplicates` last, or \
                 use `thingstead import`";
            return Err(BodyError::TooLarge(detail.into()));
        }
        // If a quarter of the rows overwrite another row, they are not corrections.
        let are_many = comparison.conflicts > 1 && 4 * comparison.conflicts >= rows;
        let must_refuse = comparison.must_refuse || are_many || comparison.is_full();
        Ok(comparison.example.filter(|_| must_refuse))
    }

    fn into_repeated(mut self) -> HashSet<RowIdentity> {
        self.identities.sort_unstable();
        self.identities
            .windows(2)
            .filter(|pair| pair[0] == pair[1])
            .map(|pair| pair[0])
            .collect()
    }
}

/// Compares the values of rows that have the same identity.
#[derive(Default)]
struct Comparison {
    /// For each identity, the place of its first row and the merged fields of its rows so far.
    seen: HashMap<RowIdentity, (InputLocation, Fields)>,
    values_held: usize,
    conflicts: usize,
    /// The conflict to show to the user.
    example: Option<Conflict>,
    /// Whether `example` is enough on its own to refuse the body.
    must_refuse: bool,
}

impl Comparison {
    fn add(&mut self, row: &Row, is_strict: bool) {
        let (earlier_place, merged) = self
            .seen
            .entry(RowIdentity::of(row))
            .or_insert_with(|| (row.place, Fields::new()));
        let later = row.to_entry().fields;
        if later
            .iter()
            .any(|(name, value)| merged.get(name).is_some_and(|earlier| earlier != value))
        {
            let conflict = Conflict {
                at: row.at,
                earlier_place: Some(*earlier_place),
                earlier: merged.clone(),
                later_place: row.place,
                later: later.clone(),
            };
            self.conflicts += 1;
            self.must_refuse = is_strict || conflict.naming_column().is_some();
            if self.must_refuse || self.example.is_none() {
                self.example = Some(conflict);
            }
        }
        let held_before = merged.len();
        merged.extend(later);
        self.values_held += merged.len() - held_before;
    }

    fn is_full(&self) -> bool {
        self.values_held > MAX_COMPARED_VALUES
    }
}
