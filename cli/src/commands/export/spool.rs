//! Keeps an export's readings in a compressed temporary file, and sorts them by time with little memory.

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

/// So much is sorted in memory, and then written as one run. The runs are merged at the end.
const MAX_RUN_BYTES: usize = 16 << 20;
const NO_ROOM: &str =
    "the temporary file cannot grow; set TMPDIR, or use --format ndjson --by-thing";

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    AsReceived,
    /// Readings of one instant stay in the order in which they were received.
    ByTime,
}

impl Order {
    fn key(self, line: &str) -> Result<Timestamp> {
        if self == Self::AsReceived {
            return Ok(Timestamp::MIN);
        }
        let time = line
            .strip_prefix(r#"{"timestamp":""#)
            .and_then(|rest| rest.split('"').next()?.parse().ok());
        time.context("the server sent a reading that does not start with its time")
    }
}

pub struct Spool {
    order: Order,
    file: File,
    /// Where each run is in the file.
    runs: Vec<Range<u64>>,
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
        self.pending.push((self.order.key(line)?, line.to_owned()));
        self.pending_bytes += line.len();
        if self.pending_bytes >= MAX_RUN_BYTES {
            self.write_run().context(NO_ROOM)?;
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

    /// Hands every line to `take`, in order.
    pub fn drain(mut self, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.write_run().context(NO_ROOM)?;
        let order = self.order;
        let count = self.runs.len();
        let file = SharedFile::new(self.file);
        let open = |bytes| BufReader::new(GzDecoder::new(file.section(bytes))).lines();
        let mut runs = Vec::from_iter(self.runs.into_iter().map(open));
        let mut next_of = |run: usize| -> Result<Option<Reverse<Head>>> {
            let Some(line) = runs[run].next().transpose()? else {
                return Ok(None);
            };
            Ok(Some(Reverse(Head {
                key: order.key(&line)?,
                run,
                line,
            })))
        };
        let mut heads = BinaryHeap::new();
        for run in 0..count {
            heads.extend(next_of(run)?);
        }
        while let Some(Reverse(head)) = heads.pop() {
            take(&head.line)?;
            heads.extend(next_of(head.run)?);
        }
        Ok(())
    }
}

/// A run's next line. Among equal keys, the earlier run goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: Timestamp,
    run: usize,
    line: String,
}
