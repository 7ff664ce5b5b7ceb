//! Assigns each column its role: it names the thing, names the field, holds values, or is left out.

use std::collections::HashSet;

use jiff::SignedDuration;
use series::{is_field_name, quote};

use super::{day_rows, layout::Layout, records::Record};
use crate::{
    BodyError,
    conflict::names_a_source,
    limits,
    options::{FileOptions, unknown_column},
};

/// The role of each column of a table. Columns are identified by their index.
pub struct Columns {
    /// The name of every column. The names are distinct and not empty.
    pub names: Vec<String>,
    pub thing: Option<usize>,
    /// In a table with one value per row, the column that names the field.
    pub key: Option<usize>,
    /// The columns that hold values. An index into this list is called a slot.
    pub values: Vec<usize>,
    /// In a table with one row for each day: the columns that are named after a time of day, each
    /// with its time after midnight.
    pub times_of_day: Vec<(usize, SignedDuration)>,
    /// In a table with one value per row: the columns that are left out although their name
    /// suggests that they identify the thing.
    pub ignored_source_columns: Vec<usize>,
    pub notes: Vec<String>,
}

/// The reason why `name` is not a valid field name. `None` if the name is valid.
pub fn field_name_error(name: &str) -> Option<String> {
    if is_field_name(name) && name.len() <= limits::max_name_bytes(name) {
        return None;
    }
    Some(format!(
        "{} cannot name a field, which has 1 to {} bytes, does not start with `$`, \
         and is not `timestamp`, `thing` or `domain.thing`",
        quote(name),
        limits::MAX_FIELD_NAME_BYTES
    ))
}

impl Columns {
    /// Whether `record` may have a cell for this value column or for a later one in `values`. With
    /// a key column, `values` is in the user's order, so a later entry can be further left.
    pub fn record_may_have(&self, column: usize, record: &Record) -> bool {
        column < record.len() || self.key.is_some()
    }

    pub fn assign(layout: &Layout, options: &FileOptions) -> Result<Self, BodyError> {
        let mut notes = Vec::new();
        let names = unique_names(layout, &mut notes);
        let ignored = find_all(&names, "ignore", &options.ignore)?;
        let thing = match &options.entry.thing_field {
            Some(name) => Some(find(&names, "thing_field", name)?),
            None => {
                let usual_names = options.entry.usual_thing_keys().iter();
                usual_names
                    .filter_map(|name| position(&names, name))
                    .find(|column| !ignored.contains(column))
            }
        };
        let key = options
            .key_field
            .as_ref()
            .map(|name| find(&names, "key_field", name))
            .transpose()?;
        let is_unassigned = |column: &usize| {
            ![thing, key].contains(&Some(*column))
                && !ignored.contains(column)
                && layout.time.all().all(|time_column| time_column != *column)
        };
        let values = (0..names.len()).filter(is_unassigned).collect();
        let times_of_day = day_rows::find(layout, options);
        if times_of_day.is_empty() && key.is_some() == options.value_field.is_empty() {
            return Err(BodyError::unclear(
                "give both `key_field` and `value_field`, or neither",
            ));
        }
        let mut columns = Self {
            names,
            thing,
            key,
            values,
            times_of_day,
            ignored_source_columns: Vec::new(),
            notes,
        };
        if key.is_some() {
            columns.keep_only_chosen_values(options)?;
        } else {
            columns.check_field_names(options)?;
        }
        if columns.values.is_empty() {
            return Err(BodyError::unclear(
                "the table has no column besides the time; if it should have more, give the \
                 `delimiter`",
            ));
        }
        Ok(columns)
    }

    /// In a table with one value in each row, narrows `values` to the columns that can hold that
    /// value.
    fn keep_only_chosen_values(&mut self, options: &FileOptions) -> Result<(), BodyError> {
        let chosen = if self.times_of_day.is_empty() {
            find_all(&self.names, "value_field", &options.value_field)?
        } else {
            self.times_of_day
                .iter()
                .map(|(column, _)| *column)
                .filter(|column| self.values.contains(column))
                .collect()
        };
        let left_out: Vec<_> = self
            .values
            .iter()
            .copied()
            .filter(|column| !chosen.contains(column))
            .collect();
        if !left_out.is_empty() {
            let quoted: Vec<_> = left_out
                .iter()
                .map(|column| quote(&self.names[*column]))
                .collect();
            self.notes.push(format!(
                "Each row gives one value, so these columns are left out: {}.",
                quoted.join(", ")
            ));
        }
        self.ignored_source_columns = left_out
            .into_iter()
            .filter(|column| names_a_source(&self.names[*column]))
            .collect();
        self.values = chosen;
        Ok(())
    }

    /// Checks that the columns which the options name exist, and that every value column's name is
    /// a valid field name.
    fn check_field_names(&self, options: &FileOptions) -> Result<(), BodyError> {
        find_all(&self.names, "text", &options.text)?;
        find_all(&self.names, "number", &options.number)?;
        for column in &self.values {
            if let Some(problem) = field_name_error(&self.names[*column]) {
                let number = column + 1;
                return Err(BodyError::unclear(format!(
                    "column {number}: {problem}; rename it, or leave it out with `ignore`"
                )));
            }
        }
        Ok(())
    }
}

/// The header's names, where an empty or repeated name gets the number of its column added.
fn unique_names(layout: &Layout, notes: &mut Vec<String>) -> Vec<String> {
    let mut names = Vec::new();
    let mut taken = layout.known.clone();
    let mut seen = HashSet::new();
    for (name, number) in layout.names.iter().zip(1..) {
        if !name.is_empty() && seen.insert(name) {
            names.push(name.clone());
            continue;
        }
        let mut unique = format!("{}_{number}", if name.is_empty() { "column" } else { name });
        while !taken.insert(unique.clone()) {
            unique.push('_');
        }
        if !name.is_empty() {
            notes.push(format!(
                "Column {number} repeats a name, and is renamed to {}.",
                quote(&unique)
            ));
        }
        names.push(unique);
    }
    names
}

fn position(names: &[String], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name == wanted)
}

/// The column that the option `setting` names as `wanted`.
fn find(names: &[String], setting: &str, wanted: &str) -> Result<usize, BodyError> {
    position(names, wanted).ok_or_else(|| unknown_column(setting, wanted, names))
}

fn find_all(names: &[String], setting: &str, wanted: &[String]) -> Result<Vec<usize>, BodyError> {
    wanted
        .iter()
        .map(|name| find(names, setting, name))
        .collect()
}
