//! One reading of a file, in a buffer that is reused for every row to avoid allocations.

use std::{collections::HashMap, ops::ControlFlow};

use jiff::Timestamp;
use series::{InputError, InputLocation, Value};

use crate::{Entry, entry::TimeHint};

/// Interns the names of things and fields: each distinct name gets a small integer id.
#[derive(Debug, Clone, Default)]
pub struct NameInterner {
    names: Vec<String>,
    ids: HashMap<String, usize>,
    /// The id that was returned last. Consecutive rows often repeat a name, and this saves the
    /// hashing.
    last_id: usize,
}

impl NameInterner {
    /// Returns the id of `name`, and assigns one if the name is new.
    pub fn id(&mut self, name: &str) -> usize {
        if self
            .names
            .get(self.last_id)
            .is_some_and(|last_name| last_name == name)
        {
            return self.last_id;
        }
        if let Some(id) = self.ids.get(name) {
            self.last_id = *id;
        } else {
            self.last_id = self.names.len();
            self.names.push(name.to_owned());
            self.ids.insert(name.to_owned(), self.last_id);
        }
        self.last_id
    }
}

impl std::ops::Index<usize> for NameInterner {
    type Output = str;

    fn index(&self, id: usize) -> &str {
        &self.names[id]
    }
}

/// One row of a file. Things and fields are ids in `names`, and an id stays the same throughout the
/// file.
#[derive(Debug)]
pub struct Row {
    pub place: InputLocation,
    pub thing: Option<usize>,
    /// In a file with one value per row, the field that this row holds. In line protocol, an id for
    /// the line's set of fields.
    pub key: Option<usize>,
    pub at: Timestamp,
    /// Empty if every value is missing.
    pub fields: Vec<(usize, Value)>,
    /// How many values are missing.
    pub missing: usize,
    pub names: NameInterner,
}

/// A callback that receives each row of a file, or the reason why the row is invalid.
pub type RowVisitor<'a> = &'a mut dyn FnMut(Result<&Row, InputError>) -> ControlFlow<()>;

impl Row {
    pub(crate) fn new(names: NameInterner) -> Self {
        let place = InputLocation::Line(0);
        let at = Timestamp::UNIX_EPOCH;
        Self {
            place,
            thing: None,
            key: None,
            at,
            fields: Vec::new(),
            missing: 0,
            names,
        }
    }

    /// The size of the row's fields, counted as [`thing_access::Reading::stored_size`] counts it.
    pub fn stored_size(&self) -> usize {
        self.fields
            .iter()
            .map(|(name, value)| self.names[*name].len() + value.stored_size())
            .sum()
    }

    pub fn to_entry(&self) -> Entry {
        Entry {
            place: self.place,
            thing: self.thing.map(|thing| self.names[thing].to_owned()),
            at: Some(self.at),
            time_hint: TimeHint::None,
            fields: self
                .fields
                .iter()
                .map(|(name, value)| (self.names[*name].to_owned(), value.clone()))
                .collect(),
        }
    }
}
