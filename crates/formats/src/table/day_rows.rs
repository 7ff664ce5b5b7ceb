//! Tables with one row for each day and one column for each time of day, as utilities export them.

use jiff::{SignedDuration, civil::Time};

use super::layout::Layout;
use crate::{dates::parse, options::FileOptions};

/// The name of the field that the cells of such a table are stored in.
pub const FIELD_NAME: &str = "value";
const HOUR_PREFIXES: [&str; 10] = [
    "", "h", "hr", "he", "hour", "stunde", "uur", "heure", "hora", "ora",
];
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// The columns that are named after a time of day, each with its time after midnight. Empty for any
/// other table.
pub fn find(layout: &Layout, options: &FileOptions) -> Vec<(usize, SignedDuration)> {
    if !layout.time.is_date_only {
        return Vec::new();
    }
    let mut columns = columns_named_by_clock(&layout.names);
    if columns.len() < 2 {
        columns = columns_numbered_by_interval(&layout.names);
    }
    if columns.is_empty() {
        columns = columns_that_split_the_day(&layout.names);
    }
    let is_declared_field = |(column, _): &(usize, SignedDuration)| {
        options.number.contains(&layout.names[*column])
            || options.text.contains(&layout.names[*column])
    };
    if columns.iter().any(is_declared_field) {
        Vec::new()
    } else {
        columns
    }
}

/// Finds names such as `06:00`, `6 AM`, `06:00-06:15` or `06:00 (kWh)`. For a span, the start is
/// used.
fn columns_named_by_clock(names: &[String]) -> Vec<(usize, SignedDuration)> {
    let mut columns: Vec<(usize, SignedDuration)> = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let Some(mut start) = start_of(name) else {
            continue;
        };
        // `23:30` followed by `00:00` runs into the next day.
        if columns
            .last()
            .is_some_and(|(_, previous)| *previous - start > DAY / 2)
        {
            start += DAY;
        }
        columns.push((column, start));
    }
    columns
}

fn start_of(name: &str) -> Option<SignedDuration> {
    let name = name.split(['(', '[']).next().unwrap_or(name).trim();
    let without_dash = name
        .split_once([' ', '_'])
        .filter(|(start, end)| start.contains(':') && end.contains(':'));
    let (start, end) = name
        .split_once(['-', '–'])
        .or(name.split_once(" to "))
        .or(without_dash)
        .unwrap_or((name, name));
    let is_span = start.len() < name.len();
    let since_midnight = |clock: &str| {
        let clock = clock.trim();
        let is_clock =
            clock.contains(':') || clock.ends_with(['m', 'M']) || (is_span && clock.contains('.'));
        let text = format!("2000-01-01 {clock}");
        let parsed = parse::date_time(&text).filter(|_| is_clock)?;
        Some(if parsed.is_next_day {
            DAY
        } else {
            parsed.time?.duration_since(Time::MIN)
        })
    };
    since_midnight(end).and(since_midnight(start))
}

/// Finds names such as `0600`, `06-12`, `6h` or `06h00`. Such names can mean other things, so they
/// count only if they split a day into equal parts.
fn columns_that_split_the_day(names: &[String]) -> Vec<(usize, SignedDuration)> {
    let start_of = |name: &str| {
        let start = name.split(['-', '–']).next()?.trim();
        let (hours, minutes) = match start.split_once('h') {
            Some(parts) => parts,
            None if start.len() == 4 => start.split_at_checked(2)?,
            None if start.len() < name.len() => (start, ""),
            None => return None,
        };
        let minutes = if minutes.is_empty() {
            0
        } else {
            minutes.parse::<u8>().ok()?
        };
        Some(SignedDuration::from_mins(
            i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes),
        ))
    };
    let columns = Vec::from_iter(
        names
            .iter()
            .enumerate()
            .filter_map(|(column, name)| Some((column, start_of(name)?))),
    );
    if columns.len() < 3 {
        return Vec::new();
    }
    let part = DAY / columns.len() as i32;
    let splits_the_day =
        columns[0].1 <= part && columns.windows(2).all(|pair| pair[1].1 - pair[0].1 == part);
    if splits_the_day { columns } else { Vec::new() }
}

/// Finds names that number the hours, half hours or quarter hours of a day, such as `H1` to `H24`.
fn columns_numbered_by_interval(names: &[String]) -> Vec<(usize, SignedDuration)> {
    let number = |name: &String| {
        let (prefix, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let prefix = prefix.trim_end_matches([' ', '_']).to_lowercase();
        digits
            .parse::<i64>()
            .ok()
            .filter(|_| HOUR_PREFIXES.contains(&prefix.as_str()))
    };
    let numbered = Vec::from_iter(
        names
            .iter()
            .enumerate()
            .filter_map(|(column, name)| Some((column, number(name)?))),
    );
    // The extra columns are for the day on which the clocks go back.
    let minutes = match numbered.len() {
        24 | 25 => 60,
        48 | 50 => 30,
        96 | 100 => 15,
        _ => return Vec::new(),
    };
    let first = numbered[0].1;
    if first > 1
        || !numbered
            .iter()
            .zip(first..)
            .all(|((_, number), expected)| *number == expected)
    {
        return Vec::new();
    }
    numbered
        .iter()
        .map(|(column, number)| {
            (
                *column,
                SignedDuration::from_mins((number - first) * minutes),
            )
        })
        .collect()
}
