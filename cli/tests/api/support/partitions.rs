//! A stand-in for DynamoDB's limits on one partition: a token bucket for each key, which the test's clock fills.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use jiff::Timestamp;

use super::{
    App, Value, json,
    wire::{Answer, Call, Wire},
};

/// Units a second. A bucket holds one second's worth.
#[derive(Clone, Copy)]
pub struct Rates {
    pub read: f64,
    pub write: f64,
}

impl Rates {
    /// What AWS documents for one partition.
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

pub struct Partitions {
    rates: Rates,
    now: Arc<Mutex<Timestamp>>,
    buckets: Mutex<HashMap<Partition, Bucket>>,
    throttled: Mutex<usize>,
}

impl Partitions {
    /// From now on the functions' calls on readings and digests are throttled, and their waits move the clock.
    pub fn limit(app: &App, rates: Rates) -> Arc<Self> {
        let partitions = Arc::new(Self {
            rates,
            now: app.now.clone(),
            buckets: Mutex::default(),
            throttled: Mutex::default(),
        });
        let shared = partitions.clone();
        app.wire.waits_take_time.store(true, Relaxed);
        app.wire.hook(move |call| shared.clone().answer(call));
        partitions
    }

    /// How many calls were throttled, wholly or in part.
    pub fn throttled(&self) -> usize {
        *self.throttled.lock().unwrap()
    }

    /// Takes `units` from the bucket, which can go into debt. Returns what it held before.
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
        let held =
            (bucket.units + now.duration_since(bucket.filled_at).as_secs_f64() * rate).min(rate);
        *bucket = Bucket {
            units: held - units,
            filled_at: now,
        };
        held
    }

    async fn answer(self: Arc<Self>, mut call: Call) -> Answer {
        let Some(partition) = partition_of(&call) else {
            return call.pass().await;
        };
        let held = self.take(&partition, 0.0) as usize;
        if held == 0 {
            *self.throttled.lock().unwrap() += 1;
            return Answer::error(400, "ProvisionedThroughputExceededException");
        }
        let mut unprocessed = Vec::new();
        let mut items = 1;
        if call.operation == "BatchWriteItem" {
            let requests = call.body["RequestItems"][&partition.table]
                .as_array_mut()
                .unwrap();
            items = requests.len().min(held);
            unprocessed = requests.split_off(items);
        }
        // A unit for each item at once, so that concurrent calls cannot all spend the same, and the rest afterwards.
        self.take(&partition, items as f64);
        let mut answer = call.pass().await;
        let consumed = &answer.body["ConsumedCapacity"];
        let units = consumed["CapacityUnits"]
            .as_f64()
            .or(consumed[0]["CapacityUnits"].as_f64());
        self.take(&partition, units.map_or(0.0, |units| units - items as f64));
        if !unprocessed.is_empty() {
            *self.throttled.lock().unwrap() += 1;
            answer.body["UnprocessedItems"] = json!({partition.table: unprocessed});
        }
        answer
    }
}

/// `None` unless the call is on one thing's readings or digests.
fn partition_of(call: &Call) -> Option<Partition> {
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

/// How the test's clock sleeps: hardly at all. Waits that overlap move it together, as real ones would.
pub(super) fn sleeper(
    wire: &Arc<Wire>,
    now: &Arc<Mutex<Timestamp>>,
) -> impl Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync + use<> {
    let wire = wire.clone();
    let now = now.clone();
    move |pause| {
        let now = now.clone();
        let end = wire
            .waits_take_time
            .load(Relaxed)
            .then(|| *now.lock().unwrap() + pause);
        async move {
            let Some(end) = end else {
                return tokio::task::yield_now().await;
            };
            tokio::time::sleep(Duration::from_millis(1)).await;
            let mut now = now.lock().unwrap();
            *now = end.max(*now);
        }
        .boxed()
    }
}
