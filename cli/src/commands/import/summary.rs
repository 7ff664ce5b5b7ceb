//! Prints the summary that ends every successful import and dry run.

use formats::conflict::advice_for_naming_column;
use runtime::escape_for_terminal;
use series::quote;

use super::{
    args::{Args, Duplicates},
    check::{CheckedFile, MAX_ERRORS_SHOWN},
    contents::{Contents, FieldStats},
    messages::with_flags,
    repeats::Repeats,
    target::Target,
};
use crate::{
    client::upload::Rejected,
    commands::estimate,
    output::{self, count},
    say,
};

/// The summary lists at most this many things, and this many fields.
const MAX_LISTED: usize = 40;
const SECONDS_PER_DAY: usize = 86_400;

/// `rejected` has the rows that passed the check but that the server refused.
pub fn print(
    args: &Args,
    wrappers: &[String],
    target: &Target,
    checked: &CheckedFile,
    rejected: &Rejected,
) {
    let contents = &checked.contents;
    print_line(
        "Read as",
        &describe_format(wrappers, &checked.report.format),
    );
    print_line("Time", &checked.report.time);
    if args.domain.is_some() || target.names_in_file.len() > 1 {
        print_line("Things", &describe_things(target));
    }
    print_stored_count(checked, rejected, args.dry_run);
    if let Some(span) = contents.span {
        print_line("Time span", &format!("{} to {}", span.first, span.last));
    }
    print_line("Cells missing", &describe_missing(contents));
    print_line(
        "Times repeated",
        &describe_repeats(&checked.repeats, args.duplicates),
    );
    print_rows_left_out(checked, rejected);
    print_fields(contents);
    print_notes(checked);
    if args.dry_run {
        print_line("Cost on AWS", &estimate_cost(contents, target));
    }
}

fn print_line(label: &str, text: &str) {
    say!("{:<16}{}", format!("{label}:"), escape_for_terminal(text));
}

fn describe_format(wrappers: &[String], mut format: &str) -> String {
    // A workbook is converted to CSV internally, which the user does not need to know.
    if wrappers.iter().any(|wrapper| wrapper.starts_with("xlsx")) {
        format = format
            .strip_prefix("CSV with commas, UTF-8, ")
            .unwrap_or(format);
    }
    let mut parts = wrappers.to_vec();
    parts.push(format.to_owned());
    parts.join(", ")
}

fn describe_things(target: &Target) -> String {
    let mut things: Vec<_> = target.names_in_file.iter().collect();
    things.sort();
    let mut listed = Vec::new();
    for (name, name_in_file) in things.iter().take(MAX_LISTED) {
        let name = name.to_string();
        if name == **name_in_file {
            listed.push(name);
        } else {
            listed.push(format!("{name} for {}", quote(name_in_file)));
        }
    }
    if things.len() > MAX_LISTED {
        listed.push("...".into());
    }
    format!("{} ({})", count(things.len()), listed.join(", "))
}

fn print_stored_count(checked: &CheckedFile, rejected: &Rejected, is_dry_run: bool) {
    let label = if checked.is_line_protocol {
        "Lines"
    } else if checked.report.has_keys {
        "Values"
    } else {
        "Readings"
    };
    let outcome = if is_dry_run {
        "would be stored; this dry run stored nothing"
    } else {
        "stored"
    };
    let not_stored = checked.repeats.count + rejected.count;
    let stored = checked.contents.readings.saturating_sub(not_stored);
    print_line(label, &format!("{} {outcome}", count(stored)));
}

fn describe_missing(contents: &Contents) -> String {
    let missing = count(contents.missing_values);
    if contents.empty_rows == 0 {
        return missing;
    }
    let empty_rows = count(contents.empty_rows);
    format!("{missing} (rows with no value at all: {empty_rows})")
}

fn describe_repeats(repeats: &Repeats, duplicates: Option<Duplicates>) -> String {
    if repeats.count == 0 {
        return "0".into();
    }
    let mut examples: Vec<_> = repeats
        .examples
        .iter()
        .map(|(later, earlier)| format!("{later} repeats {earlier}"))
        .collect();
    if repeats.count > examples.len() {
        examples.push("...".into());
    }
    let outcome = match duplicates {
        Some(Duplicates::First) => "The first value was kept",
        Some(Duplicates::Last) => "The last value was kept",
        Some(Duplicates::Refuse) | None => "No values differ",
    };
    format!(
        "{} ({}). {outcome}.",
        count(repeats.count),
        examples.join(", ")
    )
}

fn print_rows_left_out(checked: &CheckedFile, rejected: &Rejected) {
    if checked.conflicts.count() > 0 {
        let differing = count(checked.conflicts.count());
        let text = format!("{differing} values that differ from an earlier or a stored one");
        print_line("Left out", &text);
    }
    let refused_rows = checked.invalid_rows + rejected.count;
    if refused_rows > 0 {
        print_line("Rows refused", &count(refused_rows));
        let server_errors = rejected.examples.iter().take(MAX_ERRORS_SHOWN);
        for error in checked.errors.iter().chain(server_errors) {
            say!("  {}", with_flags(error));
        }
    }
}

fn print_fields(contents: &Contents) {
    print_line("Fields", &count(contents.fields().count()));
    let header = ["  field", "type", "values", "min", "max"].map(String::from);
    let mut rows = vec![header.to_vec()];
    rows.extend(contents.fields().take(MAX_LISTED).map(field_row));
    output::table(&rows);
}

fn field_row(field: &FieldStats) -> Vec<String> {
    let types = [
        field.has_numbers.then_some("number"),
        field.has_text.then_some("text"),
        field.has_booleans.then_some("boolean"),
        field.has_lists.then_some("list"),
    ];
    let types: Vec<_> = types.into_iter().flatten().collect();
    let mut row = vec![
        format!("  {}", field.name),
        types.join(", "),
        count(field.value_count),
    ];
    if field.has_numbers {
        row.extend([field.min.to_string(), field.max.to_string()]);
    }
    row
}

fn print_notes(checked: &CheckedFile) {
    for note in &checked.report.notes {
        print_line("Note", &with_flags(note));
    }
    if !checked.report.has_keys
        && let Some(field) = checked.possible_source_field()
    {
        let advice = with_flags(&advice_for_naming_column(field));
        print_line("Note", &format!("{advice}."));
    }
    if checked.conflicts.is_read_denied {
        print_line(
            "Note",
            "This key may not read, so the file was not compared with stored values, and \
             overwrites them.",
        );
    }
}

fn estimate_cost(contents: &Contents, target: &Target) -> String {
    let days = contents.span.map_or(1, |span| {
        let seconds = span.last.as_second() - span.first.as_second();
        1 + seconds as usize / SECONDS_PER_DAY
    });
    let day_blocks = days * target.names_in_file.len();
    let has_time_index = target
        .domain
        .as_ref()
        .is_some_and(|domain| domain.time_index);
    estimate::import(
        contents.readings,
        contents.stored_bytes,
        contents.write_units,
        day_blocks,
        has_time_index,
    )
}
