//! What a fleet takes of DynamoDB, from how the functions and the worker use it.

const DAY: f64 = 86_400.0;
/// Both keys with their names, for a domain and a thing of 10 characters each.
pub const KEY_BYTES: usize = 72;
/// A name of 8 characters and a number of 4 digits.
const FIELD_BYTES: f64 = 11.0;
const TTL_BYTES: f64 = 14.0;
/// How much smaller a day of noisy readings is as a block.
const PACKING: f64 = 25.0;
const FEWEST_ROWS_PACKED: f64 = 16.0;
/// To queue, lease and finish a job, each with its index, and to claim the day.
const PACK_JOB_WRITES: f64 = 8.0;
/// The rows between two checkpoints: a long tail, and then until it is next measured.
const ROWS_PER_CHECKPOINT: f64 = 64.0;
const TAIL_SAMPLE: f64 = 16.0;
/// A read of each shard of the jobs table, every minute.
const IDLE_READS: f64 = 8.0 * 1_440.0;
const CACHE_SECONDS: f64 = 4.0;
const STREAM_WINDOW_SECONDS: f64 = 5.0;

/// Things that each send their own readings, on time and with their own key.
#[derive(Debug, Clone, Copy)]
pub struct Fleet {
    pub things: f64,
    /// Seconds between two readings.
    pub interval: f64,
    pub fields: f64,
    /// Readings in a request.
    pub batch: f64,
    pub has_retention: bool,
    pub time_index: bool,
}

/// Of the whole fleet, in a day.
#[derive(Debug)]
pub struct Usage {
    pub readings: f64,
    pub requests: f64,
    pub write_units: f64,
    pub read_units: f64,
    /// With the 100 bytes that DynamoDB adds to each item.
    pub stored_bytes: f64,
}

/// The write units that a day of one thing takes to pack, and the bytes of its block.
pub fn packing(rows: f64, bytes: f64) -> (f64, f64) {
    let block = 200.0 + bytes / PACKING;
    if rows < FEWEST_ROWS_PACKED { (0.0, 0.0) } else { (1.0 + (block / 1_024.0).ceil(), block) }
}

impl Fleet {
    fn row_bytes(&self) -> f64 {
        KEY_BYTES as f64 + self.fields * FIELD_BYTES + if self.has_retention { TTL_BYTES } else { 0.0 }
    }

    /// The write units a second of one thing's partition, which serves 1,000.
    pub fn partition_writes(&self) -> f64 {
        (self.row_bytes() / 1_024.0).ceil() / self.interval
    }

    pub fn usage(&self) -> Usage {
        let (rows, row_bytes, copies) =
            (DAY / self.interval, self.row_bytes(), if self.time_index { 2.0 } else { 1.0 });
        let (requests, days, reads_of) =
            (rows / self.batch, (rows / self.batch).min(1.0), |rows: f64| (rows * row_bytes / 4_096.0).ceil().max(1.0));
        let stream_batches = requests.min(DAY / STREAM_WINDOW_SECONDS);
        let per_batch = rows / stream_batches;
        let sampled = if per_batch >= TAIL_SAMPLE { 1.0 } else { 1.0 - (1.0 - 1.0 / TAIL_SAMPLE).powf(per_batch) };
        let tail = ROWS_PER_CHECKPOINT.max(per_batch) + per_batch * (1.0 / sampled - 1.0);
        let checkpoints = days + (rows / tail - 0.5).clamp(0.0, stream_batches - days);
        let status_units = ((100.0 + self.fields * 28.0) / 1_024.0).ceil();
        let (pack_writes, block_bytes) = packing(rows, rows * row_bytes);
        let writes = copies * DAY * self.partition_writes()
            + 2.0 * status_units * checkpoints
            + days * (PACK_JOB_WRITES - 1.0)
            + pack_writes;

        // The key and the thing; and the domain, which things share in the cache.
        let domain_reads = |calls: f64| 0.5 * calls / (1.0 + calls * self.things * CACHE_SECONDS / DAY);
        let authorising = requests.min(DAY / CACHE_SECONDS) + domain_reads(requests);
        let following = 1.5 * stream_batches
            + domain_reads(stream_batches)
            + stream_batches * sampled * reads_of(rows.min(ROWS_PER_CHECKPOINT) * 0.7);
        let digesting = checkpoints * reads_of(rows / checkpoints) + days * (5.0 + reads_of(rows));
        Usage {
            readings: self.things * rows,
            requests: self.things * requests,
            write_units: self.things * writes,
            read_units: self.things * (authorising + following + digesting) + IDLE_READS,
            stored_bytes: self.things * (copies * rows * (row_bytes + 100.0) + block_bytes),
        }
    }
}
