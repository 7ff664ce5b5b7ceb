//! Makes the store behave as real DynamoDB may.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex},
};

use fastrand::Rng;

use crate::support::{
    proxy::{DbCall, DbReply},
    *,
};

/// How far an eventually consistent read, and an index, can be behind.
const LAG: [i64; 2] = [1, 20];
/// A provisioned table earns 5 units a second, and saves up for 300 seconds. A call counts as a unit for each item.
const CAPACITY: (i64, i64) = (5, 1_500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Throttled,
    OutOfCapacity,
    Failed,
    FailedAfterApplying,
    Unprocessed,
    Conflict,
    Stale,
    ShortPage,
    EmptyPage,
}

pub struct Weather {
    pub is_on: bool,
    pub now: i64,
    pub struck: BTreeMap<Fault, usize>,
    random: Rng,
    /// Calls that are still to fail in a row, so that some requests run out of tries.
    spell: u8,
    /// By table and whether for reads: the units in hand, and as of when. `None` is on demand.
    saved: Option<HashMap<(String, bool), (i64, i64)>>,
    answers: HashMap<String, (i64, Value)>,
    /// DynamoDB applies a transaction once for each of these.
    tokens: HashSet<String>,
}

impl Weather {
    pub fn over(app: &App, seed: u64) -> Arc<Mutex<Self>> {
        let (struck, answers, tokens) = Default::default();
        let random = Rng::with_seed(seed);
        let saved = (seed % 2 == 1).then(HashMap::new);
        let weather = Arc::new(Mutex::new(Self {
            is_on: true,
            now: 0,
            struck,
            random,
            spell: 0,
            saved,
            answers,
            tokens,
        }));
        let shared = weather.clone();
        app.proxy.hook(move |call| answer(shared.clone(), call));
        weather
    }

    fn has_capacity(&mut self, call: &DbCall) -> bool {
        let Some(saved) = &mut self.saved else {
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
        let (units, since) = saved.entry((table, is_read)).or_insert((0, self.now));
        (*units, *since) = (
            (*units + (self.now - *since) * CAPACITY.0).min(CAPACITY.1),
            self.now,
        );
        let has_some = *units > 0;
        *units -= if has_some { cost } else { 0 };
        has_some
    }

    fn pick(&mut self, call: &DbCall) -> Option<Fault> {
        let operation = call.operation.as_str();
        let is_weak = is_weak(call);
        if !self.is_on {
            return None;
        }
        let fault = match self.random.u16(..200) {
            _ if !self.has_capacity(call) => Fault::OutOfCapacity,
            roll if self.spell > 0 => {
                self.spell -= 1;
                if roll % 2 == 0 {
                    Fault::Failed
                } else {
                    Fault::FailedAfterApplying
                }
            }
            0 => {
                self.spell = 4;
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
            130..
                if is_weak
                    && self.answers.get(&question(call)).is_some_and(|(at, _)| {
                        self.now - at <= LAG[usize::from(operation == "Query")]
                    }) =>
            {
                Fault::Stale
            }
            _ => return None,
        };
        *self.struck.entry(fault).or_default() += 1;
        Some(fault)
    }
}

fn is_weak(call: &DbCall) -> bool {
    let tables = call.body["RequestItems"]
        .as_object()
        .into_iter()
        .flat_map(|tables| tables.values());
    tables
        .chain([&call.body])
        .any(|part| part["ConsistentRead"] == false)
}

fn question(call: &DbCall) -> String {
    call.body.to_string()
}

async fn answer(weather: Arc<Mutex<Weather>>, mut call: DbCall) -> DbReply {
    let fault = weather.lock().unwrap().pick(&call);
    let token = call.body["ClientRequestToken"].as_str().map(str::to_owned);
    let is_applied = token
        .as_ref()
        .is_some_and(|token| weather.lock().unwrap().tokens.contains(token));
    let mut left = Value::Null;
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
            let mut answer = DbReply::error(400, "TransactionCanceledException");
            answer.body["CancellationReasons"] = json!([{"Code": "TransactionConflict"}]);
            return answer;
        }
        Some(Fault::Stale) => {
            return DbReply::ok(weather.lock().unwrap().answers[&question(&call)].1.clone());
        }
        Some(Fault::EmptyPage) => {
            return DbReply::ok(
                json!({"Items": [], "LastEvaluatedKey": call.body["ExclusiveStartKey"]}),
            );
        }
        Some(Fault::ShortPage) => {
            call.body["Limit"] = json!(weather.lock().unwrap().random.u8(1..4))
        }
        Some(Fault::Unprocessed) => left = hold_back(&mut call.body["RequestItems"]),
        Some(Fault::FailedAfterApplying) | None => {}
    }
    let asked = (is_weak(&call) && fault.is_none()).then(|| question(&call));
    let is_get = call.operation == "BatchGetItem";
    let mut answer = if call.body["RequestItems"] == json!({}) {
        DbReply::ok(json!({}))
    } else {
        call.forward().await
    };
    if !left.is_null() {
        answer.body[if is_get {
            "UnprocessedKeys"
        } else {
            "UnprocessedItems"
        }] = left;
    }
    let mut weather = weather.lock().unwrap();
    let now = weather.now;
    weather
        .answers
        .extend(asked.map(|asked| (asked, (now, answer.body.clone()))));
    weather
        .tokens
        .extend(token.filter(|_| answer.status == 200));
    if fault == Some(Fault::FailedAfterApplying) {
        DbReply::error(500, "InternalServerError")
    } else {
        answer
    }
}

/// Takes the later half out of a batch's last table, and returns it.
fn hold_back(tables: &mut Value) -> Value {
    let tables = tables.as_object_mut().unwrap();
    let name = tables.keys().next_back().unwrap().clone();
    let mut held = tables.remove(&name).unwrap();
    let mut sent = held.clone();
    let list = |part: &mut Value| {
        std::mem::take(if part.is_array() {
            part
        } else {
            &mut part["Keys"]
        })
    };
    let (all, _) = (list(&mut held), list(&mut sent));
    let (first, second) = all
        .as_array()
        .unwrap()
        .split_at(all.as_array().unwrap().len() / 2);
    for (part, items) in [(&mut sent, first), (&mut held, second)] {
        *if part.is_null() {
            part
        } else {
            &mut part["Keys"]
        } = json!(items);
    }
    tables.extend((!first.is_empty()).then_some((name.clone(), sent)));
    json!({name: held})
}
