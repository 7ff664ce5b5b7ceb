//! `thingstead export`: writes readings to standard output, as CSV or NDJSON.

mod spool;

use std::{
    io::{self, BufWriter, IsTerminal, StdoutLock, Write},
    ops::ControlFlow,
};

use anyhow::{Context, Result, ensure};
use formats::table::write::CsvWriter;
use indicatif::ProgressBar;
use runtime::escape_for_terminal;

use self::spool::{Order, Spool};
use crate::{
    client::{self, Client, paths},
    output,
    selection::ReadingFilter,
};

/// Spreadsheets and `import` read no more columns than this. The limit also bounds the file's size,
/// since every row has a comma for every column.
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
    /// The output format. CSV needs all field names for its header, so its output starts only once
    /// all readings are in a temporary file
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// Order by thing and then by time, so that NDJSON needs no temporary file [default: by time
    /// and then by thing]
    #[arg(long)]
    by_thing: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let selection = &args.selection;
    let has_many_things = selection.only_thing().is_none();
    if has_many_things {
        check_things_exist(&client, selection)?;
    }
    // To list many things in time order, the server would read every thing for every page. So the
    // server lists them thing by thing, and the readings are sorted here.
    let parameters = [
        ("limit", Some("10000".into())),
        ("by", has_many_things.then(|| "thing".into())),
    ];
    let order = if has_many_things && !args.by_thing {
        Order::ByTime
    } else {
        Order::AsReceived
    };

    let mut printer = Printer::new();
    let download = Download {
        client: &client,
        path: selection.path(paths::metrics, parameters),
        progress: if printer.is_terminal {
            ProgressBar::hidden()
        } else {
            output::progress(None)
        },
    };
    match args.format {
        Format::Ndjson => export_ndjson(&download, order, &mut printer)?,
        Format::Csv => export_csv(&download, order, selection, &mut printer)?,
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

fn export_csv(
    download: &Download,
    order: Order,
    selection: &ReadingFilter,
    printer: &mut Printer,
) -> Result<()> {
    let mut first_columns = vec!["timestamp"];
    if selection.only_thing().is_none() {
        first_columns.push("thing");
    }
    first_columns.extend(selection.field_names());
    let mut csv = CsvWriter::default();
    csv.add_columns(first_columns);

    let mut spool = Spool::new(order)?;
    download.each_reading(|line| {
        csv.add(line)?;
        ensure!(
            csv.width() <= MAX_COLUMNS,
            "the file would have over {} columns; choose some with --field, or use --format ndjson",
            output::count(MAX_COLUMNS)
        );
        spool.push(line)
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
