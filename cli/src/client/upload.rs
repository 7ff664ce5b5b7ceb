//! Uploads readings in parallel gzip batches, and slows down when the server is busy.
//!
//! The caller queues readings until [`Upload::is_full`], and then flushes them. After a flush, the
//! server has handled every reading so far, so an interrupted import can resume from there.

use std::{
    ops::Range,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use anyhow::{Result, anyhow, ensure};
use backon::Backoff;
use indicatif::ProgressBar;
use serde::Deserialize;
use series::InputError;

pub use super::queue::Reading;
use super::{
    ApiError, Client, ErrorEntry, Reply, gzip,
    queue::{MAX_BATCH_READINGS, ReadingQueue},
    retry, status_of, with_query,
};

const PARALLEL_REQUESTS: usize = 4;
/// A table with 5 write capacity units can store this many readings before a request times out.
const MIN_BATCH_READINGS: usize = 16;

/// How the server is to store the readings.
#[derive(Clone, Copy)]
pub struct UploadOptions {
    /// Whether a reading replaces a stored reading of the same time, instead of merging into it.
    pub replace: bool,
    /// Whether the valid readings of a batch are stored even if others are rejected.
    pub partial: bool,
}

/// The readings that the server rejected in a partial upload.
#[derive(Default)]
pub struct Rejected {
    pub count: usize,
    /// The first and the last error of each reply.
    pub examples: Vec<InputError>,
}

/// The reply to a batch.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WriteReply {
    stored: Option<usize>,
    rejected: usize,
    errors: Vec<ErrorEntry>,
}

/// An upload of readings to one metrics route.
pub struct Upload<'a> {
    client: &'a Client,
    path: String,
    options: UploadOptions,
    progress: ProgressBar,
    /// Readings that can be stored in any order.
    parallel: ReadingQueue,
    /// Readings that are sent after `parallel`, in order, and are always merged.
    sequential: ReadingQueue,
    /// The current limit of readings in a request. It is halved after a failure, since the batch
    /// may have been too large to finish in time, and grows by a quarter after a success.
    batch_size: AtomicUsize,
    rejected: Mutex<Rejected>,
}

impl<'a> Upload<'a> {
    pub fn new(
        client: &'a Client,
        path: String,
        options: UploadOptions,
        progress: ProgressBar,
    ) -> Self {
        Self {
            client,
            path,
            options,
            progress,
            parallel: ReadingQueue::default(),
            sequential: ReadingQueue::default(),
            batch_size: AtomicUsize::new(MAX_BATCH_READINGS),
            rejected: Mutex::default(),
        }
    }

    /// Queues a reading that can be stored in any order.
    pub fn push(&mut self, reading: &Reading) -> Result<()> {
        self.parallel.push(reading)
    }

    /// Queues a reading that has the thing and time of an earlier reading, to be merged into that
    /// reading after it is stored.
    pub fn push_repeat(&mut self, reading: &Reading) -> Result<()> {
        self.sequential.push(reading)
    }

    /// Whether it is time to [`flush`](Self::flush).
    pub fn is_full(&self) -> bool {
        self.parallel.is_full() || self.sequential.is_full()
    }

    /// Sends all queued readings, and waits for the replies.
    pub fn flush(&mut self) -> Result<()> {
        self.send_in_parallel(&self.parallel, &self.write_path(self.options.replace))?;
        let merge_path = self.write_path(false);
        self.send(&self.sequential, self.sequential.positions(), &merge_path)?;
        self.parallel = ReadingQueue::default();
        self.sequential = ReadingQueue::default();
        Ok(())
    }

    /// Sends the remaining readings, and returns what the server rejected during the upload.
    pub fn finish(mut self) -> Result<Rejected> {
        self.flush()?;
        let rejected = self.rejected.into_inner();
        Ok(rejected.unwrap_or_else(PoisonError::into_inner))
    }

    fn write_path(&self, replace: bool) -> String {
        let parameters = [
            ("mode", replace.then(|| "replace".into())),
            ("partial", self.options.partial.then(|| "true".into())),
            ("time_field", Some("timestamp".into())),
            // The caller has already checked the repeated times, so the server need not.
            ("duplicates", Some("last".into())),
        ];
        with_query(&self.path, parameters)
    }

    fn send_in_parallel(&self, queue: &ReadingQueue, path: &str) -> Result<()> {
        let unclaimed = Mutex::new(queue.positions());
        let claim_batch = || {
            let mut unclaimed = lock(&unclaimed);
            let batch = queue.next_batch(&unclaimed, MAX_BATCH_READINGS);
            unclaimed.start = batch.end;
            (!batch.is_empty()).then_some(batch)
        };
        let send_batches = || {
            while let Some(batch) = claim_batch() {
                if let Err(error) = self.send(queue, batch, path) {
                    // Stop the other threads too.
                    *lock(&unclaimed) = 0..0;
                    return Err(error);
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let threads: Vec<_> = (0..PARALLEL_REQUESTS)
                .map(|_| scope.spawn(send_batches))
                .collect();
            for thread in threads {
                thread.join().map_err(|_| anyhow!("a sender failed"))??;
            }
            Ok(())
        })
    }

    /// Sends the readings at the positions `unsent`, one request after another. Retries are safe,
    /// because every reading has a time and so is stored under the same key again.
    fn send(&self, queue: &ReadingQueue, mut unsent: Range<usize>, path: &str) -> Result<()> {
        while !unsent.is_empty() {
            let mut backoff = retry::connection_backoff();
            let (batch, reply) = retry::on_status(retry::BUSY_OR_GATEWAY_ERROR, || {
                self.send_next_batch(queue, &unsent, path, &mut backoff)
            })?;
            self.record_reply(queue, &batch, &reply)?;
            unsent.start = batch.end;
        }
        Ok(())
    }

    /// Sends as much of `unsent` as the current batch size allows, and adjusts that size. Returns
    /// the batch and its reply.
    fn send_next_batch(
        &self,
        queue: &ReadingQueue,
        unsent: &Range<usize>,
        path: &str,
        connection_backoff: &mut impl Backoff,
    ) -> Result<(Range<usize>, Reply)> {
        let size = self.batch_size.load(Relaxed);
        let batch = queue.next_batch(unsent, size);
        let body = gzip(queue.ndjson(&batch))?;
        let post = || self.client.send("POST", path, &body);
        let error = match retry::on_lost_connection(connection_backoff, post) {
            Ok(reply) => {
                let larger = (size + size / 4).min(MAX_BATCH_READINGS);
                self.batch_size.store(larger, Relaxed);
                return Ok((batch, reply));
            }
            Err(error) => error,
        };
        let api_error = error.downcast_ref::<ApiError>();
        if let Some(invalid_line) = api_error.and_then(|error| error.errors.first()) {
            return Err(anyhow!("{}", queue.input_error(&batch, invalid_line)));
        }
        // Hitting a rate limit does not mean that the batch was too large.
        if status_of(&error) != Some(429) {
            let smaller = (size / 2).max(MIN_BATCH_READINGS);
            self.batch_size.store(smaller, Relaxed);
        }
        Err(error)
    }

    fn record_reply(
        &self,
        queue: &ReadingQueue,
        batch: &Range<usize>,
        reply: &Reply,
    ) -> Result<()> {
        let reply: WriteReply = self.client.parse(&reply.text)?;
        ensure!(
            reply.stored.is_some(),
            self.client.unexpected_reply_message()
        );
        let mut rejected = lock(&self.rejected);
        rejected.count += reply.rejected;
        // The first errors may all be about old readings that are past retention, so the last
        // error is kept too: it may show another cause.
        let mut errors = reply.errors.iter();
        for error in [errors.next(), errors.next_back()].into_iter().flatten() {
            rejected.examples.push(queue.input_error(batch, error));
        }
        self.progress.inc(batch.len() as u64);
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
