//! `thingstead export`.

mod spool;

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use formats::table::write::CsvWriter;

use self::spool::{Order, Spool};
use crate::{
    client::{self, Client},
    output,
    selection::ReadingFilter,
};

/// As many as a spreadsheet and `import` read. Every row has a comma for each.
const MAX_COLUMNS: usize = 16_384;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Ndjson,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: ReadingFilter,
    /// CSV has a column for every field, so it starts only once all readings are in a temporary file
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// Order by thing and then by time, so that NDJSON needs no temporary file [default: by time and then by thing]
    #[arg(long)]
    by_thing: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let selection = &args.selection;
    let is_across = selection.only_thing().is_none();
    // Among several things the API only warns of an unknown name, and the file would look whole without it.
    for thing in selection.thing.iter().filter(|_| is_across) {
        let path = format!("/v1/domains/{}/things/{thing}", selection.domain);
        client
            .get(&path)
            .with_context(|| format!("the thing `{thing}` cannot be exported"))?;
    }
    // In time order, the server would read every thing for every page. So the sorting is done here.
    let path = selection.path(
        "",
        false,
        [
            ("limit", Some("10000".into())),
            ("by", is_across.then(|| "thing".into())),
        ],
    );
    let order = if is_across && !args.by_thing {
        Order::ByTime
    } else {
        Order::AsReceived
    };

    let is_terminal = io::stdout().is_terminal();
    let bar = if is_terminal {
        indicatif::ProgressBar::hidden()
    } else {
        output::progress(None)
    };
    let download = |take: &mut dyn FnMut(&str) -> Result<()>| {
        client.lines(&path, |line| {
            take(line).map(|()| true).inspect(|_| bar.inc(1))
        })
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let mut print = |line: &str| -> Result<()> {
        if is_terminal {
            writeln!(out, "{}", runtime::escape_for_terminal(line))?
        } else {
            writeln!(out, "{line}")?
        }
        Ok(())
    };
    match (args.format, order) {
        (Format::Ndjson, Order::AsReceived) => download(&mut print)?,
        (Format::Ndjson, Order::ByTime) => {
            let mut spool = Spool::new(order)?;
            download(&mut |line| spool.push(line))?;
            spool.drain(&mut print)?;
        }
        (Format::Csv, _) => {
            let mut sheet = CsvWriter::default();
            let first = ["timestamp"]
                .into_iter()
                .chain(is_across.then_some("thing"));
            sheet.add_columns(
                first.chain(
                    selection
                        .field
                        .iter()
                        .chain(&selection.fields)
                        .map(String::as_str),
                ),
            );
            let mut spool = Spool::new(order)?;
            download(&mut |line| {
                sheet.add(line)?;
                ensure!(
                    sheet.width() <= MAX_COLUMNS,
                    "the file would have over {} columns; choose some with --field, or use --format ndjson",
                    output::count(MAX_COLUMNS)
                );
                spool.push(line)
            })?;
            print_csv(&sheet, spool, &mut print)?;
        }
    }
    Ok(out.flush()?)
}

fn print_csv(
    sheet: &CsvWriter,
    spool: Spool,
    print: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut print_row = |row: &[u8]| print(str::from_utf8(row.strip_suffix(b"\n").unwrap_or(row))?);
    let mut row = Vec::new();
    sheet.write_header(&mut row);
    print_row(&row)?;
    spool.drain(|line| {
        row.clear();
        sheet.write_row(line, &mut row)?;
        print_row(&row)
    })
}
