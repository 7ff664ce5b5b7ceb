//! Statistics about a file's rows and fields, for the checks and the summary.

use std::collections::HashSet;

use formats::row::Row;
use jiff::Timestamp;
use series::Value;

/// DynamoDB charges one write unit for each started KiB of an item.
const BYTES_PER_WRITE_UNIT: usize = 1_024;

/// The earliest and the latest of some instants.
#[derive(Clone, Copy)]
pub struct TimeSpan {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl TimeSpan {
    pub fn of(at: Timestamp) -> Self {
        Self {
            first: at,
            last: at,
        }
    }

    pub fn include(&mut self, at: Timestamp) {
        self.first = self.first.min(at);
        self.last = self.last.max(at);
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        (self.first..=self.last).contains(&at)
    }
}

/// Statistics about the values of one field.
pub struct FieldStats {
    pub name: String,
    pub value_count: usize,
    pub has_numbers: bool,
    pub has_text: bool,
    pub has_booleans: bool,
    pub has_lists: bool,
    /// The lowest number. Like `max`, it is meaningful only if the field has numbers.
    pub min: f64,
    pub max: f64,
    /// Whether any value differs from the first.
    pub varies: bool,
    first_value: Value,
}

impl FieldStats {
    fn new(name: &str, first_value: &Value) -> Self {
        Self {
            name: name.to_owned(),
            value_count: 0,
            has_numbers: false,
            has_text: false,
            has_booleans: false,
            has_lists: false,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            varies: false,
            first_value: first_value.clone(),
        }
    }

    fn add(&mut self, value: &Value) {
        self.value_count += 1;
        self.varies = self.varies || self.first_value != *value;
        match value {
            Value::Number(number) => {
                let number = number.to_f64();
                self.has_numbers = true;
                self.min = self.min.min(number);
                self.max = self.max.max(number);
            }
            Value::Text(_) => self.has_text = true,
            Value::Bool(_) => self.has_booleans = true,
            _ => self.has_lists = true,
        }
    }
}

/// Statistics about the valid and the empty rows of a file.
#[derive(Default)]
pub struct Contents {
    /// The number of valid rows.
    pub readings: usize,
    pub empty_rows: usize,
    pub missing_values: usize,
    pub span: Option<TimeSpan>,
    /// The size of the rows as DynamoDB items.
    pub stored_bytes: usize,
    pub write_units: usize,
    /// Indexed by the id of the field's name. Ids of other names, such as things', have no entry.
    fields: Vec<Option<FieldStats>>,
}

impl Contents {
    pub fn add(&mut self, row: &Row) {
        self.add_filtered(row, |_| true);
    }

    /// Adds a row, but counts a value for its field only if `is_kept` accepts the value's position
    /// in the row.
    pub fn add_filtered(&mut self, row: &Row, is_kept: impl Fn(usize) -> bool) {
        self.missing_values += row.missing;
        if row.fields.is_empty() {
            self.empty_rows += 1;
            return;
        }
        self.readings += 1;
        self.span
            .get_or_insert(TimeSpan::of(row.at))
            .include(row.at);
        let bytes = pricing::model::KEY_BYTES + row.stored_size();
        self.stored_bytes += bytes;
        self.write_units += bytes.div_ceil(BYTES_PER_WRITE_UNIT);

        for (position, (name_id, value)) in row.fields.iter().enumerate() {
            if !is_kept(position) {
                continue;
            }
            if self.fields.len() <= *name_id {
                self.fields.resize_with(name_id + 1, || None);
            }
            self.fields[*name_id]
                .get_or_insert_with(|| FieldStats::new(&row.names[*name_id], value))
                .add(value);
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &FieldStats> {
        self.fields.iter().flatten()
    }

    pub fn field_names(&self) -> HashSet<&str> {
        self.fields().map(|field| field.name.as_str()).collect()
    }

    /// The fields that have more than one distinct value.
    pub fn varying_fields(&self) -> impl Iterator<Item = &FieldStats> {
        self.fields().filter(|field| field.varies)
    }
}
