//! Saves a thing's rows: as readings, or exactly as they are stored if readings would not say all. That is so
//! when another tool keeps rows under keys of its own, or has stored what no field can hold.

use std::io::{BufRead, BufReader, Seek, Write};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::value::RawValue;
use store::Name;

use super::{Put, each_item, file::Line};
use crate::client::{Client, Retry, status_of};

/// A thing's readings wait in memory up to this size, and beyond it in a temporary file.
const MAX_BYTES_IN_MEMORY: usize = 32 << 20;
const MAX_ROWS_PER_REQUEST: usize = 250;
/// A row that is larger goes alone.
const MAX_BYTES_PER_REQUEST: usize = 512 * 1024;

/// `metrics` is the path of the thing's readings.
pub fn save(client: &Client, metrics: &str, bar: &ProgressBar, put: Put) -> Result<()> {
    if save_raw(
        client,
        &format!("{metrics}/raw?only_foreign=true"),
        bar,
        put,
    )? > 0
    {
        return Ok(());
    }
    let mut readings = tempfile::spooled_tempfile(MAX_BYTES_IN_MEMORY);
    if !fetch_readings(client, metrics, bar, &mut readings)? {
        return save_raw(client, &format!("{metrics}/raw"), bar, put).map(drop);
    }
    readings.rewind()?;
    for line in BufReader::new(readings).lines() {
        put(&Line::Reading(client.parse(&line?)?))?;
    }
    Ok(())
}

/// Returns how many rows were saved.
fn save_raw(client: &Client, path: &str, bar: &ProgressBar, put: Put) -> Result<usize> {
    let mut count = 0;
    each_item(client, path, |row| {
        count += 1;
        bar.inc(1);
        put(&Line::RawRow(row))
    })?;
    Ok(count)
}

/// Writes the readings as NDJSON. Returns `false` as soon as the server warns of rows, or refuses because of them.
fn fetch_readings(
    client: &Client,
    metrics: &str,
    bar: &ProgressBar,
    out: &mut impl Write,
) -> Result<bool> {
    let start = bar.position();
    let mut is_whole = true;
    let fetched = client.pages(
        "GET",
        &format!("{metrics}?format=ndjson&limit=10000"),
        |page| {
            let is_ndjson = page
                .headers
                .get("content-type")
                .is_some_and(|kind| kind == "application/x-ndjson");
            ensure!(is_ndjson, client.unexpected_reply_message());
            is_whole = !page.headers.contains_key("x-warnings");
            bar.inc(page.text.lines().count() as u64);
            out.write_all(page.text.as_bytes())?;
            Ok(is_whole)
        },
    );
    match fetched {
        Err(error) if status_of(&error) == Some(409) => is_whole = false,
        other => other?,
    }
    if !is_whole {
        bar.set_position(start);
    }
    Ok(is_whole)
}

/// Puts raw rows back, in batches of one thing's.
pub struct RawSender<'a> {
    client: &'a Client,
    domain: &'a Name,
    thing: Option<Name>,
    rows: Vec<Box<RawValue>>,
    bytes: usize,
}

impl<'a> RawSender<'a> {
    pub fn new(client: &'a Client, domain: &'a Name) -> Self {
        Self {
            client,
            domain,
            thing: None,
            rows: Vec::new(),
            bytes: 0,
        }
    }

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

    pub fn flush(&mut self) -> Result<()> {
        if let Some(thing) = self.thing.as_ref().filter(|_| !self.rows.is_empty()) {
            let path = format!("/v1/domains/{}/things/{thing}/metrics/raw", self.domain);
            self.send(&path)?;
        }
        self.rows.clear();
        self.bytes = 0;
        Ok(())
    }

    /// A busy server gets smaller batches, since it may be the size that it cannot finish in time.
    fn send(&self, path: &str) -> Result<()> {
        let mut left = self.rows.as_slice();
        let mut size = left.len();
        let mut retry = Retry::default();
        while !left.is_empty() {
            let (batch, rest) = left.split_at(size.min(left.len()));
            match self.client.send("POST", path, &serde_json::to_vec(batch)?) {
                Ok(_) => {
                    left = rest;
                    retry = Retry::default();
                }
                Err(error) => {
                    size = size.div_ceil(2);
                    retry.wait(error, &[429, 503])?;
                }
            }
        }
        Ok(())
    }
}
