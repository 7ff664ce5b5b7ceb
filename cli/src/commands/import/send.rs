//! The last pass over the file, which uploads the rows and records how far it got.

use anyhow::{Context, Result};
use formats::file::ReadingsFile;

use super::{
    args::Args,
    check::CheckedFile,
    input::Input,
    resume::ResumeFile,
    rows::{CheckedRow, ValidRow, each_row},
    target::{Server, Target},
};
use crate::{
    client::{
        Client, paths,
        upload::{Reading, Rejected, Upload, UploadOptions},
    },
    output::{self, count},
};

/// The resumable upload of a file that has passed the check.
pub struct Transfer<'a> {
    client: &'a Client,
    args: &'a Args,
    checked: &'a CheckedFile,
    path: String,
    resume_file: ResumeFile,
}

impl<'a> Transfer<'a> {
    pub fn new(
        server: Server<'a>,
        args: &'a Args,
        input: &Input,
        checked: &'a CheckedFile,
        target: &mut Target,
    ) -> Result<Self> {
        let only_thing = match &args.thing {
            Some(thing) => Some(target.resolve(thing.clone())?),
            None => None,
        };
        let path = paths::metrics(server.domain, only_thing.as_deref());
        // An import resumes only with the same settings. They include the number of valid rows,
        // because the domain's limits decide which rows are valid, and so how rows are numbered.
        let settings = (
            &server.client.url,
            &path,
            &args.file_flags,
            args.duplicates,
            args.replace,
            checked.contents.readings,
        );
        let resume_file = ResumeFile::new(&input.fingerprint(&format!("{settings:?}"))?);
        Ok(Self {
            client: server.client,
            args,
            checked,
            path,
            resume_file,
        })
    }

    /// Uploads the rows, and returns those that the server rejected.
    pub fn send(&self, file: &ReadingsFile, target: &mut Target) -> Result<Rejected> {
        self.send_rows(file, target).with_context(|| {
            let stored = count(self.resume_file.stored_rows().unwrap_or(0));
            format!(
                "the import stopped with the first {stored} rows stored, and perhaps some more; \
                 --resume goes on"
            )
        })
    }

    /// Marks the import as complete, so that it can no longer be resumed.
    pub fn finish(self) {
        self.resume_file.remove();
    }

    fn send_rows(&self, file: &ReadingsFile, target: &mut Target) -> Result<Rejected> {
        let checked = self.checked;
        let progress = output::progress(Some(checked.contents.readings));
        let rows_to_skip = self.rows_to_skip();
        progress.set_position(rows_to_skip as u64);
        let options = UploadOptions {
            replace: self.args.replace,
            partial: self.args.partial,
        };
        let mut upload = Upload::new(self.client, self.path.clone(), options, progress);
        each_row(file, target, |checked_row| {
            let CheckedRow::Valid(valid) = checked_row else {
                return Ok(());
            };
            if valid.number < rows_to_skip {
                return Ok(());
            }
            let reading = self.to_reading(&valid);
            if reading.fields.is_empty() {
                return Ok(());
            }
            if checked.repeats.contains(valid.number) || checked.same_time.contains(valid.number) {
                upload.push_repeat(&reading)?;
            } else {
                upload.push(&reading)?;
            }
            if upload.is_full() {
                upload.flush()?;
                self.resume_file.save(valid.number + 1);
            }
            Ok(())
        })?;
        upload.finish()
    }

    /// How many rows an interrupted import has stored already. An import that starts from the
    /// first row discards that record.
    fn rows_to_skip(&self) -> usize {
        if !self.args.resume {
            self.resume_file.remove();
            return 0;
        }
        let stored = self.resume_file.stored_rows().unwrap_or(0);
        if stored == 0 {
            eprintln!(
                "No interrupted import of this file with these settings is known. Starting at its \
                 first row."
            );
        } else {
            eprintln!("Resuming after the first {} rows.", count(stored));
        }
        stored
    }

    /// Leaves out conflicting values. A file with conflicts is sent only with `--duplicates first`.
    fn to_reading<'r>(&self, valid: &ValidRow<'r>) -> Reading<'r> {
        let row = valid.row;
        let mut fields = Vec::with_capacity(row.fields.len());
        for ((name_id, value), number) in row.fields.iter().zip(valid.value_numbers()) {
            if !self.checked.conflicts.contains(number) {
                fields.push((&row.names[*name_id], value));
            }
        }
        Reading {
            location: row.place,
            at: row.at,
            thing: valid.thing,
            fields,
        }
    }
}
