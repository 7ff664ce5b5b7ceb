//! The billed resources of `template.yaml`. A test compares these figures with the template.

use serde::Serialize;

use crate::load::{Load, TableLoad};

pub const WORKER_GIGABYTES: f64 = 0.5;
pub const TICK_SECONDS: f64 = 60.0;
pub const STREAM_WINDOW_SECONDS: f64 = 5.0;
pub const STREAM_BATCH_RECORDS: f64 = 1_000.0;
/// The number of alarms. The `Mqtt` parameter would add one more.
pub const ALARMS: f64 = 9.0;

/// The eight tables other than `metrics`, and their three indexes.
const OTHER_TABLES_AND_INDEXES: u64 = 11;

/// The template's capacity parameters.
#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Capacity {
    read_capacity: u64,
    write_capacity: u64,
    metrics_read_capacity: u64,
    metrics_write_capacity: u64,
    time_index_write_capacity: u64,
}

impl Capacity {
    /// The smallest values that carry the load. Tables that share a parameter all get what the
    /// busiest needs.
    pub fn sized_for(tables: &[TableLoad]) -> Self {
        let mut capacity = Self {
            read_capacity: 1,
            write_capacity: 1,
            metrics_read_capacity: 1,
            metrics_write_capacity: 1,
            time_index_write_capacity: 1,
        };
        let raise = |parameter: &mut u64, load: Load| *parameter = load.capacity().max(*parameter);
        for table in tables {
            let (reads, writes) = match table.name {
                "metrics" => (
                    &mut capacity.metrics_read_capacity,
                    &mut capacity.metrics_write_capacity,
                ),
                "metrics/timestamp_index" => (
                    &mut capacity.read_capacity,
                    &mut capacity.time_index_write_capacity,
                ),
                _ => (&mut capacity.read_capacity, &mut capacity.write_capacity),
            };
            raise(reads, table.reads);
            raise(writes, table.writes);
        }
        capacity
    }

    /// The read capacity of all tables and indexes together. The time index also uses
    /// `ReadCapacity`.
    pub fn total_reads(&self) -> u64 {
        (OTHER_TABLES_AND_INDEXES + 1) * self.read_capacity + self.metrics_read_capacity
    }

    /// The write capacity of all tables and indexes together.
    pub fn total_writes(&self) -> u64 {
        OTHER_TABLES_AND_INDEXES * self.write_capacity
            + self.metrics_write_capacity
            + self.time_index_write_capacity
    }
}

/// Formats the parameters for `parameter_overrides` in samconfig.toml.
impl std::fmt::Display for Capacity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "BillingMode=PROVISIONED ReadCapacity={} WriteCapacity={} MetricsReadCapacity={} MetricsWriteCapacity={} \
             TimeIndexWriteCapacity={}",
            self.read_capacity,
            self.write_capacity,
            self.metrics_read_capacity,
            self.metrics_write_capacity,
            self.time_index_write_capacity
        )
    }
}
