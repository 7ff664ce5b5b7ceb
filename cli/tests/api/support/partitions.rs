//! Simulates DynamoDB's throughput limits on one partition. Each partition key has token buckets
//! for reads and writes, which refill as the test's clock moves.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    app::App,
    proxy::{DbCall, DbReply},
};

/// Capacity units per second. A bucket holds at most one second's units.
#[derive(Clone, Copy)]
pub struct Rates {
    pub read: f64,
    pub write: f64,
}

impl Rates {
    /// The limits that AWS documents for one partition.
    pub const PARTITION: Self = Self {
        read: 3_000.0,
        write: 1_000.0,
    };
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Partition {
    table: String,
    key: String,
    is_read: bool,
}

struct Bucket {
    units: f64,
    filled_at: Timestamp,
}

/// The token buckets of all partitions that have been used.
pub struct Partitions {
    rates: Rates,
    now: Arc<Mutex<Timestamp>>,
    buckets: Mutex<HashMap<Partition, Bucket>>,
    throttled: Mutex<usize>,
}

impl Partitions {
    /// Installs a hook that throttles calls to the metrics and digests tables. From then on,
    /// back-off sleeps move the clock.
    pub fn limit(app: &App, rates: Rates) -> Arc<Self> {
        let partitions = Arc::new(Self {
            rates,
            now: app.now.clone(),
            buckets: Mutex::default(),
            throttled: Mutex::default(),
        });
        let shared = partitions.clone();
        app.proxy.waits_take_time.store(true, Relaxed);
        app.proxy.hook(move |call| shared.clone().handle(call));
        partitions
    }

    /// How many calls were throttled, wholly or in part.
    pub fn throttled(&self) -> usize {
        *self.throttled.lock().unwrap()
    }

    /// Takes `units` from the partition's bucket, whose balance can become negative. Returns the
    /// balance before the units were taken.
    fn take(&self, partition: &Partition, units: f64) -> f64 {
        let rate = if partition.is_read {
            self.rates.read
        } else {
            self.rates.write
        };
        let now = *self.now.lock().unwrap();
        let mut buckets = self.buckets.lock().unwrap();
        let bucket = buckets.entry(partition.clone()).or_insert(Bucket {
            units: rate,
            filled_at: now,
        });
        let available =
            (bucket.units + now.duration_since(bucket.filled_at).as_secs_f64() * rate).min(rate);
        *bucket = Bucket {
            units: available - units,
            filled_at: now,
        };
        available
    }

    async fn handle(self: Arc<Self>, mut call: DbCall) -> DbReply {
        let Some(partition) = partition_of(&call) else {
            return call.forward().await;
        };
        let available = self.take(&partition, 0.0) as usize;
        if available == 0 {
            *self.throttled.lock().unwrap() += 1;
            return DbReply::error(400, "ProvisionedThroughputExceededException");
        }
        let mut unprocessed = Vec::new();
        let mut items = 1;
        if call.operation == "BatchWriteItem" {
            let requests = call.body["RequestItems"][&partition.table]
                .as_array_mut()
                .unwrap();
            items = requests.len().min(available);
            unprocessed = requests.split_off(items);
        }
        // Charge one unit per item before the call, so that concurrent calls cannot all spend the
        // same units. The rest is charged afterwards.
        self.take(&partition, items as f64);
        let mut reply = call.forward().await;
        let consumed = &reply.body["ConsumedCapacity"];
        let units = consumed["CapacityUnits"]
            .as_f64()
            .or(consumed[0]["CapacityUnits"].as_f64());
        self.take(&partition, units.map_or(0.0, |units| units - items as f64));
        if !unprocessed.is_empty() {
            *self.throttled.lock().unwrap() += 1;
            reply.body["UnprocessedItems"] = json!({partition.table: unprocessed});
        }
        reply
    }
}

/// The partition that a call uses. `None` unless the call is for one thing's readings or digests.
fn partition_of(call: &DbCall) -> Option<Partition> {
    let body = &call.body;
    let (table, item): (&str, &Value) = match body["RequestItems"].as_object() {
        Some(tables) => {
            let (table, requests) = tables.iter().next()?;
            (table, requests[0].as_object()?.values().next()?)
        }
        None => (body["TableName"].as_str()?, body),
    };
    let keys = [
        &item["Item"]["domain.thing"],
        &item["Key"]["domain.thing"],
        &item["ExpressionAttributeValues"][":0"],
    ];
    let key = keys
        .into_iter()
        .find_map(|key| key["S"].as_str())?
        .to_owned();
    let is_read = ["Query", "GetItem"].contains(&call.operation.as_str());
    (table.ends_with("metrics") || table.ends_with("digests")).then(|| Partition {
        table: table.into(),
        key,
        is_read,
    })
}
