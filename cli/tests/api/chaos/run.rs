//! The run of one seed: sends requests to an installation and checks the results against the model.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use alerting::notify::Notifier;
use fastrand::Rng;

use super::{
    expected::{Caller, Model},
    faults::FaultInjector,
    requests::{self, DOMAINS, Request, THINGS, USERS},
};
use crate::support::*;

/// `Err` describes a difference between the installation and the model.
pub type Outcome = Result<(), String>;

/// An installation with injected faults, and the model of what the installation should hold.
pub struct Run {
    pub app: App,
    pub injector: Arc<Mutex<FaultInjector>>,
    pub random: Rng,
    pub model: Model,
    /// The operator, then each of [`USERS`], then the keys and revoked tokens that the run adds.
    pub callers: Vec<(Caller, Client)>,
    /// How many first attempts got each status.
    pub statuses: BTreeMap<u16, usize>,
}

/// The result of sending a request and following its cursors.
pub struct Response {
    /// The reply for the last page.
    pub reply: Reply,
    /// The items of all pages.
    items: Value,
    /// Whether the first attempt got a 503. That attempt may still have taken effect.
    pub was_retried: bool,
}

async fn send(client: &Client, request: &Request) -> Response {
    let mut path = request.path.clone();
    let mut items = Vec::new();
    loop {
        let body = match &request.body {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            json => json.to_string(),
        };
        let reply = client.send(request.method, &path, body).await;
        items.extend(reply["items"].as_array().cloned().unwrap_or_default());
        let Some(cursor) = reply["next"].as_str() else {
            return Response {
                reply,
                items: json!(items),
                was_retried: false,
            };
        };
        path = format!("{}&cursor={cursor}", request.path);
    }
}

/// Compares a response with the status and the body that the model expects.
fn check_response(caller: Caller, request: &Request, response: &Response) -> Outcome {
    let Request {
        method,
        path,
        status,
        expected_body,
        ..
    } = request;
    let reply = &response.reply;
    // If the first attempt made the change, the retry can get another status than the model's.
    let first_attempt_succeeded = response.was_retried
        && *status < 300
        && *method != "GET"
        && [200, 403, 404, 409].contains(&reply.status);
    let body = if expected_body.is_array() {
        &response.items
    } else {
        &reply.json
    };
    let is_expected =
        reply.status == *status && (reply.status != 200 || contains(body, expected_body));
    if first_attempt_succeeded || is_expected {
        return Ok(());
    }
    Err(format!(
        "{caller:?} {method} {path}: expected {status} {expected_body}, got {} {body} {}",
        reply.status, reply["detail"]
    ))
}

impl Run {
    pub async fn new(seed: u64) -> Self {
        let app = App::new().await;
        let mut callers = vec![(Caller::Operator, app.operator.clone())];
        for user in USERS {
            callers.push((Caller::User(user), app.user(user).await));
        }
        let injector = FaultInjector::install(&app, seed);
        Self {
            app,
            injector,
            random: Rng::with_seed(seed),
            model: Model::new(),
            callers,
            statuses: BTreeMap::new(),
        }
    }

    /// Moves the clock of both the installation and the fault injector.
    pub fn advance(&self, seconds: i64) {
        self.app.advance(seconds);
        self.injector.lock().unwrap().now = self.app.now().as_second();
    }

    fn set_faults(&self, is_on: bool) {
        self.injector.lock().unwrap().is_on = is_on;
    }

    /// Sends a request. After a 503, which leaves the outcome unknown, retries once without faults.
    pub async fn send_with_retry(&mut self, client: &Client, request: &Request) -> Response {
        let first = send(client, request).await;
        *self.statuses.entry(first.reply.status).or_default() += 1;
        if first.reply.status != 503 {
            return first;
        }
        self.set_faults(false);
        let retry = send(client, request).await;
        self.set_faults(true);
        Response {
            was_retried: true,
            ..retry
        }
    }

    /// Sends a random request as a random caller, checks the reply and updates the model. `unique`
    /// is a number that no earlier step has used.
    pub async fn random_request(&mut self, unique: u64) -> Outcome {
        let index = if self.random.bool() {
            0
        } else {
            self.random.usize(..self.callers.len())
        };
        let (caller, client) = self.callers[index].clone();
        let mut next_model = self.model.clone();
        let now = self.app.now().as_second();
        let request = requests::generate(&mut self.random, caller, &mut next_model, now, unique);
        let mut response = self.send_with_retry(&client, &request).await;
        let reply = &mut response.reply;
        // The model does not know whether a removed admin leaves keys or channels behind.
        if request.method == "DELETE" && reply.status == 200 && reply["left_behind"].is_array() {
            reply.status = 204;
        }
        // The model does not know when a purge ends and frees the deleted name.
        if reply["code"] == "being_deleted" && request.status < 300 {
            return Ok(());
        }
        check_response(caller, &request, &response)?;
        self.model = next_model;
        if let Some((holder, token)) = request.new_caller.zip(response.reply["token"].as_str()) {
            self.callers.push((holder, client.with_token(token)));
        }
        if index > USERS.len() && self.random.u8(..20) == 0 {
            self.revoke_token(index).await;
        }
        // A change of access takes up to 5 seconds to reach every cache. Readings show at once.
        let may_change_access = request.method != "GET" && !request.path.contains("/metrics");
        self.advance(if may_change_access { 5 } else { 0 });
        Ok(())
    }

    /// Has the caller at `index` revoke its own token.
    async fn revoke_token(&mut self, index: usize) {
        self.set_faults(false);
        self.callers[index].1.delete("/v1/me/token").await;
        self.set_faults(true);
        self.callers[index].0 = Caller::Revoked;
        self.advance(5);
    }

    /// Runs one stream batch and one tick. Failed records and jobs are retried by a later call.
    pub async fn run_worker(&self) {
        let system = self.app.worker_system();
        thingstead::serve::next_batch(&system, &self.app.proxy.stream, false)
            .await
            .unwrap();
        run_tick(&system, &Notifier::default()).await.ok();
    }

    /// Stops the faults, lets the worker catch up, and checks the results of the worker's work.
    pub async fn check_final_state(&self) -> Outcome {
        self.set_faults(false);
        for _ in 0..12 {
            self.app.drain_stream().await;
            self.advance(130);
            self.run_worker().await;
        }
        for domain in DOMAINS {
            for thing in THINGS {
                self.check_latest_values_and_alert(domain, thing).await?;
            }
        }
        self.check_item_counts().await
    }

    async fn check_latest_values_and_alert(&self, domain_name: &str, thing_name: &str) -> Outcome {
        let domain = self.model.get(domain_name);
        let thing = domain.and_then(|domain| domain.things.get(thing_name));
        let should_fire = domain.is_some_and(|domain| domain.has_rule)
            && thing.is_some_and(|thing| thing.breaches_rule());
        let expected = (
            thing.map_or(Value::Null, |thing| thing.latest()),
            usize::from(should_fire),
        );

        let base = format!("/v1/domains/{domain_name}");
        let latest_path = format!("{base}/things/{thing_name}/metrics/latest");
        let latest = self.app.get(&latest_path).await;
        let alerts_path = format!("{base}/alerts?state=firing&thing={thing_name}");
        let alerts = self.app.get(&alerts_path).await;
        let firing = alerts["items"].as_array().map_or(0, Vec::len);
        if (latest["fields"].clone(), firing) == expected {
            return Ok(());
        }
        Err(format!(
            "{domain_name} {thing_name} at the end: expected {expected:?}, got {} and {firing} firing",
            latest.json
        ))
    }

    /// Checks that no domain, thing or row is lost, and that none is left over from a delete.
    async fn check_item_counts(&self) -> Outcome {
        let things = Vec::from_iter(
            self.model
                .values()
                .flat_map(|domain| domain.things.values()),
        );
        let rows: usize = things.iter().map(|thing| thing.rows.len()).sum();
        let expected = [self.model.len(), things.len(), rows];
        let found = [
            self.app.items("domains").await.len(),
            self.app.items("things").await.len(),
            self.app.items("metrics").await.len(),
        ];
        if found == expected {
            return Ok(());
        }
        Err(format!(
            "the tables hold {found:?} domains, things and rows, and not {expected:?}"
        ))
    }
}
