//! Injects the failures and weak consistency that real DynamoDB can show and an emulator does not.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use fastrand::Rng;

use crate::support::{
    proxy::{DbCall, DbReply},
    *,
};

/// How many seconds an eventually consistent read of an item can be behind.
const MAX_ITEM_LAG: i64 = 1;
/// How many seconds an eventually consistent query, such as a query of an index, can be behind.
const MAX_QUERY_LAG: i64 = 20;
/// The capacity of a provisioned table. In this simulation each item of a call costs one unit.
const UNITS_PER_SECOND: i64 = 5;
/// A provisioned table saves up to 300 seconds of unused capacity.
const MAX_BURST_UNITS: i64 = 300 * UNITS_PER_SECOND;

/// What can go wrong with one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The call is throttled at random.
    Throttled,
    /// The call is throttled because a provisioned table has used up its capacity.
    OutOfCapacity,
    /// A 500, without any effect.
    Failed,
    /// A 500, although the call took effect.
    FailedAfterApplying,
    /// Part of a batch is returned as unprocessed.
    Unprocessed,
    /// A write conflicts with a transaction.
    Conflict,
    /// An eventually consistent read gets the reply of an earlier, identical read.
    Stale,
    /// A page has at most three items.
    ShortPage,
    /// A page has no items, but is not the last.
    EmptyPage,
}

/// A provisioned table's unused read or write capacity.
struct Bucket {
    units: i64,
    filled_at: i64,
}

struct EarlierReply {
    at: i64,
    body: Value,
}

/// Decides which calls fail and how, and remembers what it needs to imitate DynamoDB.
pub struct FaultInjector {
    pub is_on: bool,
    /// The test's clock, in epoch seconds.
    pub now: i64,
    /// How often each fault was injected.
    pub injected: BTreeMap<Fault, usize>,
    random: Rng,
    /// How many of the next calls fail too. Consecutive failures make a request run out of retries.
    failures_left: u8,
    /// By table name and whether the capacity is for reads. `None` simulates on-demand tables.
    buckets: Option<HashMap<(String, bool), Bucket>>,
    /// The last reply to each eventually consistent read, by the read's request body.
    earlier_replies: HashMap<String, EarlierReply>,
    /// The idempotency tokens of the transactions that succeeded. DynamoDB applies each only once.
    applied_tokens: HashSet<String>,
}

impl FaultInjector {
    /// Installs the injector as the app's hook. Odd seeds simulate provisioned tables.
    pub fn install(app: &App, seed: u64) -> Arc<Mutex<Self>> {
        let injector = Arc::new(Mutex::new(Self {
            is_on: true,
            now: 0,
            injected: BTreeMap::new(),
            random: Rng::with_seed(seed),
            failures_left: 0,
            buckets: (seed % 2 == 1).then(HashMap::new),
            earlier_replies: HashMap::new(),
            applied_tokens: HashSet::new(),
        }));
        let shared = injector.clone();
        app.proxy.hook(move |call| handle(shared.clone(), call));
        injector
    }

    /// Charges the call to its table. Returns false, and charges nothing, if no capacity is left.
    fn try_charge(&mut self, call: &DbCall) -> bool {
        let Some(buckets) = &mut self.buckets else {
            return true;
        };
        let is_read =
            ["GetItem", "BatchGetItem", "Query", "Scan"].contains(&call.operation.as_str());
        let batch = call.body["RequestItems"]
            .as_object()
            .and_then(|tables| tables.iter().next());
        let table = batch.map_or(call.body["TableName"].to_string(), |(name, _)| {
            json!(name).to_string()
        });
        let cost = batch
            .and_then(|(_, items)| items.as_array())
            .map_or(1, Vec::len) as i64;
        let bucket = buckets.entry((table, is_read)).or_insert(Bucket {
            units: 0,
            filled_at: self.now,
        });
        let earned = (self.now - bucket.filled_at) * UNITS_PER_SECOND;
        bucket.units = (bucket.units + earned).min(MAX_BURST_UNITS);
        bucket.filled_at = self.now;
        if bucket.units <= 0 {
            return false;
        }
        bucket.units -= cost;
        true
    }

    /// Whether the same read was answered recently enough for DynamoDB to give that reply again.
    fn can_be_stale(&self, call: &DbCall) -> bool {
        let max_lag = if call.operation == "Query" {
            MAX_QUERY_LAG
        } else {
            MAX_ITEM_LAG
        };
        let earlier = self.earlier_replies.get(&call.body.to_string());
        is_eventually_consistent(call)
            && earlier.is_some_and(|reply| self.now - reply.at <= max_lag)
    }

    /// Chooses the call's fault, if any. The width of each range is that fault's weight.
    fn choose_fault(&mut self, call: &DbCall) -> Option<Fault> {
        let operation = call.operation.as_str();
        if !self.is_on {
            return None;
        }
        let fault = match self.random.u16(..200) {
            _ if !self.try_charge(call) => Fault::OutOfCapacity,
            roll if self.failures_left > 0 => {
                self.failures_left -= 1;
                if roll % 2 == 0 {
                    Fault::Failed
                } else {
                    Fault::FailedAfterApplying
                }
            }
            0 => {
                self.failures_left = 4;
                Fault::FailedAfterApplying
            }
            1 => Fault::Throttled,
            2..4 => Fault::Failed,
            4..12 if !operation.contains("Get") && operation != "Query" => {
                Fault::FailedAfterApplying
            }
            12..32 if operation.starts_with("Batch") => Fault::Unprocessed,
            12..24
                if ["TransactWriteItems", "PutItem", "UpdateItem", "DeleteItem"]
                    .contains(&operation) =>
            {
                Fault::Conflict
            }
            32..70 if operation == "Query" || operation == "Scan" => Fault::ShortPage,
            70..130 if !call.body["ExclusiveStartKey"].is_null() => Fault::EmptyPage,
            130.. if self.can_be_stale(call) => Fault::Stale,
            _ => return None,
        };
        *self.injected.entry(fault).or_default() += 1;
        Some(fault)
    }
}

fn is_eventually_consistent(call: &DbCall) -> bool {
    let tables = call.body["RequestItems"]
        .as_object()
        .into_iter()
        .flat_map(|tables| tables.values());
    tables
        .chain([&call.body])
        .any(|part| part["ConsistentRead"] == false)
}

/// Replies to a call, with a fault if the injector chooses one.
async fn handle(injector: Arc<Mutex<FaultInjector>>, mut call: DbCall) -> DbReply {
    let fault = injector.lock().unwrap().choose_fault(&call);
    let token = call.body["ClientRequestToken"].as_str().map(str::to_owned);
    let is_applied = token
        .as_ref()
        .is_some_and(|token| injector.lock().unwrap().applied_tokens.contains(token));
    let mut unprocessed = Value::Null;
    match fault {
        Some(Fault::Throttled | Fault::OutOfCapacity) => {
            return DbReply::error(400, "ProvisionedThroughputExceededException");
        }
        Some(Fault::Failed) => return DbReply::error(500, "InternalServerError"),
        _ if is_applied => return DbReply::ok(json!({})),
        Some(Fault::Conflict) if token.is_none() => {
            return DbReply::error(400, "TransactionConflictException");
        }
        Some(Fault::Conflict) => {
            let mut reply = DbReply::error(400, "TransactionCanceledException");
            reply.body["CancellationReasons"] = json!([{"Code": "TransactionConflict"}]);
            return reply;
        }
        Some(Fault::Stale) => {
            let injector = injector.lock().unwrap();
            let earlier = &injector.earlier_replies[&call.body.to_string()];
            return DbReply::ok(earlier.body.clone());
        }
        Some(Fault::EmptyPage) => {
            return DbReply::ok(
                json!({"Items": [], "LastEvaluatedKey": call.body["ExclusiveStartKey"]}),
            );
        }
        Some(Fault::ShortPage) => {
            call.body["Limit"] = json!(injector.lock().unwrap().random.u8(1..4))
        }
        Some(Fault::Unprocessed) => {
            unprocessed = split_off_unprocessed(&mut call.body["RequestItems"])
        }
        Some(Fault::FailedAfterApplying) | None => {}
    }
    let is_worth_remembering = is_eventually_consistent(&call) && fault.is_none();
    let read_body = is_worth_remembering.then(|| call.body.to_string());
    let unprocessed_property = match call.operation.as_str() {
        "BatchGetItem" => "UnprocessedKeys",
        _ => "UnprocessedItems",
    };
    let mut reply = if call.body["RequestItems"] == json!({}) {
        DbReply::ok(json!({}))
    } else {
        call.forward().await
    };
    if !unprocessed.is_null() {
        reply.body[unprocessed_property] = unprocessed;
    }
    let mut injector = injector.lock().unwrap();
    if let Some(read_body) = read_body {
        let earlier = EarlierReply {
            at: injector.now,
            body: reply.body.clone(),
        };
        injector.earlier_replies.insert(read_body, earlier);
    }
    if reply.status == 200 {
        injector.applied_tokens.extend(token);
    }
    if fault == Some(Fault::FailedAfterApplying) {
        DbReply::error(500, "InternalServerError")
    } else {
        reply
    }
}

/// Removes the second half of the last table's entries from a batch's `RequestItems`. Returns the
/// removed entries in the same form.
fn split_off_unprocessed(request_items: &mut Value) -> Value {
    let tables = request_items.as_object_mut().unwrap();
    let name = tables.keys().next_back().unwrap().clone();
    let mut sent = tables.remove(&name).unwrap();
    let mut unprocessed = sent.clone();
    let half = entries(&mut sent).len() / 2;
    *entries(&mut unprocessed) = entries(&mut sent).split_off(half);
    if half > 0 {
        tables.insert(name.clone(), sent);
    }
    json!({name: unprocessed})
}

/// One table's entries in a batch. Writes are a plain list, and reads are listed under `Keys`.
fn entries(table: &mut Value) -> &mut Vec<Value> {
    let list = if table.is_array() {
        table
    } else {
        &mut table["Keys"]
    };
    list.as_array_mut().unwrap()
}
