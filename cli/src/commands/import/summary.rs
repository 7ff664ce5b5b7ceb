//! What a file holds, and the summary that every import ends with.

use std::collections::HashSet;

use formats::{conflict::advice_for_naming_column, row::Row};
use jiff::Timestamp;
use runtime::escape_for_terminal;
use series::{Value, quote};

use super::{Args, Duplicates, args::with_flags, check::Checked, target::Target};
use crate::{
    commands::estimate,
    output::{self, count},
    say,
};

const LISTED: usize = 40;

struct Field {
    name: String,
    values: usize,
    /// Whether it has numbers, text, booleans and lists.
    kinds: [bool; 4],
    range: (f64, f64),
    first: Value,
    varies: bool,
}

#[derive(Default)]
pub struct Contents {
    pub readings: usize,
    empty_rows: usize,
    missing: usize,
    span: Option<(Timestamp, Timestamp)>,
    /// By the number of their name.
    fields: Vec<Option<Field>>,
    /// Of the rows as they would be stored.
    bytes: usize,
    write_units: usize,
}

impl Contents {
    /// `is_stored` is asked about each value by its position in the row.
    pub fn add(&mut self, row: &Row, is_stored: impl Fn(usize) -> bool) {
        self.missing += row.missing;
        if row.fields.is_empty() {
            self.empty_rows += 1;
            return;
        }
        let bytes = estimate::KEY_BYTES + row.stored_size();
        let (first, last) = self.span.unwrap_or((row.at, row.at));
        (self.readings, self.span) = (
            self.readings + 1,
            Some((first.min(row.at), last.max(row.at))),
        );
        (self.bytes, self.write_units) =
            (self.bytes + bytes, self.write_units + bytes.div_ceil(1_024));
        for (_, (name, value)) in row
            .fields
            .iter()
            .enumerate()
            .filter(|(index, _)| is_stored(*index))
        {
            if self.fields.len() <= *name {
                self.fields.resize_with(name + 1, || None);
            }
            let field = self.fields[*name].get_or_insert_with(|| {
                let name = row.names[*name].to_owned();
                let range = (f64::INFINITY, f64::NEG_INFINITY);
                Field {
                    name,
                    values: 0,
                    kinds: [false; 4],
                    range,
                    first: value.clone(),
                    varies: false,
                }
            });
            field.values += 1;
            field.varies = field.varies || field.first != *value;
            let kind = match value {
                Value::Number(number) => {
                    field.range = (
                        field.range.0.min(number.to_f64()),
                        field.range.1.max(number.to_f64()),
                    );
                    0
                }
                Value::Text(_) => 1,
                Value::Bool(_) => 2,
                _ => 3,
            };
            field.kinds[kind] = true;
        }
    }

    pub fn field_names(&self) -> HashSet<&str> {
        self.fields
            .iter()
            .flatten()
            .map(|field| field.name.as_str())
            .collect()
    }

    pub fn varying_fields(&self, only_text: bool) -> impl Iterator<Item = &str> {
        self.fields
            .iter()
            .flatten()
            .filter(move |field| field.varies && (field.kinds[1] || !only_text))
            .map(|field| field.name.as_str())
    }

    fn print_fields(&self) {
        let row = |field: &Field| {
            let kinds = ["number", "text", "boolean", "list"]
                .into_iter()
                .zip(field.kinds)
                .filter(|(_, has)| *has);
            let end = |end: f64| {
                if field.kinds[0] {
                    end.to_string()
                } else {
                    String::new()
                }
            };
            let kinds = Vec::from_iter(kinds.map(|(kind, _)| kind)).join(", ");
            vec![
                format!("  {}", field.name),
                kinds,
                count(field.values),
                end(field.range.0),
                end(field.range.1),
            ]
        };
        let header = ["  field", "type", "values", "min", "max"]
            .map(String::from)
            .to_vec();
        output::table(&Vec::from_iter(
            [header]
                .into_iter()
                .chain(self.fields.iter().flatten().take(LISTED).map(row)),
        ));
    }
}

fn line(label: &str, text: &str) {
    say!("{:<16}{}", format!("{label}:"), escape_for_terminal(text));
}

/// `rejected` rows passed the check, and were refused by the server.
pub fn print(
    plan: &Args,
    wrappers: &[String],
    target: &Target,
    checked: &Checked,
    rejected: usize,
) {
    let Checked {
        report,
        contents,
        repeats,
        ..
    } = checked;
    let format = report
        .format
        .strip_prefix("CSV with commas, UTF-8, ")
        .filter(|_| wrappers.iter().any(|it| it.starts_with("xlsx")));
    line(
        "Read as",
        &[wrappers, &[format.unwrap_or(&report.format).to_owned()]]
            .concat()
            .join(", "),
    );
    line("Time", &report.time);
    let mut things: Vec<_> = target.names.iter().collect();
    things.sort();
    let name = |(name, written): &(&store::Name, &String)| {
        if ***name == ***written {
            name.to_string()
        } else {
            format!("{name} for {}", quote(written))
        }
    };
    let mut listed: Vec<_> = things.iter().take(LISTED).map(name).collect();
    listed.extend((things.len() > LISTED).then(|| "...".into()));
    if plan.domain.is_some() || things.len() > 1 {
        line(
            "Things",
            &format!("{} ({})", count(things.len()), listed.join(", ")),
        );
    }
    let readings = count(contents.readings.saturating_sub(repeats.count + rejected));
    let fate = if plan.dry_run {
        "would be stored; this dry run stored nothing"
    } else {
        "stored"
    };
    let kind = if report.has_keys {
        "Values"
    } else {
        "Readings"
    };
    line(
        if checked.is_lines { "Lines" } else { kind },
        &format!("{readings} {fate}"),
    );
    if let Some((first, last)) = contents.span {
        line("Time span", &format!("{first} to {last}"));
    }
    let empty = if contents.empty_rows > 0 {
        format!(
            " (rows with no value at all: {})",
            count(contents.empty_rows)
        )
    } else {
        String::new()
    };
    line("Cells missing", &(count(contents.missing) + &empty));
    let mut examples: Vec<_> = repeats
        .examples
        .iter()
        .map(|(row, first)| format!("{row} repeats {first}"))
        .collect();
    examples.extend((repeats.count > examples.len()).then(|| "...".into()));
    let rule = match plan.duplicates {
        Some(Duplicates::First) => "The first value was kept",
        Some(Duplicates::Last) => "The last value was kept",
        _ => "No values differ",
    };
    line(
        "Times repeated",
        &if repeats.count == 0 {
            "0".into()
        } else {
            format!(
                "{} ({}). {rule}.",
                count(repeats.count),
                examples.join(", ")
            )
        },
    );
    if checked.conflicts.count() > 0 {
        let differing = count(checked.conflicts.count());
        line(
            "Left out",
            &format!("{differing} values that differ from an earlier or a stored one"),
        );
    }
    if checked.bad + rejected > 0 {
        line("Rows refused", &count(checked.bad + rejected));
        checked
            .flaws
            .iter()
            .for_each(|flaw| say!("  {}", with_flags(flaw)));
    }
    line("Fields", &count(contents.fields.iter().flatten().count()));
    contents.print_fields();
    report
        .notes
        .iter()
        .for_each(|note| line("Note", &with_flags(note)));
    if let Some(field) = checked.naming_field().filter(|_| !report.has_keys) {
        line(
            "Note",
            &(with_flags(&advice_for_naming_column(field)) + "."),
        );
    }
    if checked.conflicts.is_read_denied {
        line(
            "Note",
            "This key may not read, so the file was not compared with stored values, and overwrites them.",
        );
    }
    if plan.dry_run {
        let days = contents.span.map_or(1, |(first, last)| {
            1 + (last.as_second() - first.as_second()) as usize / 86_400
        });
        let has_index = target
            .domain
            .as_ref()
            .is_some_and(|domain| domain.time_index);
        let cost = estimate::import(
            contents.readings,
            contents.bytes,
            contents.write_units,
            days * things.len(),
            has_index,
        );
        line("Cost on AWS", &cost);
    }
}
