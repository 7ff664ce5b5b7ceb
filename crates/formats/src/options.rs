//! The options with which a user resolves what a file's content leaves ambiguous.

use serde::Deserialize;
use series::quote;

use crate::BodyError;

/// The character between the cells of a CSV file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delimiter {
    #[serde(alias = ",")]
    Comma,
    #[serde(alias = ";")]
    Semicolon,
    #[serde(alias = "\t", alias = "\\t")]
    Tab,
    #[serde(alias = "|", alias = "pipe")]
    Bar,
}

impl Delimiter {
    pub(crate) const ALL: [Self; 4] = [Self::Comma, Self::Semicolon, Self::Tab, Self::Bar];

    pub(crate) fn byte(self) -> u8 {
        b",;\t|"[self as usize]
    }

    pub(crate) fn plural_name(self) -> &'static str {
        ["commas", "semicolons", "tabs", "bars"][self as usize]
    }
}

/// What to do if two rows of a request body have different values for one field at one instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    /// The later value wins.
    Last,
    /// The body is refused.
    Refuse,
}

/// How to read a file or a CSV body. What is not set here is detected from the content.
///
/// Messages quote these options by the names of the fields, in backticks, so that the CLI can show
/// them as flags.
#[derive(Debug, Default)]
pub struct FileOptions {
    /// The options that JSON request bodies have too.
    pub entry: crate::Options,
    /// Whether the user chose `entry.zone` for this file. Otherwise it is the domain's zone.
    pub zone_is_given: bool,
    /// The label of a character encoding, such as `windows-1252`. A byte order mark overrules it.
    pub encoding: Option<String>,
    pub delimiter: Option<Delimiter>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub header_line: Option<usize>,
    /// The column names for a file that has no header.
    pub columns: Vec<String>,
    /// Additional spellings of a missing value.
    pub missing: Vec<String>,
    /// Suspect values, such as -9999, and suspect columns, such as `sensor`, to store unchanged.
    pub keep: Vec<String>,
    pub duplicates: Option<Duplicates>,
    /// The columns to read as text.
    pub text: Vec<String>,
    /// The columns to read as numbers.
    pub number: Vec<String>,
    /// The columns to leave out.
    pub ignore: Vec<String>,
    /// In a file with one value per row, the column that names the field.
    pub key_field: Option<String>,
    /// In a file with one value per row, the columns that can hold the value. The first filled
    /// column counts.
    pub value_field: Vec<String>,
}

/// Numbers match by value, so that `-9999` also stands for `-9999.0`.
fn is_listed(list: &[String], cell: &str) -> bool {
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok();
    list.iter()
        .any(|word| word == cell || number(word).is_some_and(|listed| Some(listed) == number(cell)))
}

impl FileOptions {
    pub(crate) fn is_missing(&self, cell: &str) -> bool {
        is_listed(&self.missing, cell)
    }

    /// Like [`Self::is_missing`], for formats whose values have a type.
    pub(crate) fn is_missing_value(&self, value: &series::Value) -> bool {
        match value {
            _ if self.missing.is_empty() => false,
            series::Value::Text(text) => self.is_missing(text),
            series::Value::Number(number) => self.is_missing(&number.to_string()),
            _ => false,
        }
    }

    /// Whether the option `keep` lists this value or column.
    pub fn is_kept(&self, value_or_column: &str) -> bool {
        is_listed(&self.keep, value_or_column)
    }

    /// The name of the first option that is set and that applies only to tables.
    pub fn first_table_only_option(&self) -> Option<&'static str> {
        let given = [
            ("delimiter", self.delimiter.is_some()),
            ("decimal", self.decimal.is_some()),
            ("header_line", self.header_line.is_some()),
            ("columns", !self.columns.is_empty()),
            ("text", !self.text.is_empty()),
        ];
        given
            .into_iter()
            .find(|(_, is_given)| *is_given)
            .map(|(name, _)| name)
    }
}

/// The order of day, month and year in a date such as `03/04/25`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// The decimal mark, which separates a number's whole part from its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    #[serde(alias = ".", alias = "dot")]
    Point,
    #[serde(alias = ",")]
    Comma,
}

/// The error for an option that names a column which the table does not have.
pub(crate) fn unknown_column(setting: &str, name: &str, names: &[String]) -> BodyError {
    let names: Vec<_> = names
        .iter()
        .filter(|name| !name.is_empty())
        .take(12)
        .map(|name| quote(name))
        .collect();
    BodyError::unclear(format!(
        "`{setting}` names {}, but the columns are {}",
        quote(name),
        names.join(", ")
    ))
}
