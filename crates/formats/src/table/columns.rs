//! What each column is for: the thing, the field's name, a value, or nothing.

use std::collections::HashSet;

use jiff::SignedDuration;
use series::{is_field_name, quote};

use super::{day_rows, layout::Layout, records::Record};
use crate::{
    BodyError,
    conflict::names_a_source,
    limits,
    options::{FileOptions, no_such},
};

pub struct Columns {
    /// Each distinct, and none empty.
    pub names: Vec<String>,
    pub thing: Option<usize>,
    pub key: Option<usize>,
    pub values: Vec<usize>,
    /// In a table of one day a row: the columns that are times of day, with their time after midnight.
    pub times_of_day: Vec<(usize, SignedDuration)>,
    /// With one value a row: the columns that are left out, though their name says that they may name the thing.
    pub unused_sources: Vec<usize>,
    pub notes: Vec<String>,
}

/// Why it cannot name a field.
pub fn name_fault(name: &str) -> Option<String> {
    (!is_field_name(name) || name.len() > limits::name_bytes(name)).then(|| {
        format!(
            "{} cannot name a field, which has 1 to {} bytes, does not start with `$`, and is not `timestamp`, `thing` \
             or `domain.thing`",
            quote(name),
            limits::FIELD_NAME_BYTES
        )
    })
}

impl Columns {
    /// Whether the record can have this column of values or a later one. With a key, they are in the user's order.
    pub fn may_reach(&self, column: usize, record: &Record) -> bool {
        column < record.len() || self.key.is_some()
    }

    pub fn assign(layout: &Layout, options: &FileOptions) -> Result<Self, BodyError> {
        let (mut names, mut notes) = (Vec::<String>::new(), Vec::new());
        let (mut taken, mut seen) = (layout.known.clone(), HashSet::new());
        for (at, name) in layout.names.iter().enumerate() {
            if !name.is_empty() && seen.insert(name) {
                names.push(name.clone());
                continue;
            }
            let mut unique = format!("{}_{}", if name.is_empty() { "column" } else { name }, at + 1);
            while !taken.insert(unique.clone()) {
                unique.push('_');
            }
            notes.extend(
                (!name.is_empty()).then(|| format!("Column {} repeats a name, and is {}.", at + 1, quote(&unique))),
            );
            names.push(unique);
        }
        let position = |name: &str| names.iter().position(|it| it == name);
        let find = |setting, name: &String| position(name).ok_or_else(|| no_such(setting, name, &names));
        let find_all =
            |setting, list: &[String]| list.iter().map(|name| find(setting, name)).collect::<Result<Vec<_>, _>>();
        let ignored = find_all("ignore", &options.ignore)?;
        let usual = options.entry.usual_thing_keys();
        let thing = match &options.entry.thing_field {
            Some(name) => Some(find("thing_field", name)?),
            None => usual.iter().filter_map(|name| position(name)).find(|at| !ignored.contains(at)),
        };
        let key = options.key_field.as_ref().map(|name| find("key_field", name)).transpose()?;
        let is_free = |at: &usize| {
            ![thing, key].contains(&Some(*at)) && !ignored.contains(at) && layout.time.all().all(|it| it != *at)
        };
        let mut values: Vec<_> = (0..names.len()).filter(is_free).collect();
        let times_of_day = day_rows::find(layout, options);
        let mut unused_sources = Vec::new();
        if times_of_day.is_empty() && key.is_some() == options.value_field.is_empty() {
            return Err(BodyError::unclear("give both `key_field` and `value_field`, or neither"));
        } else if key.is_some() {
            let chosen = if times_of_day.is_empty() {
                find_all("value_field", &options.value_field)?
            } else {
                times_of_day.iter().map(|(column, _)| *column).filter(is_free).collect()
            };
            unused_sources.extend(values.iter().filter(|at| !chosen.contains(at) && names_a_source(&names[**at])));
            let left: Vec<_> = values.iter().filter(|at| !chosen.contains(at)).map(|at| quote(&names[*at])).collect();
            notes.extend(
                (!left.is_empty()).then(|| format!("With one value a row, these are left out: {}.", left.join(", "))),
            );
            values = chosen;
        } else {
            find_all("text", &options.text).and(find_all("number", &options.number))?;
            if let Some((at, fault)) = values.iter().find_map(|at| Some((at + 1, name_fault(&names[*at])?))) {
                return Err(BodyError::unclear(format!(
                    "column {at}: {fault}; rename it, or leave it out with `ignore`"
                )));
            }
        }
        if values.is_empty() {
            return Err(BodyError::unclear(
                "no column but the time's has values; if there are more, give the `delimiter`",
            ));
        }
        Ok(Self { names, thing, key, values, times_of_day, unused_sources, notes })
    }
}
