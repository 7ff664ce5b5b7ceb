//! Saves a thing's rows, and restores raw rows.
//!
//! Rows are normally saved as readings. They are saved raw, exactly as they are stored, if readings
//! would lose information: when another tool writes rows under its own kind of sort key, or has
//! stored a value that no field can hold.

use std::{
    io::{BufRead, BufReader, Seek, Write},
    ops::ControlFlow,
};

use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::value::RawValue;
use store::Name;
use tempfile::SpooledTempFile;

use super::{file::Line, writer::BackupWriter};
use crate::client::{Client, paths, retry, status_of};

/// A thing's readings are buffered in memory up to this size, and beyond it in a temporary file.
const MAX_BYTES_IN_MEMORY: usize = 32 << 20;
const MAX_ROWS_PER_REQUEST: usize = 250;
/// A larger row is sent in a request of its own.
const MAX_BYTES_PER_REQUEST: usize = 512 * 1024;

/// Saves all rows of a thing, either as readings or as raw rows.
pub fn save(
    client: &Client,
    domain: &Name,
    thing: &Name,
    progress: &ProgressBar,
    writer: &mut BackupWriter,
) -> Result<()> {
    let raw_path = paths::raw_rows(domain, thing);
    // This list is empty unless the thing is known to have another tool's sort keys.
    let only_foreign_path = format!("{raw_path}?only_foreign=true");
    if save_raw_rows(client, &only_foreign_path, progress, writer)? > 0 {
        return Ok(());
    }
    let Some(readings) = download_readings(client, domain, thing, progress)? else {
        save_raw_rows(client, &raw_path, progress, writer)?;
        return Ok(());
    };
    for line in BufReader::new(readings).lines() {
        writer.write(&Line::Reading(client.parse(&line?)?))?;
    }
    Ok(())
}

/// Returns how many rows were saved.
fn save_raw_rows(
    client: &Client,
    path: &str,
    progress: &ProgressBar,
    writer: &mut BackupWriter,
) -> Result<usize> {
    let mut count = 0;
    client.each_item(path, |row| {
        count += 1;
        progress.inc(1);
        writer.write(&Line::RawRow(row))
    })?;
    Ok(count)
}

/// Downloads a thing's stored readings as NDJSON. Returns `None` if the readings do not represent the rows
/// exactly, which the server shows with a warning or with status 409.
fn download_readings(
    client: &Client,
    domain: &Name,
    thing: &Name,
    progress: &ProgressBar,
) -> Result<Option<SpooledTempFile>> {
    let path = format!(
        "{}?raw=true&format=ndjson&limit=10000",
        paths::metrics(domain, Some(thing))
    );
    let progress_before = progress.position();
    let mut readings = tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY);
    let mut is_exact = true;
    let result = client.each_page("GET", &path, |page| {
        client.ensure_ndjson(page)?;
        if page.headers.contains_key("x-warnings") {
            is_exact = false;
            return Ok(ControlFlow::Break(()));
        }
        progress.inc(page.text.lines().count() as u64);
        readings.write_all(page.text.as_bytes())?;
        Ok(ControlFlow::Continue(()))
    });
    match result {
        Ok(()) => {}
        Err(error) if status_of(&error) == Some(409) => is_exact = false,
        Err(error) => return Err(error),
    }
    if !is_exact {
        progress.set_position(progress_before);
        return Ok(None);
    }
    readings.rewind()?;
    Ok(Some(readings))
}

/// Restores raw rows in batches. All rows of a batch belong to one thing.
pub struct RawRowSender<'a> {
    client: &'a Client,
    domain: &'a Name,
    /// The thing that the queued rows belong to.
    thing: Option<Name>,
    rows: Vec<Box<RawValue>>,
    bytes: usize,
}

impl<'a> RawRowSender<'a> {
    pub fn new(client: &'a Client, domain: &'a Name) -> Self {
        Self {
            client,
            domain,
            thing: None,
            rows: Vec::new(),
            bytes: 0,
        }
    }

    /// Queues a row. The queue is sent first if it is full or holds another thing's rows.
    pub fn push(&mut self, thing: Option<&Name>, row: &RawValue) -> Result<()> {
        let is_full = self.rows.len() == MAX_ROWS_PER_REQUEST
            || self.bytes + row.get().len() > MAX_BYTES_PER_REQUEST;
        if is_full || self.thing.as_ref() != thing {
            self.flush()?;
            self.thing = thing.cloned();
        }
        self.bytes += row.get().len();
        self.rows.push(row.to_owned());
        Ok(())
    }

    /// Sends all queued rows.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(thing) = &self.thing {
            self.send(&paths::raw_rows(self.domain, thing))?;
        }
        self.rows.clear();
        self.bytes = 0;
        Ok(())
    }

    /// Each retry halves the batch, since the batch may have been too large to finish in time.
    fn send(&self, path: &str) -> Result<()> {
        let mut unsent = self.rows.as_slice();
        let mut batch_size = unsent.len();
        while !unsent.is_empty() {
            unsent = retry::on_status(retry::BUSY, || {
                let (batch, rest) = unsent.split_at(batch_size.min(unsent.len()));
                self.client
                    .send("POST", path, &serde_json::to_vec(batch)?)
                    .inspect_err(|_| batch_size = batch_size.div_ceil(2))?;
                Ok(rest)
            })?;
        }
        Ok(())
    }
}
