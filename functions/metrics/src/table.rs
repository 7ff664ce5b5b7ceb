//! The parameters of a CSV body.

use formats::{
    Options,
    options::{DateOrder, Decimal, Delimiter, Duplicates, FileOptions},
};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Default, PartialEq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct TableParams {
    /// CSV: for dates such as 03/04/2025, where the body does not show it.
    #[param(value_type = Option<String>, pattern = "^(dmy|mdy|ymd)$")]
    date_order: Option<DateOrder>,
    /// CSV: the mark before a fraction, where the body does not show it.
    #[param(value_type = Option<String>, pattern = "^(point|comma)$")]
    decimal: Option<Decimal>,
    /// CSV: by default found from the body.
    #[param(value_type = Option<String>, pattern = "^(comma|semicolon|tab|bar)$")]
    delimiter: Option<Delimiter>,
    /// CSV: such as `windows-1250`. By default found from the body.
    encoding: Option<String>,
    /// CSV: the line that names the columns. By default found from the body.
    header_line: Option<usize>,
    /// CSV: for a body with no header, the names of the columns, with commas between them.
    columns: Option<String>,
    /// CSV: a further spelling of a missing value. Can be repeated.
    missing: Vec<String>,
    /// CSV: a number such as -9999 to store, though it looks like a marker for a missing value. Can be repeated.
    keep: Vec<String>,
    /// CSV and JSON: for rows with differing values at one instant. With `last` the later value wins, and with `refuse` nothing
    /// is stored. By default the body is refused if the rows seem to be of different things, fields or hours.
    #[param(value_type = Option<String>, pattern = "^(last|refuse)$")]
    pub duplicates: Option<Duplicates>,
    /// CSV: a column to keep as text. Can be repeated.
    text: Vec<String>,
    /// CSV: a column to read as numbers, though they have leading zeros. Can be repeated.
    number: Vec<String>,
    /// CSV: a column to leave out. Can be repeated.
    ignore: Vec<String>,
    /// CSV with one value a row: the column that names the field.
    key_field: Option<String>,
    /// CSV with one value a row: the column that has it. If it is repeated, the first that is filled.
    value_field: Vec<String>,
    /// CSV of over 10,000 rows: passes over so many, and takes what fits of the rest. Start at 0, and send the same
    /// body again with each reply's `next_skip`.
    pub skip: Option<usize>,
}

impl TableParams {
    /// Whether none is given that only CSV has a use for.
    pub fn applies_to_json(&self) -> bool {
        *self
            == Self {
                duplicates: self.duplicates,
                ..Self::default()
            }
    }

    pub fn options(self, entry: Options, zone_is_given: bool) -> FileOptions {
        let Self {
            date_order,
            decimal,
            delimiter,
            encoding,
            header_line,
            missing,
            text,
            number,
            ignore,
            ..
        } = self;
        let columns = self
            .columns
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::to_owned)
            .collect();
        let key_field = self.key_field;
        let value_field = self.value_field;
        FileOptions {
            entry,
            zone_is_given,
            encoding,
            delimiter,
            decimal,
            date_order,
            header_line,
            columns,
            missing,
            keep: self.keep,
            duplicates: self.duplicates,
            text,
            number,
            ignore,
            key_field,
            value_field,
        }
    }
}
