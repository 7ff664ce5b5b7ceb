//! `thingstead export`.

use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Seek, Write};

use anyhow::{Context, Result};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use formats::table::write::Sheet;

use crate::{
    client::{self, Client},
    output,
    selection::Selection,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Ndjson,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// CSV has a column for every field, so it starts only once all readings are in a temporary file
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let (client, selection) = (Client::new(&args.client)?, &args.selection);
    // Among several things the API only warns of an unknown name, and the file would look whole without it.
    for thing in selection.thing.iter().filter(|_| selection.only_thing().is_none()) {
        let path = format!("/v1/domains/{}/things/{thing}", selection.domain);
        client.get(&path).with_context(|| format!("the thing `{thing}` cannot be exported"))?;
    }
    let (path, mut out) =
        (selection.path("", false, [("limit", Some("10000".into()))]), BufWriter::new(io::stdout().lock()));
    let bar = if io::stdout().is_terminal() { indicatif::ProgressBar::hidden() } else { output::progress(None) };
    let download = |take: &mut dyn FnMut(&str) -> Result<()>| {
        client.lines(&path, |line| take(line).map(|()| true).inspect(|_| bar.inc(1)))
    };
    if let Format::Ndjson = args.format {
        download(&mut |line| Ok(writeln!(out, "{line}")?))?;
        return Ok(out.flush()?);
    }
    let (mut sheet, spool) = (Sheet::default(), tempfile::tempfile().context("no temporary file can be made")?);
    let first = ["timestamp"].into_iter().chain(selection.only_thing().is_none().then_some("thing"));
    sheet.add_columns(first.chain(selection.field.iter().chain(&selection.fields).map(String::as_str)));
    let mut spool = BufWriter::new(GzEncoder::new(spool, Compression::fast()));
    download(&mut |line| {
        sheet.add(line)?;
        writeln!(spool, "{line}").context("the temporary file cannot grow; set TMPDIR, or use --format ndjson")
    })?;
    let (mut spool, mut row) = (spool.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?, Vec::new());
    spool.rewind()?;
    sheet.write_header(&mut row);
    for line in BufReader::new(GzDecoder::new(spool)).lines() {
        sheet.write_row(&line?, &mut row)?;
        out.write_all(&row)?;
        row.clear();
    }
    out.write_all(&row)?;
    Ok(out.flush()?)
}
