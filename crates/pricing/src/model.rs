//! A model of a fleet's DynamoDB usage, based on the reads and writes of the functions and the
//! worker.

use crate::{
    load::{DAY, Load, TableLoad},
    stack::{STREAM_BATCH_RECORDS, STREAM_WINDOW_SECONDS, TICK_SECONDS},
};

/// The write units a second that one partition serves.
pub const PARTITION_WRITES: f64 = 1_000.0;
/// A new on-demand table takes 4,000 writes a second, and its stream has a shard for each
/// partition.
const MIN_STREAM_SHARDS: f64 = 4.0;
/// The size of a row's two keys and their attribute names, for domain and thing names of 10
/// characters each.
pub const KEY_BYTES: usize = 72;
/// The size of a field with a name of 8 characters and a number of 4 digits.
pub const FIELD_BYTES: f64 = 11.0;
/// The size of such a number, without its name.
pub const NUMBER_BYTES: usize = 3;
const TTL_BYTES: f64 = 14.0;
/// How much smaller a day of noisy readings is as a block.
const COMPRESSION_RATIO: f64 = 25.0;
const MIN_ROWS_PACKED: f64 = 16.0;
/// The write units to queue, lease and finish a job.
const JOB_WRITES: f64 = 3.0;
/// A job's write units in `due_index`, where a lease moves the entry and so costs two writes.
const JOB_INDEX_WRITES: f64 = 4.0;
/// The worker writes a checkpoint once it finds about this many rows after the previous checkpoint.
const ROWS_PER_CHECKPOINT: f64 = 64.0;
/// The worker counts the rows after the checkpoint for about one in this many new rows.
const TAIL_SAMPLE: f64 = 16.0;
/// The daily read units of the tick, which reads each shard of the jobs table every minute.
pub const IDLE_READS: f64 = 8.0 * DAY / TICK_SECONDS;
/// Counting a thing's day for the usage report reads and writes the thing's record, and in a small
/// domain also the month's total.
const COUNTING_READS: f64 = 4.0;
const COUNTING_WRITES: f64 = 2.0;
const CACHE_SECONDS: f64 = 4.0;

/// A fleet of identical things. Each sends its own readings, on time and with its own key.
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

/// The whole fleet's usage in one day.
#[derive(Debug)]
pub struct Usage {
    pub readings: f64,
    pub requests: f64,
    pub write_units: f64,
    pub read_units: f64,
    /// The storage added, including DynamoDB's overhead of 100 bytes for each item.
    pub stored_bytes: f64,
    /// Invocations of the worker by the stream.
    pub stream_batches: f64,
    /// Invocations of the worker by the schedule.
    pub ticks: f64,
    /// The tables and indexes that the fleet uses.
    pub tables: Vec<TableLoad>,
}

/// Returns the write units needed to pack one day of one thing, and the size of the block in bytes.
pub fn packing(rows: f64, bytes: f64) -> (f64, f64) {
    let block = 200.0 + bytes / COMPRESSION_RATIO;
    if rows < MIN_ROWS_PACKED {
        (0.0, 0.0)
    } else {
        (1.0 + (block / 1_024.0).ceil(), block)
    }
}

impl Fleet {
    fn row_bytes(&self) -> f64 {
        KEY_BYTES as f64
            + self.fields * FIELD_BYTES
            + if self.has_retention { TTL_BYTES } else { 0.0 }
    }

    /// The write units a second that one thing's partition receives.
    pub fn partition_writes(&self) -> f64 {
        (self.row_bytes() / 1_024.0).ceil() / self.interval
    }

    pub fn usage(&self) -> Usage {
        let rows = DAY / self.interval;
        let row_bytes = self.row_bytes();
        let copies = if self.time_index { 2.0 } else { 1.0 };
        let requests = rows / self.batch;
        let days = (rows / self.batch).min(1.0);
        let reads_of = |rows: f64| (rows * row_bytes / 4_096.0).ceil().max(1.0);
        let stream_batches = requests.min(DAY / STREAM_WINDOW_SECONDS);
        let per_batch = rows / stream_batches;
        let sampled = if per_batch >= TAIL_SAMPLE {
            1.0
        } else {
            1.0 - (1.0 - 1.0 / TAIL_SAMPLE).powf(per_batch)
        };
        let tail = ROWS_PER_CHECKPOINT.max(per_batch) + per_batch * (1.0 / sampled - 1.0);
        let checkpoints = days + (rows / tail - 0.5).clamp(0.0, stream_batches - days);
        let status_units = ((100.0 + self.fields * 28.0) / 1_024.0).ceil();
        let (pack_writes, block_bytes) = packing(rows, rows * row_bytes);
        let row_writes = DAY * self.partition_writes();

        // Things share their domain's item in the cache.
        let domain_reads =
            |calls: f64| 0.5 * calls / (1.0 + calls * self.things * CACHE_SECONDS / DAY);
        // A request reads its key and its thing, unless they are cached. A stream batch reads the
        // thing and its status.
        let key_reads = 0.5 * requests.min(DAY / CACHE_SECONDS);
        let tail_reads = stream_batches * sampled * reads_of(rows.min(ROWS_PER_CHECKPOINT) * 0.7);
        let checkpoint_reads = checkpoints * reads_of(rows / checkpoints);

        let load = |steady: f64, packing: f64| Load {
            steady: self.things * steady,
            packing: self.things * packing,
        };
        let none = Load::default();
        let tables = vec![
            TableLoad {
                name: "metrics",
                reads: load(tail_reads + checkpoint_reads, days * reads_of(rows)),
                writes: load(row_writes, 0.0),
            },
            TableLoad {
                name: "metrics/timestamp_index",
                reads: none,
                writes: load((copies - 1.0) * row_writes, 0.0),
            },
            TableLoad {
                name: "tokens",
                reads: load(key_reads, 0.0),
                writes: none,
            },
            TableLoad {
                name: "things",
                reads: load(key_reads + 0.5 * stream_batches, days),
                writes: none,
            },
            TableLoad {
                name: "domains",
                reads: load(domain_reads(requests) + domain_reads(stream_batches), days),
                writes: none,
            },
            TableLoad {
                name: "digests",
                reads: load(stream_batches, days),
                writes: load(2.0 * status_units * checkpoints, pack_writes),
            },
            TableLoad {
                name: "records",
                reads: load(0.0, days * COUNTING_READS),
                writes: load(0.0, days * COUNTING_WRITES),
            },
            TableLoad {
                name: "jobs",
                reads: load(0.0, 2.0 * days),
                writes: load(0.0, days * JOB_WRITES),
            },
            TableLoad {
                name: "jobs/due_index",
                reads: Load {
                    steady: IDLE_READS,
                    packing: 0.0,
                },
                writes: load(0.0, days * JOB_INDEX_WRITES),
            },
        ];
        Usage {
            readings: self.things * rows,
            requests: self.things * requests,
            write_units: tables.iter().map(|table| table.writes.units()).sum(),
            read_units: tables.iter().map(|table| table.reads.units()).sum(),
            stored_bytes: self.things * (copies * rows * (row_bytes + 100.0) + block_bytes),
            stream_batches: self.stream_batches(),
            ticks: DAY / TICK_SECONDS,
            tables,
        }
    }

    /// How often in a day the stream invokes the worker: for each shard, when a batch is full or
    /// its window ends.
    fn stream_batches(&self) -> f64 {
        let readings = self.things * DAY / self.interval;
        let partitions = (self.things * self.partition_writes() / PARTITION_WRITES).ceil();
        let shards = partitions.max(MIN_STREAM_SHARDS.min(self.things));
        let windows = (readings / self.batch).min(shards * DAY / STREAM_WINDOW_SECONDS);
        windows.max(readings / STREAM_BATCH_RECORDS)
    }
}
