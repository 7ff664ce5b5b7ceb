//! `thingstead export`: writes readings or aggregates to standard output, as CSV or NDJSON.

mod catalog;
mod readable;
mod spool;

use std::{
    io::{self, BufWriter, IsTerminal, StdoutLock, Write},
    ops::ControlFlow,
};

use anyhow::{Context, Result, ensure};
use formats::table::write::CsvWriter;
use indicatif::ProgressBar;
use runtime::escape_for_terminal;

use self::{
    readable::ReadableCsv,
    spool::{Order, Spool},
};
use crate::{
    aggregate_flags::AggregateFlags,
    client::{self, Client, paths},
    output,
    selection::ReadingFilter,
};

/// Spreadsheets and `import` read no more columns than this. The limit also bounds the file's size,
/// since every row has a comma for every column.
const MAX_COLUMNS: usize = 16_384;
/// Without this mark, Excel reads a CSV file in a legacy encoding, and garbles units such as °C.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    Ndjson,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: ReadingFilter,
    /// The output format. CSV needs all field names for its header, so its output starts only once
    /// all readings are in a temporary file
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// Order by thing and then by time, so that NDJSON needs no temporary file [default: by time
    /// and then by thing]
    #[arg(long)]
    by_thing: bool,
    /// Write CSV for people, with local times, display names and units [default: a file that
    /// `import` reads back]
    // A calibration can convert a value, so a stored value need not be in the field's unit.
    #[arg(long, conflicts_with = "raw")]
    readable: bool,
    #[command(flatten)]
    aggregate: AggregateFlags,
    #[command(flatten)]
    client: client::Args,
}

impl Args {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.readable || self.format == Format::Csv,
            "--readable writes CSV, so it cannot be used with --format ndjson"
        );
        ensure!(
            !(self.by_thing && self.aggregate.is_given()),
            "--by-thing only sorts readings; for each thing's aggregates, use --by thing"
        );
        Ok(())
    }

    fn has_readings_of_many_things(&self) -> bool {
        !self.aggregate.is_given() && self.selection.only_thing().is_none()
    }

    fn path(&self) -> String {
        if self.aggregate.is_given() {
            return self.aggregate.path(&self.selection, None);
        }
        // To list many things in time order, the server would read every thing for every page. So
        // the server lists them thing by thing, and the readings are sorted here.
        let by = self.has_readings_of_many_things().then(|| "thing".into());
        let parameters = [("limit", Some("10000".into())), ("by", by)];
        self.selection.path(paths::metrics, parameters)
    }

    fn order(&self) -> Order {
        if self.has_readings_of_many_things() && !self.by_thing {
            Order::ByTime
        } else {
            Order::AsReceived
        }
    }

    /// The columns that say whose values a row holds.
    fn group_columns(&self) -> Vec<String> {
        if self.has_readings_of_many_things() {
            return vec!["thing".into()];
        }
        self.aggregate.group_columns()
    }
}

pub fn run(args: &Args) -> Result<()> {
    args.check()?;
    let client = Client::new(&args.client)?;
    if !args.group_columns().is_empty() {
        check_things_exist(&client, &args.selection)?;
    }
    let mut printer = Printer::new();
    let download = Download {
        client: &client,
        path: args.path(),
        progress: if printer.is_terminal {
            ProgressBar::hidden()
        } else {
            output::progress(None)
        },
    };
    match args.format {
        Format::Ndjson => export_ndjson(&download, args.order(), &mut printer)?,
        Format::Csv if args.readable => export_readable(&download, args, &mut printer)?,
        Format::Csv => export_csv(&download, args, &mut printer)?,
    }
    Ok(printer.out.flush()?)
}

/// The route for many things only warns of an unknown name, and the export would look complete
/// without that thing.
fn check_things_exist(client: &Client, selection: &ReadingFilter) -> Result<()> {
    for thing in &selection.thing {
        client
            .get(&paths::thing(&selection.domain, thing))
            .with_context(|| format!("the thing `{thing}` cannot be exported"))?;
    }
    Ok(())
}

fn export_ndjson(download: &Download, order: Order, printer: &mut Printer) -> Result<()> {
    if order == Order::AsReceived {
        return download.each_reading(|line| printer.print_line(line));
    }
    let mut spool = Spool::new(order)?;
    download.each_reading(|line| spool.push(line))?;
    spool.drain(|line| printer.print_line(line))
}

/// Gathers the rows in a temporary file. `add_columns` sees each row as flat JSON, and returns the
/// number of columns so far.
fn spool_rows(
    download: &Download,
    args: &Args,
    mut add_columns: impl FnMut(&str) -> Result<usize>,
) -> Result<Spool> {
    let mut spool = Spool::new(args.order())?;
    download.each_reading(|line| {
        let line = args.aggregate.flatten(line)?;
        ensure!(
            add_columns(&line)? <= MAX_COLUMNS,
            "the file would have over {} columns; choose some with --field, or use --format ndjson",
            output::count(MAX_COLUMNS)
        );
        spool.push(&line)
    })?;
    Ok(spool)
}

fn export_readable(download: &Download, args: &Args, printer: &mut Printer) -> Result<()> {
    let client = download.client;
    let mut csv = ReadableCsv::new(
        client,
        &args.selection,
        &args.aggregate,
        args.group_columns(),
    )?;
    let spool = spool_rows(download, args, |line| {
        csv.add(line)?;
        Ok(csv.width())
    })?;

    let mut row = Vec::new();
    if !printer.is_terminal {
        row.extend(BYTE_ORDER_MARK.bytes());
    }
    csv.write_header(&mut row);
    printer.print_csv_row(&row)?;
    spool.drain(|line| {
        row.clear();
        csv.write_row(line, &mut row)?;
        printer.print_csv_row(&row)
    })
}

fn export_csv(download: &Download, args: &Args, printer: &mut Printer) -> Result<()> {
    let mut csv = CsvWriter::default();
    csv.add_columns(["timestamp"]);
    csv.add_columns(args.group_columns().iter().map(String::as_str));
    if !args.aggregate.is_given() {
        csv.add_columns(args.selection.field_names());
    }
    let spool = spool_rows(download, args, |line| {
        csv.add(line)?;
        Ok(csv.width())
    })?;

    let mut row = Vec::new();
    csv.write_header(&mut row);
    printer.print_csv_row(&row)?;
    spool.drain(|line| {
        row.clear();
        csv.write_row(line, &mut row)?;
        printer.print_csv_row(&row)
    })
}

/// The request for the readings to export.
struct Download<'a> {
    client: &'a Client,
    path: String,
    progress: ProgressBar,
}

impl Download<'_> {
    /// Passes each reading to `visit`, as a line of JSON.
    fn each_reading(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.client.each_line(&self.path, |line| {
            visit(line)?;
            self.progress.inc(1);
            Ok(ControlFlow::Continue(()))
        })
    }
}

/// Buffered standard output, which escapes control characters only for a terminal.
struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    is_terminal: bool,
}

impl Printer {
    fn new() -> Self {
        Self {
            out: BufWriter::new(io::stdout().lock()),
            is_terminal: io::stdout().is_terminal(),
        }
    }

    fn print_line(&mut self, line: &str) -> Result<()> {
        if self.is_terminal {
            writeln!(self.out, "{}", escape_for_terminal(line))?;
        } else {
            writeln!(self.out, "{line}")?;
        }
        Ok(())
    }

    fn print_csv_row(&mut self, row: &[u8]) -> Result<()> {
        let line = row.strip_suffix(b"\n").unwrap_or(row);
        self.print_line(str::from_utf8(line)?)
    }
}
