//! The pass that holds every row against the rules before any is sent.

use std::ops::ControlFlow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use formats::{
    conflict::{advice_for_naming_column, may_name_a_source, names_a_source},
    file::ReadingsFile,
    options::FileOptions,
    report::FileReport,
    row::{NameInterner, Row},
    sentinels::SentinelDetector,
};
use series::{InputError, quote};
use shared::metrics::MAX_ROW_BYTES;
use store::Name;

use super::{
    Args, Duplicates,
    args::with_flags,
    conflicts::{Conflicts, Spans},
    repeats::{RepeatFinder, Repeats},
    summary::Contents,
    target::Target,
};
use crate::output::count;

const FLAWS_SHOWN: usize = 10;
pub const TEMP_FILE_FULL: &str = "the temporary file cannot grow; set TMPDIR";

pub enum CheckedRow<'a> {
    /// With its number among those that have values.
    Reading(usize, &'a Row, &'a Name),
    Empty(&'a Row),
    Bad(InputError),
}

pub fn each_row(
    readings: &ReadingsFile,
    target: &mut Target,
    mut visit: impl FnMut(CheckedRow) -> Result<()>,
) -> Result<FileReport> {
    let mut number = 0;
    let mut outcome = Ok(());
    let mut sort = |row: Result<&Row, InputError>| match row {
        Err(flaw) => visit(CheckedRow::Bad(flaw)),
        Ok(row) if row.fields.is_empty() => visit(CheckedRow::Empty(row)),
        Ok(row) if row.stored_size() > MAX_ROW_BYTES => visit(CheckedRow::Bad(
            InputError::new("the fields of one thing at one time take at most 390 KiB")
                .at(row.place),
        )),
        Ok(row) => match target.check_row(row)? {
            Err(flaw) => visit(CheckedRow::Bad(flaw)),
            Ok(thing) => {
                number += 1;
                visit(CheckedRow::Reading(number - 1, row, thing))
            }
        },
    };
    let report = readings.read(&mut |row| {
        outcome = sort(row);
        if outcome.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    outcome.and(report.map_err(|error| anyhow!(with_flags(&error))))
}

pub struct Checked {
    pub report: FileReport,
    pub contents: Contents,
    /// Rows with the thing and time, and any key, of an earlier one.
    pub repeats: Repeats,
    /// Where rows have keys and replace, or can share fields: those with just the thing and time of an earlier one.
    pub same_time: Repeats,
    /// Values that differ from an earlier or a stored one. Not looked for where the last is to win.
    pub conflicts: Conflicts,
    pub is_lines: bool,
    pub bad: usize,
    pub flaws: Vec<InputError>,
}

/// Fails with the reason that nothing may be stored.
pub fn check(
    readings: &ReadingsFile,
    target: &mut Target,
    plan: &Args,
    options: &FileOptions,
) -> Result<Checked> {
    let mut contents = Contents::default();
    let mut bad = 0;
    let mut flaws = Vec::new();
    let mut repeats = RepeatFinder::default();
    let mut same_time = RepeatFinder::default();
    let mut sentinels = SentinelDetector::default();
    let mut spans = Spans::new();
    let mut things = NameInterner::default();
    let mut names_things = false;
    let is_lines = matches!(readings, ReadingsFile::Lines(_));
    let report = each_row(readings, target, |seen| {
        match seen {
            CheckedRow::Reading(_, row, thing) => {
                contents.add(row, |_| true);
                sentinels.add(row);
                names_things |= row.thing.is_some();
                match spans.get_mut(thing) {
                    Some((first, last)) => {
                        (*first, *last) = (row.at.min(*first), row.at.max(*last))
                    }
                    None => _ = spans.insert(thing.clone(), (row.at, row.at)),
                }
                let thing_id = things.id(thing);
                repeats
                    .add((thing_id, row.key.unwrap_or(0)), row.at, row.place)
                    .context(TEMP_FILE_FULL)?;
                if row.key.is_some() && (plan.replace || is_lines) {
                    same_time
                        .add((thing_id, 0), row.at, row.place)
                        .context(TEMP_FILE_FULL)?;
                }
            }
            CheckedRow::Empty(row) => contents.add(row, |_| true),
            CheckedRow::Bad(flaw) => {
                bad += 1;
                flaws.extend((flaws.len() < FLAWS_SHOWN).then_some(flaw));
            }
        }
        Ok(())
    })?;
    let mut checked = Checked {
        report,
        contents,
        repeats: repeats.finish()?,
        same_time: same_time.finish()?,
        conflicts: Conflicts::default(),
        is_lines,
        bad,
        flaws,
    };
    checked.check_rows(plan)?;
    if let Some(question) = sentinels.describe_first_suspect(options) {
        bail!("nothing was stored: {}", with_flags(&question));
    }
    if plan.replace {
        spans.clear();
    }
    if plan.duplicates != Some(Duplicates::Last) {
        checked.check_conflicts(readings, target, &spans, plan)?;
    }
    if !names_things && plan.duplicates.is_none() {
        checked.check_one_source(options)?;
    }
    Ok(checked)
}

impl Checked {
    fn check_rows(&self, plan: &Args) -> Result<()> {
        let mut flaws: Vec<_> = self.flaws.iter().map(with_flags).collect();
        flaws.extend((self.bad > flaws.len()).then(|| "...".into()));
        ensure!(
            self.bad == 0 || (plan.partial && self.contents.readings > 0),
            "nothing was stored, because of bad rows: {}.{}\n  {}",
            count(self.bad),
            if self.contents.readings > 0 {
                " --partial stores the others."
            } else {
                ""
            },
            flaws.join("\n  ")
        );
        ensure!(
            self.contents.readings > 0,
            "nothing was stored: the file has no values"
        );
        match self.repeats.examples.first() {
            Some((row, first)) if plan.duplicates == Some(Duplicates::Refuse) => bail!(
                "nothing was stored: {row} repeats the time of {first} (such rows: {}); --duplicates first or last \
                 would settle it",
                count(self.repeats.count)
            ),
            _ => Ok(()),
        }
    }

    /// Fails on differing values for one instant, unless the first is to win. Then the summary leaves the others out.
    fn check_conflicts(
        &mut self,
        readings: &ReadingsFile,
        target: &mut Target,
        spans: &Spans,
        plan: &Args,
    ) -> Result<()> {
        let has_repeated_times = self.repeats.count + self.same_time.count > 0;
        self.conflicts = Conflicts::find(
            readings,
            target,
            spans,
            &self.contents.field_names(),
            has_repeated_times,
        )?;
        if plan.duplicates != Some(Duplicates::First) {
            let Some(conflict) = self.conflicts.example(readings, target)? else {
                return Ok(());
            };
            bail!(
                "nothing was stored: {}, or --duplicates first to keep the earlier. Values that differ: {}",
                with_flags(&conflict.explain(self.report.has_bare_dates)),
                count(self.conflicts.count())
            );
        }
        if self.conflicts.count() > 0 {
            let mut contents = Contents::default();
            let mut value_number = 0;
            each_row(readings, target, |seen| {
                match seen {
                    CheckedRow::Reading(_, row, _) => {
                        contents.add(row, |index| !self.conflicts.has(value_number + index));
                        value_number += row.fields.len();
                    }
                    CheckedRow::Empty(row) => contents.add(row, |_| true),
                    CheckedRow::Bad(_) => {}
                }
                Ok(())
            })?;
            self.contents = contents;
        }
        Ok(())
    }

    /// Fails if the rows of several devices or variables would be mixed in one thing's fields.
    fn check_one_source(&self, options: &FileOptions) -> Result<()> {
        let identifiers = self
            .contents
            .varying_fields(false)
            .filter(|name| name.to_lowercase().ends_with("id"));
        let mut candidates = self.contents.varying_fields(true).chain(identifiers);
        match candidates.find(|name| names_a_source(name) && !options.is_kept(name)) {
            Some(name) if !self.report.has_keys && self.contents.field_names().len() > 1 => bail!(
                "nothing was stored: {} varies, so the rows seem to be of several things or fields. {}. To store it as \
                 a field of one thing, give it as --keep",
                with_flags(&quote(name)),
                with_flags(&advice_for_naming_column(name))
            ),
            _ => Ok(()),
        }
    }

    /// A field whose name says that it tells things or fields apart.
    pub fn naming_field(&self) -> Option<&str> {
        self.contents
            .varying_fields(self.repeats.count == 0)
            .find(|name| may_name_a_source(name))
    }
}
