//! Keeps an export's readings in a compressed temporary file, and sorts them with an external merge
//! sort, so that an export of any size needs little memory.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
    ops::Range,
};

use anyhow::{Context, Result};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use jiff::Timestamp;

use crate::temporary::SharedFile;

/// This many bytes of readings are sorted in memory and then written to the file as one run.
const MAX_RUN_BYTES: usize = 16 << 20;
const TEMP_FILE_FULL: &str =
    "the temporary file cannot grow; set TMPDIR, or use --format ndjson --by-thing";

/// The order in which a [`Spool`] returns its readings.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    AsReceived,
    /// Readings of one instant stay in the order in which they were received.
    ByTime,
}

impl Order {
    fn sort_key(self, line: &str) -> Result<Timestamp> {
        if self == Self::AsReceived {
            return Ok(Timestamp::MIN);
        }
        let time = line
            .strip_prefix(r#"{"timestamp":""#)
            .and_then(|rest| rest.split('"').next()?.parse().ok());
        time.context("the server sent a reading that does not start with its time")
    }
}

/// A temporary store of readings, each of which is a line of JSON.
pub struct Spool {
    order: Order,
    file: File,
    /// The byte range of each sorted run in the file.
    runs: Vec<Range<u64>>,
    /// The lines of the next run, each with its sort key.
    pending: Vec<(Timestamp, String)>,
    pending_bytes: usize,
}

impl Spool {
    pub fn new(order: Order) -> Result<Self> {
        let file = tempfile::tempfile().context("no temporary file can be made")?;
        Ok(Self {
            order,
            file,
            runs: Vec::new(),
            pending: Vec::new(),
            pending_bytes: 0,
        })
    }

    pub fn push(&mut self, line: &str) -> Result<()> {
        self.pending
            .push((self.order.sort_key(line)?, line.to_owned()));
        self.pending_bytes += line.len();
        if self.pending_bytes >= MAX_RUN_BYTES {
            self.write_run().context(TEMP_FILE_FULL)?;
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.pending.sort_by_key(|(key, _)| *key);
        let start = self.file.stream_position()?;
        let mut out = BufWriter::new(GzEncoder::new(&self.file, Compression::fast()));
        for (_, line) in self.pending.drain(..) {
            writeln!(out, "{line}")?;
        }
        out.into_inner()
            .map_err(io::IntoInnerError::into_error)?
            .finish()?;
        self.runs.push(start..self.file.stream_position()?);
        self.pending_bytes = 0;
        Ok(())
    }

    /// Merges the runs, and passes every line to `visit` in order.
    pub fn drain(mut self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.write_run().context(TEMP_FILE_FULL)?;
        let order = self.order;
        let run_count = self.runs.len();
        let file = SharedFile::new(self.file);
        let open_run = |bytes| BufReader::new(GzDecoder::new(file.section(bytes))).lines();
        let mut runs: Vec<_> = self.runs.into_iter().map(open_run).collect();
        let mut read_head = |run: usize| -> Result<Option<Reverse<RunHead>>> {
            let Some(line) = runs[run].next().transpose()? else {
                return Ok(None);
            };
            Ok(Some(Reverse(RunHead {
                key: order.sort_key(&line)?,
                run,
                line,
            })))
        };
        let mut heads = BinaryHeap::new();
        for run in 0..run_count {
            heads.extend(read_head(run)?);
        }
        while let Some(Reverse(head)) = heads.pop() {
            visit(&head.line)?;
            heads.extend(read_head(head.run)?);
        }
        Ok(())
    }
}

/// The next line of a run. The order of the fields makes the merge stable: among equal keys, the
/// earlier run comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunHead {
    key: Timestamp,
    run: usize,
    line: String,
}
