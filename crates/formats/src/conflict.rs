//! Explains a conflict: two rows that give one field of one thing different values at the same
//! instant.

use jiff::Timestamp;
use series::{Fields, InputLocation, Value, quote};

use crate::dates::detect::is_time;

/// A column with one of these names says which device or variable its row is about.
const SOURCE_WORDS: &str = "device sensor station node entity host room meter logger topic variable \
    parameter metric";
/// A column with one of these words in its name may identify a device or a variable too.
const NAMING_WORDS: &str = "id key name field measurement tag tags channel location site type probe \
    source serial mac address eui place zone machine asset";

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether the column's whole name says that it identifies a device or a variable, as `sensor`,
/// `Device ID` and `station_name` do.
pub fn names_a_source(column: &str) -> bool {
    let letters = column.to_lowercase().replace([' ', '_', '-', '.'], "");
    let stem = letters.strip_suffix("id").or(letters.strip_suffix("name"));
    has_word(SOURCE_WORDS, stem.unwrap_or(&letters))
}

/// Whether a word in the column's name suggests that it tells things or fields apart.
pub fn may_name_a_source(column: &str) -> bool {
    let is_naming = |word: &str| has_word(SOURCE_WORDS, word) || has_word(NAMING_WORDS, word);
    let lower = column.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphabetic());
    names_a_source(column)
        || words.any(|word| is_naming(word) || word.strip_suffix("id").is_some_and(is_naming))
}

/// Tells the user which options apply to a column that seems to identify things or fields.
pub fn advice_for_naming_column(column: &str) -> String {
    format!(
        "If {} names the thing, give it as `thing_field`; if it names the field, as \
         `key_field` with `value_field`",
        quote(column)
    )
}

/// Two sets of values for the same thing and instant, which differ in at least one field.
pub struct Conflict {
    pub at: Timestamp,
    /// `None` if the earlier values come from the database and not from the file.
    pub earlier_place: Option<InputLocation>,
    pub earlier: Fields,
    pub later_place: InputLocation,
    pub later: Fields,
}

/// A field that has a different value in each of the two rows.
struct Difference<'a> {
    field: &'a str,
    earlier: &'a Value,
    later: &'a Value,
}

impl Conflict {
    fn differences(&self) -> impl Iterator<Item = Difference<'_>> {
        self.later.iter().filter_map(|(field, later)| {
            let earlier = self.earlier.get(field)?;
            (earlier != later).then_some(Difference {
                field,
                earlier,
                later,
            })
        })
    }

    /// The column that seems to tell the two rows apart. If there is such a column, the user
    /// probably wants to keep both rows.
    pub fn naming_column(&self) -> Option<&str> {
        let has_other_fields = self.later.len() > 1;
        let likelihood = |name: &str, value: &Value| match value {
            Value::Text(text) if is_time(text) => 0,
            Value::Text(_) => {
                1 + u8::from(may_name_a_source(name)) + 2 * u8::from(names_a_source(name))
            }
            Value::Number(series::Number::Int(_)) if names_a_source(name) => 3,
            Value::Number(series::Number::Int(_)) => u8::from(may_name_a_source(name)),
            _ => 0,
        };
        let candidates = self
            .differences()
            .map(|Difference { field, later, .. }| (likelihood(field, later), field));
        let (_, name) = candidates.filter(|(likelihood, _)| *likelihood > 0).max()?;
        has_other_fields.then_some(name)
    }

    /// Shows the two values, and names the settings that resolve the conflict.
    pub fn explain(&self, has_bare_dates: bool) -> String {
        let naming_column = self
            .naming_column()
            .filter(|_| self.earlier_place.is_some());
        let shown = self
            .differences()
            .min_by_key(|difference| Some(difference.field) == naming_column);
        let text = |value: &Value| match value {
            Value::Text(text) => quote(text),
            Value::Number(number) => number.to_string(),
            other => quote(&serde_json::to_string(other).unwrap_or_default()),
        };
        let field = shown
            .as_ref()
            .map(|difference| quote(difference.field))
            .unwrap_or_default();
        let earlier = shown
            .as_ref()
            .map(|difference| text(difference.earlier))
            .unwrap_or_default();
        let later = shown
            .as_ref()
            .map(|difference| text(difference.later))
            .unwrap_or_default();
        let example = format!(
            "{} has {later} for {field} at {}",
            self.later_place, self.at
        );
        let Some(earlier_place) = self.earlier_place else {
            return format!(
                "{example}, but {earlier} is stored. Check the thing and `tz`. To overwrite \
                 stored values, give `duplicates` last"
            );
        };
        let advice = match naming_column {
            Some(column) => format!("{}. Otherwise, to", advice_for_naming_column(column)),
            None if has_bare_dates => {
                "If another column has the time of day, give `time_field` DATE,TIME. \
                 Otherwise, to"
                    .to_owned()
            }
            None => "To".to_owned(),
        };
        format!(
            "{example}, but {earlier_place} has {earlier}. {advice} keep only the later \
             value, give `duplicates` last"
        )
    }
}
