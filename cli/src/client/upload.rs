//! Sends readings in gzip batches, several at once, at the pace that the server takes.
//!
//! It works in rounds. After each, every reading so far is stored, which is where an import can resume.

use std::{
    io::Write,
    ops::Range,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use anyhow::{Result, anyhow};
use flate2::{Compression, write::GzEncoder};
use formats::limits;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use series::{InputError, InputLocation};

use super::{ApiError, Client, ErrorEntry, Retry, status_of, with_query};

const AT_ONCE: usize = 4;
const BATCH_READINGS: usize = 1_000;
const BATCH_BYTES: usize = 1 << 20;
const ROUND_READINGS: usize = 8 * BATCH_READINGS;
const ROUND_BYTES: usize = 8 * BATCH_BYTES;
/// What a table with 5 write units can take in a request's time.
const SMALLEST_BATCH: usize = 16;
/// A reading goes in more lines than one from here on.
const LINE_BYTES: usize = limits::MAX_READING_TEXT_BYTES / 2;

/// Readings as NDJSON, each in one line or several.
#[derive(Default)]
struct Queue {
    text: Vec<u8>,
    /// Where each reading is from, and where it ends in `text`.
    readings: Vec<(InputLocation, usize)>,
}

impl Queue {
    fn start(&self, reading: usize) -> usize {
        reading
            .checked_sub(1)
            .map_or(0, |before| self.readings[before].1)
    }

    fn bytes(&self, readings: &Range<usize>) -> &[u8] {
        &self.text[self.start(readings.start)..self.start(readings.end)]
    }

    /// At least one reading, if any is left.
    fn batch(&self, left: &Range<usize>, most: usize) -> Range<usize> {
        let fitting = self.readings[left.clone()]
            .iter()
            .take(most)
            .take_while(|(_, end)| end - self.start(left.start) <= BATCH_BYTES);
        left.start..left.end.min(left.start + fitting.count().max(1))
    }

    /// Names the reading that a line of the batch belongs to.
    fn flaw(
        &self,
        batch: &Range<usize>,
        ErrorEntry {
            line,
            field,
            code,
            detail,
            ..
        }: &ErrorEntry,
    ) -> InputError {
        let lines = self
            .bytes(batch)
            .split_inclusive(|byte| *byte == b'\n')
            .take(line.unwrap_or(1).saturating_sub(1));
        let at = self.start(batch.start) + lines.map(<[u8]>::len).sum::<usize>();
        let place = self
            .readings
            .get(self.readings.partition_point(|(_, end)| *end <= at))
            .map(|(place, _)| *place);
        InputError {
            location: place.filter(|_| line.is_some()),
            field: field.clone(),
            code: *code,
            detail: detail.clone(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    stored: Option<usize>,
    rejected: usize,
    errors: Vec<ErrorEntry>,
}

/// What the server refused, with `partial`.
#[derive(Default)]
pub struct Rejected {
    pub count: usize,
    /// The first of each request.
    pub flaws: Vec<InputError>,
}

pub struct Upload<'a> {
    client: &'a Client,
    path: String,
    replace: bool,
    partial: bool,
    pub bar: ProgressBar,
    /// Readings in any order, and those that must follow them in theirs.
    free: Queue,
    ordered: Queue,
    /// Halved when the server is busy, since it may be the batch that it cannot finish.
    batch_size: AtomicUsize,
    rejected: Mutex<Rejected>,
}

impl<'a> Upload<'a> {
    /// `path` is a metrics path.
    pub fn new(
        client: &'a Client,
        path: String,
        replace: bool,
        partial: bool,
        bar: ProgressBar,
    ) -> Self {
        let (free, ordered, rejected) = Default::default();
        Self {
            client,
            path,
            replace,
            partial,
            bar,
            free,
            ordered,
            batch_size: BATCH_READINGS.into(),
            rejected,
        }
    }

    /// `head` is the members that say when and whose it is. One that `follows` another of its thing
    /// and time is merged into that, after it. Returns whether a round is full.
    pub fn push<'b>(
        &mut self,
        place: InputLocation,
        head: &str,
        fields: impl IntoIterator<Item = (&'b str, impl Serialize)>,
        follows: bool,
    ) -> Result<bool> {
        let Queue { text, readings } = if follows {
            &mut self.ordered
        } else {
            &mut self.free
        };
        let mut start = text.len();
        let mut count = 0;
        write!(text, "{{{head}")?;
        for (name, value) in fields {
            let member = text.len();
            text.push(b',');
            serde_json::to_writer(&mut *text, name)?;
            text.push(b':');
            serde_json::to_writer(&mut *text, &value)?;
            if count == limits::MAX_FIELDS || (count > 0 && text.len() - start > LINE_BYTES) {
                text.splice(member..member, format!("}}\n{{{head}").into_bytes());
                (start, count) = (member, 0);
            }
            count += 1;
        }
        text.extend_from_slice(b"}\n");
        readings.push((place, text.len()));
        Ok(readings.len() >= ROUND_READINGS || text.len() >= ROUND_BYTES)
    }

    /// Ends the round.
    pub fn flush(&mut self) -> Result<()> {
        let left = Mutex::new(0..self.free.readings.len());
        let next = || {
            let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
            let batch = self.free.batch(&left, BATCH_READINGS);
            left.start = batch.end;
            Some(batch).filter(|batch| !batch.is_empty())
        };
        let work = || {
            let sent = std::iter::from_fn(next)
                .try_for_each(|batch| self.send(&self.free, batch, self.replace));
            sent.inspect_err(|_| *left.lock().unwrap_or_else(PoisonError::into_inner) = 0..0)
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| {
                worker
                    .join()
                    .unwrap_or_else(|_| Err(anyhow!("a sender failed")))
            })
        })?;
        self.send(&self.ordered, 0..self.ordered.readings.len(), false)?;
        (self.free, self.ordered) = Default::default();
        Ok(())
    }

    fn send(&self, queue: &Queue, mut left: Range<usize>, replace: bool) -> Result<()> {
        let mode = [
            ("mode", replace.then(|| "replace".into())),
            ("partial", self.partial.then(|| "true".into())),
        ];
        // Repeated times have been dealt with before anything is sent.
        let fixed = [
            ("time_field", Some("timestamp".into())),
            ("duplicates", Some("last".into())),
        ];
        let path = with_query(&self.path, mode.into_iter().chain(fixed));
        let mut retry = Retry::default();
        let mut breaks = 0;
        while !left.is_empty() {
            let size = self.batch_size.load(Relaxed);
            let batch = queue.batch(&left, size);
            let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
            packed.write_all(queue.bytes(&batch))?;
            match self.client.send("POST", &path, &packed.finish()?) {
                Ok(reply) => {
                    self.note(queue, &batch, self.client.parse(&reply.text)?)?;
                    self.batch_size
                        .store((size + size / 4).min(BATCH_READINGS), Relaxed);
                    (left.start, retry, breaks) = (batch.end, Retry::default(), 0);
                }
                // A reading with a time is harmless to send twice.
                Err(error) if status_of(&error).is_none() && breaks < 3 => {
                    breaks += 1;
                    thread::sleep(std::time::Duration::from_millis(100 << breaks));
                }
                Err(error) => {
                    if let Some(fault) = error
                        .downcast_ref::<ApiError>()
                        .and_then(|refusal| refusal.errors.first())
                    {
                        return Err(anyhow!("{}", queue.flaw(&batch, fault)));
                    }
                    if status_of(&error) != Some(429) {
                        self.batch_size
                            .store((size / 2).max(SMALLEST_BATCH), Relaxed);
                    }
                    retry.wait(error, &[429, 502, 503, 504])?;
                }
            }
        }
        Ok(())
    }

    fn note(&self, queue: &Queue, batch: &Range<usize>, stored: Stored) -> Result<()> {
        anyhow::ensure!(
            stored.stored.is_some(),
            self.client.unexpected_reply_message()
        );
        let mut rejected = self.rejected.lock().unwrap_or_else(PoisonError::into_inner);
        rejected.count += stored.rejected;
        // The last too, since the oldest readings can all be past retention, and hide another cause.
        let ends = stored
            .errors
            .iter()
            .take(1)
            .chain(stored.errors.iter().skip(1).next_back());
        rejected
            .flaws
            .extend(ends.map(|fault| queue.flaw(batch, fault)));
        self.bar.inc(batch.len() as u64);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Rejected> {
        self.flush()?;
        Ok(self
            .rejected
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner))
    }
}

/// The members that say when and whose a reading is. A thing's name needs no escaping.
pub fn time_and_thing_json(at: impl std::fmt::Display, thing: Option<&store::Name>) -> String {
    match thing {
        Some(thing) => format!(r#""timestamp":"{at}","thing":"{thing}""#),
        None => format!(r#""timestamp":"{at}""#),
    }
}
