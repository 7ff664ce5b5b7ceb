//! `thingstead import`: check every row, and only then send them.

mod args;
mod check;
mod conflicts;
mod input;
mod labels;
mod repeats;
mod resume;
mod summary;
mod target;

use anyhow::{Context, Result, anyhow, ensure};
use check::{Checked, CheckedRow, each_row};
use formats::file::ReadingsFile;
use labels::Labels;
use resume::ResumeFile;
use target::Target;

use self::args::Duplicates;
use crate::{
    client::{
        Client, status_of,
        upload::{self, Rejected, Upload},
    },
    output::{self, count},
};

pub use args::{Args, EXAMPLES, with_flags};
pub use input::Input;

pub fn run(args: Args) -> Result<()> {
    let input = Input::new(&args.file, args.file_flags.sheet.as_deref())?;
    let client = Client::new(&args.client);
    let server = client.as_ref().ok().zip(args.domain.as_ref());
    let mut target = match (Target::new(server, args.thing.as_ref()), &client) {
        (Err(error), _) if !args.dry_run || status_of(&error).is_some() => return Err(error),
        (_, Err(error)) if !args.dry_run => return Err(anyhow!("{error:#}")),
        (Ok(target), Ok(_)) if server.is_some() => target,
        _ => {
            eprintln!(
                "warning: with no domain on a server to ask, its zone and its limits on times are not applied"
            );
            Target::new(None, args.thing.as_ref())?
        }
    };
    let options = args
        .file_flags
        .clone()
        .options(target.zone(), args.thing.is_none());
    let mut readings =
        ReadingsFile::open(&input, &options).map_err(|error| anyhow!(with_flags(&error)))?;
    let labels = match &mut readings {
        ReadingsFile::Lines(file) => Labels::plan(file, &mut target, args.thing.as_ref())?,
        _ => Labels::default(),
    };
    // History must continue the series that the things' own writes of line protocol have begun.
    if let ReadingsFile::Flux(file) = &mut readings
        && let Some(measurement) = &file.omitted_measurement
        && target.has_measurement(&file.things, measurement)?
    {
        file.omitted_measurement = None;
    }
    let mut checked = check::check(&readings, &mut target, &args, &options)?;
    let mut rejected = Rejected::default();
    if let Some((client, domain)) = server.filter(|_| !args.dry_run) {
        let zone_is_known =
            options.zone_is_given || target.domain.is_some() || !checked.report.needs_zone;
        ensure!(
            zone_is_known,
            "the times are local, and this key may not read the domain's zone; give --tz"
        );
        let only = args
            .thing
            .clone()
            .map(|thing| target.resolve(thing))
            .transpose()?;
        let thing = only.map_or_else(String::new, |thing| format!("/things/{thing}"));
        let path = format!("/v1/domains/{domain}{thing}/metrics");
        // With the count, since the domain's rules decide which rows are numbered.
        let context = (
            &client.url,
            &path,
            &args.file_flags,
            args.duplicates,
            args.replace,
            checked.contents.readings,
        );
        let bookmark = ResumeFile::new(&input.fingerprint(&format!("{context:?}"))?);
        let upload = Upload::new(
            client,
            path,
            args.replace,
            args.partial,
            output::progress(Some(checked.contents.readings)),
        );
        rejected = send(&readings, &mut target, &args, &checked, upload, &bookmark).with_context(|| {
            let stored = count(bookmark.rows().unwrap_or(0));
            format!("the import stopped with the first {stored} rows stored, and perhaps some more; --resume goes on")
        })?;
        labels.save(client, domain)?;
        bookmark.remove();
    }
    checked.flaws.extend(rejected.flaws.into_iter().take(10));
    summary::print(&args, &input.wrappers, &target, &checked, rejected.count);
    Ok(())
}

fn send(
    readings: &ReadingsFile,
    target: &mut Target,
    args: &Args,
    checked: &Checked,
    mut upload: Upload,
    bookmark: &ResumeFile,
) -> Result<Rejected> {
    let done = bookmark.rows().filter(|_| args.resume).unwrap_or(0);
    match done {
        0 if args.resume => {
            eprintln!(
                "No interrupted import of this file with these settings is known. Starting at its first row."
            )
        }
        0 => bookmark.remove(),
        _ => eprintln!("Resuming after the first {} rows.", count(done)),
    }
    upload.bar.set_position(done as u64);
    let mut value_number = 0;
    each_row(readings, target, |seen| {
        let CheckedRow::Reading(number, row, thing) = seen else {
            return Ok(());
        };
        let first_value = value_number;
        value_number += row.fields.len();
        // There are conflicts only with --duplicates first, which leaves the later values out.
        let kept = row
            .fields
            .iter()
            .zip(first_value..)
            .filter(|(_, number)| !checked.conflicts.has(*number));
        let mut fields = kept
            .map(|((name, value), _)| (&row.names[*name], value))
            .peekable();
        if number < done || fields.peek().is_none() {
            return Ok(());
        }
        let follows = checked.repeats.has(number) || checked.same_time.has(number);
        if upload.push(
            row.place,
            &upload::time_and_thing_json(row.at, Some(thing)),
            fields,
            follows,
        )? {
            upload.flush()?;
            bookmark.save(number + 1);
        }
        Ok(())
    })?;
    upload.finish()
}
