//! `thingstead import`: checks every row of a file, and uploads the rows only if the check passes.

mod args;
mod check;
mod conflicts;
mod contents;
mod input;
mod labels;
mod messages;
mod repeats;
mod resume;
mod rows;
mod send;
mod summary;
mod target;

use anyhow::{Result, anyhow, ensure};
use formats::file::ReadingsFile;

pub use self::{
    args::{Args, EXAMPLES},
    input::Input,
};
use self::{
    labels::ThingUpdates,
    messages::with_flags,
    send::Transfer,
    target::{Server, Target},
};
use crate::{
    client::{Client, status_of, upload::Rejected},
    output,
};

pub fn run(args: Args) -> Result<()> {
    let input = Input::new(&args.file, args.file_flags.sheet.as_deref())?;
    // A dry run also works without a token or a server.
    let client = match Client::new(&args.client) {
        Ok(client) => Some(client),
        Err(_) if args.dry_run => None,
        Err(error) => return Err(error),
    };
    let server = match (&client, &args.domain) {
        (Some(client), Some(domain)) => Some(Server { client, domain }),
        _ => None,
    };
    let mut target = open_target(server, &args)?;
    target.require_not_suspended()?;

    let has_many_things = args.thing.is_none();
    let options = args.file_flags.to_options(target.zone(), has_many_things);
    let mut file =
        ReadingsFile::open(&input, &options).map_err(|error| anyhow!(with_flags(&error)))?;
    let thing_updates = match &mut file {
        ReadingsFile::Lines(lines) => ThingUpdates::plan(lines, &mut target, args.thing.as_ref())?,
        _ => ThingUpdates::default(),
    };
    match_existing_field_names(&mut file, &target)?;
    let checked = check::check(&file, &mut target, &args, &options)?;

    let mut rejected = Rejected::default();
    if let Some(server) = server.filter(|_| !args.dry_run) {
        let is_zone_known = options.zone_is_given || target.domain.is_some();
        ensure!(
            is_zone_known || !checked.report.needs_zone,
            "the times are local, and this key may not read the domain's zone; give --tz"
        );
        let transfer = Transfer::new(server, &args, &input, &checked, &mut target)?;
        rejected = transfer.send(&file, &mut target)?;
        thing_updates.save(server)?;
        transfer.finish();
    }
    summary::print(&args, &input.wrappers, &target, &checked, &rejected);
    Ok(())
}

/// Reads the domain's settings. A dry run goes on without them if it has no server to ask.
fn open_target<'a>(server: Option<Server<'a>>, args: &'a Args) -> Result<Target<'a>> {
    if server.is_some() {
        match Target::new(server, args.thing.as_ref()) {
            Err(error) if args.dry_run && status_of(&error).is_none() => {}
            result => return result,
        }
    }
    output::warning(
        "with no domain on a server to ask, its zone and its limits on times are not applied",
    );
    Target::new(None, args.thing.as_ref())
}

/// The field names of a Flux export can omit the measurement. If the things already have fields
/// with that measurement from line protocol, the names keep it, so that the same fields continue.
fn match_existing_field_names(file: &mut ReadingsFile, target: &Target) -> Result<()> {
    if let ReadingsFile::Flux(flux) = file
        && let Some(measurement) = &flux.omitted_measurement
        && target.has_measurement(&flux.things, measurement)?
    {
        flux.omitted_measurement = None;
    }
    Ok(())
}
