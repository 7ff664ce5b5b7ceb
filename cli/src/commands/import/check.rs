//! Checks the whole file before any row is sent, so that a bad file stores nothing.

use anyhow::{Result, bail, ensure};
use formats::{
    conflict::{advice_for_naming_column, may_name_a_source, names_a_source},
    file::ReadingsFile,
    options::FileOptions,
    report::FileReport,
    row::NameInterner,
    sentinels::SentinelDetector,
};
use series::{InputError, quote};

use super::{
    args::{Args, Duplicates},
    conflicts::{Conflicts, SpansByThing},
    contents::{Contents, TimeSpan},
    messages::with_flags,
    repeats::{RepeatFinder, Repeats, SeriesKey},
    rows::{CheckedRow, ValidRow, each_row},
    target::Target,
};
use crate::output::count;

pub const MAX_ERRORS_SHOWN: usize = 10;

/// What the check found out about a file.
pub struct CheckedFile {
    pub report: FileReport,
    pub contents: Contents,
    /// The rows that have the thing, time and key of an earlier row.
    pub repeats: Repeats,
    /// The rows that have the thing and time of an earlier row, whatever their key. They are looked
    /// for only where rows with different keys can overwrite each other: with `--replace`, and in
    /// line protocol, where such rows can share fields.
    pub same_time: Repeats,
    /// The values that differ from an earlier or a stored value. They are not looked for with
    /// `--duplicates last`.
    pub conflicts: Conflicts,
    pub is_line_protocol: bool,
    pub invalid_rows: usize,
    /// The errors of the first invalid rows.
    pub errors: Vec<InputError>,
}

/// What the first pass over the file collects.
#[derive(Default)]
struct Scan {
    tracks_same_time: bool,
    contents: Contents,
    repeats: RepeatFinder,
    same_time: RepeatFinder,
    sentinels: SentinelDetector,
    spans: SpansByThing,
    thing_ids: NameInterner,
    rows_name_things: bool,
    invalid_rows: usize,
    errors: Vec<InputError>,
}

impl Scan {
    fn add(&mut self, checked_row: CheckedRow) -> Result<()> {
        match checked_row {
            CheckedRow::Valid(valid) => self.add_valid(&valid)?,
            CheckedRow::Empty(row) => self.contents.add(row),
            CheckedRow::Invalid(error) => {
                self.invalid_rows += 1;
                if self.errors.len() < MAX_ERRORS_SHOWN {
                    self.errors.push(error);
                }
            }
        }
        Ok(())
    }

    fn add_valid(&mut self, &ValidRow { row, thing, .. }: &ValidRow) -> Result<()> {
        self.contents.add(row);
        self.sentinels.add(row);
        self.rows_name_things |= row.thing.is_some();
        if let Some(span) = self.spans.get_mut(thing) {
            span.include(row.at);
        } else {
            self.spans.insert(thing.clone(), TimeSpan::of(row.at));
        }

        let series = SeriesKey {
            thing: self.thing_ids.id(thing),
            key: row.key.unwrap_or(0),
        };
        self.repeats.add_row(series, row.at, row.place)?;
        if self.tracks_same_time && row.key.is_some() {
            let whole_thing = SeriesKey { key: 0, ..series };
            self.same_time.add_row(whole_thing, row.at, row.place)?;
        }
        Ok(())
    }
}

/// Checks the file. An error says why nothing may be stored.
pub fn check(
    file: &ReadingsFile,
    target: &mut Target,
    args: &Args,
    options: &FileOptions,
) -> Result<CheckedFile> {
    let is_line_protocol = matches!(file, ReadingsFile::Lines(_));
    let mut scan = Scan {
        tracks_same_time: args.replace || is_line_protocol,
        ..Scan::default()
    };
    let report = each_row(file, target, |checked_row| scan.add(checked_row))?;
    let mut checked = CheckedFile {
        report,
        contents: scan.contents,
        repeats: scan.repeats.finish()?,
        same_time: scan.same_time.finish()?,
        conflicts: Conflicts::default(),
        is_line_protocol,
        invalid_rows: scan.invalid_rows,
        errors: scan.errors,
    };

    checked.check_rows(args.partial)?;
    if args.duplicates == Some(Duplicates::Refuse) {
        checked.check_no_repeats()?;
    }
    if let Some(question) = scan.sentinels.describe_first_suspect(options) {
        bail!("nothing was stored: {}", with_flags(&question));
    }
    if args.duplicates != Some(Duplicates::Last) {
        // `--replace` overwrites stored readings, so the file is compared only with itself.
        if args.replace {
            scan.spans.clear();
        }
        checked.find_conflicts(file, target, &scan.spans)?;
        if args.duplicates == Some(Duplicates::First) {
            checked.recount_without_conflicts(file, target)?;
        } else {
            checked.check_no_conflicts(file, target)?;
        }
    }
    if !scan.rows_name_things && args.duplicates.is_none() {
        checked.check_single_source(options)?;
    }
    Ok(checked)
}

impl CheckedFile {
    /// Fails if no row is valid, or if some row is invalid and the import is not partial.
    fn check_rows(&self, is_partial: bool) -> Result<()> {
        let has_valid_rows = self.contents.readings > 0;
        let may_skip_invalid_rows = is_partial && has_valid_rows;
        if self.invalid_rows > 0 && !may_skip_invalid_rows {
            let mut errors: Vec<_> = self.errors.iter().map(with_flags).collect();
            if self.invalid_rows > errors.len() {
                errors.push("...".into());
            }
            let hint = if has_valid_rows {
                " --partial stores the others."
            } else {
                ""
            };
            bail!(
                "nothing was stored, because of bad rows: {}.{hint}\n  {}",
                count(self.invalid_rows),
                errors.join("\n  ")
            );
        }
        ensure!(has_valid_rows, "nothing was stored: the file has no values");
        Ok(())
    }

    fn check_no_repeats(&self) -> Result<()> {
        if let Some((later, earlier)) = self.repeats.examples.first() {
            bail!(
                "nothing was stored: {later} repeats the time of {earlier} (such rows: {}); \
                 --duplicates first or last would settle it",
                count(self.repeats.count)
            );
        }
        Ok(())
    }

    fn find_conflicts(
        &mut self,
        file: &ReadingsFile,
        target: &mut Target,
        spans: &SpansByThing,
    ) -> Result<()> {
        let has_repeated_times = self.repeats.count + self.same_time.count > 0;
        let fields = self.contents.field_names();
        self.conflicts = Conflicts::find(file, target, spans, &fields, has_repeated_times)?;
        Ok(())
    }

    fn check_no_conflicts(&self, file: &ReadingsFile, target: &mut Target) -> Result<()> {
        if let Some(conflict) = self.conflicts.first(file, target)? {
            bail!(
                "nothing was stored: {}, or --duplicates first to keep the earlier. Values that \
                 differ: {}",
                with_flags(&conflict.explain(self.report.has_bare_dates)),
                count(self.conflicts.count())
            );
        }
        Ok(())
    }

    /// Collects the statistics again, so that the summary describes only the values that are sent.
    fn recount_without_conflicts(
        &mut self,
        file: &ReadingsFile,
        target: &mut Target,
    ) -> Result<()> {
        if self.conflicts.count() == 0 {
            return Ok(());
        }
        let mut contents = Contents::default();
        each_row(file, target, |checked_row| {
            match checked_row {
                CheckedRow::Valid(valid) => {
                    let first_number = valid.value_numbers().start;
                    contents.add_filtered(valid.row, |position| {
                        !self.conflicts.contains(first_number + position)
                    });
                }
                CheckedRow::Empty(row) => contents.add(row),
                CheckedRow::Invalid(_) => {}
            }
            Ok(())
        })?;
        self.contents = contents;
        Ok(())
    }

    /// Fails if a column such as `sensor` varies. The rows then seem to come from several devices
    /// or variables, whose values would be mixed in the fields of one thing.
    fn check_single_source(&self, options: &FileOptions) -> Result<()> {
        if self.report.has_keys || self.contents.field_names().len() <= 1 {
            return Ok(());
        }
        let varying = || self.contents.varying_fields();
        let text_fields = varying().filter(|field| field.has_text);
        let id_fields = varying().filter(|field| field.name.to_lowercase().ends_with("id"));
        let source_field = text_fields
            .chain(id_fields)
            .map(|field| field.name.as_str())
            .find(|name| names_a_source(name) && !options.is_kept(name));
        if let Some(name) = source_field {
            bail!(
                "nothing was stored: {} varies, so the rows seem to be of several things or \
                 fields. {}. To store it as a field of one thing, give it as --keep",
                with_flags(&quote(name)),
                with_flags(&advice_for_naming_column(name))
            );
        }
        Ok(())
    }

    /// A varying field whose name suggests that it identifies things or fields. A field without
    /// text counts only if the file also repeats times.
    pub fn possible_source_field(&self) -> Option<&str> {
        self.contents
            .varying_fields()
            .filter(|field| field.has_text || self.repeats.count > 0)
            .map(|field| field.name.as_str())
            .find(|name| may_name_a_source(name))
    }
}
