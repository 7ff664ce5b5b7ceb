//! What a user can say about a file where its content leaves a doubt.

use serde::Deserialize;
use series::quote;

use crate::BodyError;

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

/// What to do where two rows of a request's body have differing values for one field at one instant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duplicates {
    Last,
    Refuse,
}

/// Messages name these in backticks, as they are named here.
#[derive(Debug, Default)]
pub struct FileOptions {
    pub entry: crate::Options,
    /// Whether `entry.zone` was chosen for this file, and is not just the domain's.
    pub zone_is_given: bool,
    pub encoding: Option<String>,
    pub delimiter: Option<Delimiter>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub header_line: Option<usize>,
    /// The names for a file that has no header.
    pub columns: Vec<String>,
    /// More spellings of a missing value.
    pub missing: Vec<String>,
    /// Suspect values, such as -9999, and suspect columns, such as `sensor`, to store as they stand.
    pub keep: Vec<String>,
    pub duplicates: Option<Duplicates>,
    /// Columns to read as text, to read as numbers, and to leave out.
    pub text: Vec<String>,
    pub number: Vec<String>,
    pub ignore: Vec<String>,
    /// For one value a row: the column that names the field, and those of which the first filled has the value.
    pub key_field: Option<String>,
    pub value_field: Vec<String>,
}

/// Numbers match by value, so that `-9999` also stands for `-9999.0`.
fn is_listed(list: &[String], cell: &str) -> bool {
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok();
    list.iter().any(|word| word == cell || number(word).is_some_and(|listed| Some(listed) == number(cell)))
}

impl FileOptions {
    pub(crate) fn is_missing(&self, cell: &str) -> bool {
        is_listed(&self.missing, cell)
    }

    /// As [`Self::is_missing`], for formats whose values have a type.
    pub(crate) fn is_missing_value(&self, value: &series::Value) -> bool {
        match value {
            _ if self.missing.is_empty() => false,
            series::Value::Text(text) => self.is_missing(text),
            series::Value::Number(number) => self.is_missing(&number.to_string()),
            _ => false,
        }
    }

    pub fn is_kept(&self, value_or_column: &str) -> bool {
        is_listed(&self.keep, value_or_column)
    }

    /// A setting that was given, and that only a table has a use for.
    pub fn first_table_only_option(&self) -> Option<&'static str> {
        let given = [
            ("delimiter", self.delimiter.is_some()),
            ("decimal", self.decimal.is_some()),
            ("header_line", self.header_line.is_some()),
            ("columns", !self.columns.is_empty()),
            ("text", !self.text.is_empty()),
        ];
        given.into_iter().find(|(_, is_given)| *is_given).map(|(name, _)| name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// The mark before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    #[serde(alias = ".", alias = "dot")]
    Point,
    #[serde(alias = ",")]
    Comma,
}

pub(crate) fn unknown_column(setting: &str, name: &str, names: &[String]) -> BodyError {
    let names: Vec<_> = names.iter().filter(|name| !name.is_empty()).take(12).map(|name| quote(name)).collect();
    BodyError::unclear(format!("`{setting}` names {}, but the columns are {}", quote(name), names.join(", ")))
}
