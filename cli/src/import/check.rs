//! The pass that holds every row against the rules before any is sent.

use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use formats::{
    file::{Readings, Report},
    row::Row,
};
use series::{Flaw, quote};
use shared::{Name, metrics::MOST_ROW_BYTES};

use super::{
    Args, Duplicates,
    args::with_flags,
    repeats::{Finder, Repeats},
    summary::Contents,
    target::Target,
};
use crate::output::{count, printable};

const FLAWS_SHOWN: usize = 10;
/// A column of text with such a word in its name may tell the rows of one time apart.
const NAMING_WORDS: &str = "id key name entity device sensor station field variable parameter metric measurement tag \
                            topic channel node location room site type";

pub enum Seen<'a> {
    /// With its number among those that have values.
    Reading(usize, &'a Row, &'a Name),
    Empty(&'a Row),
    Bad(Flaw),
}

pub fn each_row(readings: &Readings, target: &mut Target, mut visit: impl FnMut(Seen) -> Result<()>) -> Result<Report> {
    let (mut number, mut outcome) = (0, Ok(()));
    let mut sort = |row: Result<&Row, Flaw>| match row {
        Err(flaw) => visit(Seen::Bad(flaw)),
        Ok(row) if row.fields.is_empty() => visit(Seen::Empty(row)),
        Ok(row) if row.stored_size() > MOST_ROW_BYTES => {
            visit(Seen::Bad(Flaw::new("the fields of one thing at one time take at most 390 KiB").at(row.place)))
        }
        Ok(row) => match target.admit(row)? {
            Err(flaw) => visit(Seen::Bad(flaw)),
            Ok(thing) => {
                number += 1;
                visit(Seen::Reading(number - 1, row, thing))
            }
        },
    };
    let report = readings.read(&mut |row| {
        outcome = sort(row);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.and(report.map_err(|error| anyhow!(with_flags(&error))))
}

pub struct Checked {
    pub report: Report,
    pub contents: Contents,
    /// Rows with the thing and time, and any key, of an earlier one.
    pub repeats: Repeats,
    /// Where rows have keys and replace, or can share fields: those with just the thing and time of an earlier one.
    pub same_time: Repeats,
    pub is_lines: bool,
    pub bad: usize,
    pub flaws: Vec<Flaw>,
}

pub fn check(readings: &Readings, target: &mut Target, plan: &Args) -> Result<Checked> {
    let (mut contents, mut bad, mut flaws) = (Contents::default(), 0, Vec::new());
    let (mut repeats, mut same_time) = (Finder::default(), Finder::default());
    let is_lines = matches!(readings, Readings::Lines(_));
    let no_room = "the temporary file cannot grow; set TMPDIR";
    let report = each_row(readings, target, |seen| {
        match seen {
            Seen::Reading(_, row, _) => {
                contents.add(row);
                repeats.add((row.thing.unwrap_or(0), row.key.unwrap_or(0)), row.at, row.place).context(no_room)?;
                if row.key.is_some() && (plan.replace || is_lines) {
                    same_time.add((row.thing.unwrap_or(0), 0), row.at, row.place).context(no_room)?;
                }
            }
            Seen::Empty(row) => contents.add(row),
            Seen::Bad(flaw) => {
                bad += 1;
                flaws.extend((flaws.len() < FLAWS_SHOWN).then_some(flaw));
            }
        }
        Ok(())
    })?;
    let (repeats, same_time) = (repeats.finish()?, same_time.finish()?);
    if plan.duplicates == Some(Duplicates::First) && repeats.count > 0 {
        contents = Contents::default();
        each_row(readings, target, |seen| {
            match seen {
                Seen::Reading(number, row, _) if !repeats.has(number) => contents.add(row),
                Seen::Empty(row) => contents.add(row),
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(Checked { report, contents, repeats, same_time, is_lines, bad, flaws })
}

impl Checked {
    /// Fails with the reason that nothing may be stored.
    pub fn verdict(&self, plan: &Args) -> Result<()> {
        let mut flaws: Vec<_> = self.flaws.iter().map(with_flags).collect();
        flaws.extend((self.bad > flaws.len()).then(|| "...".into()));
        ensure!(
            self.bad == 0 || (plan.partial && self.contents.readings > 0),
            "nothing was stored, because of bad rows: {}.{}\n  {}",
            count(self.bad),
            if self.contents.readings > 0 { " --partial stores the others." } else { "" },
            flaws.join("\n  ")
        );
        ensure!(self.contents.readings > 0, "nothing was stored: the file has no values");
        let Some((row, first)) = self.repeats.examples.first() else { return Ok(()) };
        let repeats =
            format!("nothing was stored: {row} repeats the time of {first} (such rows: {})", count(self.repeats.count));
        ensure!(plan.duplicates != Some(Duplicates::Refuse), "{repeats}; --duplicates first or last would settle it");
        // Many repeats are no accident.
        let are_many = self.repeats.count * 4 >= self.contents.readings;
        let cause = match self.naming_field().or(self.contents.varying_fields(true).next().filter(|_| are_many)) {
            _ if plan.duplicates.is_some() || self.is_lines => return Ok(()),
            None if are_many && self.report.has_bare_dates => {
                "If another column has the time of day, give --time-field DATE,TIME".into()
            }
            Some(name) => if_naming(name),
            None => return Ok(()),
        };
        bail!("{repeats}. {cause}. Otherwise give --duplicates last or first")
    }

    /// A field whose name says that it tells things or fields apart.
    pub fn naming_field(&self) -> Option<&str> {
        let is_naming =
            |part: &str| NAMING_WORDS.split(' ').any(|word| part == word || part.strip_suffix("id") == Some(word));
        self.contents
            .varying_fields(self.repeats.count == 0)
            .find(|name| name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(is_naming))
    }
}

pub fn if_naming(field: &str) -> String {
    let field = printable(&quote(field));
    format!(
        "If {field} names the thing, give it as --thing-field; if it names the field, as --key-field with --value-field"
    )
}
