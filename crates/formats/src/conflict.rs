//! Two rows that give one field of one thing differing values at the same instant, and what probably caused it.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use jiff::Timestamp;
use series::{Fields, Place, Value, quote};

use crate::{BodyError, file::Readings, row::Row, table::time::column::is_time};

/// A column with one of these names says which device or variable its row is about.
const SOURCE_WORDS: &str = "device sensor station node entity host room meter logger topic variable parameter metric";
/// A column with one of these words in its name may do so.
const NAMING_WORDS: &str = "id key name field measurement tag tags channel location site type probe source serial mac \
    address eui place zone machine asset";
/// Bounds the memory that comparing the repeated rows of a request's body takes.
const MAX_COMPARED_VALUES: usize = 300_000;

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// Whether the whole name is one such as `sensor`, `Device ID` or `station_name`.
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
    names_a_source(column) || words.any(|word| is_naming(word) || word.strip_suffix("id").is_some_and(is_naming))
}

pub fn advice_for_naming_column(column: &str) -> String {
    format!(
        "If {} names the thing, give it as `thing_field`; if it names the field, as `key_field` with `value_field`",
        quote(column)
    )
}

pub struct Conflict {
    pub at: Timestamp,
    /// `None` if the earlier values are those that are stored.
    pub earlier_place: Option<Place>,
    pub earlier: Fields,
    pub later_place: Place,
    pub later: Fields,
}

impl Conflict {
    /// Each field that has two values, with the earlier and the later one.
    fn differences(&self) -> impl Iterator<Item = (&str, &Value, &Value)> {
        let pairs = self.later.iter().filter_map(|(name, later)| Some((name.as_str(), self.earlier.get(name)?, later)));
        pairs.filter(|(_, earlier, later)| earlier != later)
    }

    /// The column that seems to tell the two rows apart, so that both are meant to be kept.
    pub fn naming_column(&self) -> Option<&str> {
        let has_other_fields = self.later.len() > 1;
        let likelihood = |name: &str, value: &Value| match value {
            Value::Text(text) if is_time(text) => 0,
            Value::Text(_) => 1 + u8::from(may_name_a_source(name)) + 2 * u8::from(names_a_source(name)),
            Value::Number(series::Number::Int(_)) if names_a_source(name) => 3,
            Value::Number(series::Number::Int(_)) => u8::from(may_name_a_source(name)),
            _ => 0,
        };
        let candidates = self.differences().map(|(name, _, later)| (likelihood(name, later), name));
        let (_, name) = candidates.filter(|(likelihood, _)| *likelihood > 0).max()?;
        has_other_fields.then_some(name)
    }

    /// Shows the two values, and names the settings that resolve the conflict.
    pub fn explain(&self, has_bare_dates: bool) -> String {
        let naming_column = self.naming_column().filter(|_| self.earlier_place.is_some());
        let shown = self.differences().min_by_key(|(name, ..)| Some(*name) == naming_column);
        let text = |value: &Value| match value {
            Value::Text(text) => quote(text),
            Value::Number(number) => number.to_string(),
            other => quote(&serde_json::to_string(other).unwrap_or_default()),
        };
        let (field, earlier, later) =
            shown.map(|(name, earlier, later)| (quote(name), text(earlier), text(later))).unwrap_or_default();
        let example = format!("{} has {later} for {field} at {}", self.later_place, self.at);
        let Some(earlier_place) = self.earlier_place else {
            return format!(
                "{example}, but {earlier} is stored. Check the thing and `tz`. To overwrite stored values, give \
                 `duplicates` last"
            );
        };
        let advice = match naming_column {
            Some(column) => format!("{}. Otherwise, to", advice_for_naming_column(column)),
            None if has_bare_dates => {
                "If another column has the time of day, give `time_field` DATE,TIME. Otherwise, to".to_owned()
            }
            None => "To".to_owned(),
        };
        format!(
            "{example}, but {earlier_place} has {earlier}. {advice} keep only the later value, give `duplicates` last"
        )
    }
}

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
