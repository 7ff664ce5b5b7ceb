//! The query parameters that say how to parse a CSV body.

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
    /// CSV: the order of day, month and year in dates such as 03/04/2025. Needed if the body does
    /// not reveal the order.
    #[param(value_type = Option<String>, pattern = "^(dmy|mdy|ymd)$")]
    date_order: Option<DateOrder>,
    /// CSV: the decimal separator. Needed if the body does not reveal the separator.
    #[param(value_type = Option<String>, pattern = "^(point|comma)$")]
    decimal: Option<Decimal>,
    /// CSV: the character between cells. By default it is detected.
    #[param(value_type = Option<String>, pattern = "^(comma|semicolon|tab|bar)$")]
    delimiter: Option<Delimiter>,
    /// CSV: the encoding, such as `windows-1252`. By default UTF-8, or UTF-16 if the body has a byte order mark.
    encoding: Option<String>,
    /// CSV: the number of the line that names the columns. By default it is detected.
    header_line: Option<usize>,
    /// CSV without a header: the names of the columns, separated by commas.
    columns: Option<String>,
    /// CSV: an additional text that stands for a missing value. Can be repeated.
    missing: Vec<String>,
    /// CSV: a number such as -9999 that is to be stored, although it looks like a marker for a
    /// missing value. Can be repeated.
    keep: Vec<String>,
    /// CSV and JSON: what to do with rows that have the same time and different values. With
    /// `last`, the later value wins. With `refuse`, nothing is stored. By default the body is
    /// refused if the rows seem to belong to different things, fields or hours.
    #[param(value_type = Option<String>, pattern = "^(last|refuse)$")]
    pub duplicates: Option<Duplicates>,
    /// CSV: a column to keep as text. Can be repeated.
    text: Vec<String>,
    /// CSV: a column to parse as numbers, even if its values have leading zeros. Can be repeated.
    number: Vec<String>,
    /// CSV: a column to leave out. Can be repeated.
    ignore: Vec<String>,
    /// CSV with one value in each row: the column that names the field.
    key_field: Option<String>,
    /// CSV with one value in each row: the column that holds the value. If this is repeated, the
    /// first of the columns that is not empty is used.
    value_field: Vec<String>,
    /// CSV with over 10,000 rows: skip this many rows, and store as many of the following rows as
    /// fit in one request. Start with 0, then send the same body again with the `next_skip` of
    /// each reply.
    pub skip: Option<usize>,
}

impl TableParams {
    /// Whether every given parameter also applies to JSON. Only `duplicates` does.
    pub fn applies_to_json(&self) -> bool {
        let only_duplicates = Self {
            duplicates: self.duplicates,
            ..Self::default()
        };
        *self == only_duplicates
    }

    pub fn into_file_options(self, entry: Options, zone_is_given: bool) -> FileOptions {
        let columns = self
            .columns
            .iter()
            .flat_map(|list| list.split(','))
            .map(str::to_owned)
            .collect();
        FileOptions {
            entry,
            zone_is_given,
            columns,
            encoding: self.encoding,
            delimiter: self.delimiter,
            decimal: self.decimal,
            date_order: self.date_order,
            header_line: self.header_line,
            missing: self.missing,
            keep: self.keep,
            duplicates: self.duplicates,
            text: self.text,
            number: self.number,
            ignore: self.ignore,
            key_field: self.key_field,
            value_field: self.value_field,
        }
    }
}
