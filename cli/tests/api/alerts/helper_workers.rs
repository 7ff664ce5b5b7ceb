//! A tick that falls behind invokes more workers as helpers. A `Receiver` stands in for Lambda's
//! Invoke API.

use lambda_runtime::{Context, LambdaEvent};
use store::TimeBudget;
use thingstead_worker::{Helpers, ShardScope, WorkerInvoker, tick};

use super::*;

const THINGS: usize = 240;
const LAMBDA_VARIABLES: [(&str, &str); 5] = [
    ("AWS_REGION", "eu-west-1"),
    ("AWS_LAMBDA_FUNCTION_NAME", "iot-worker"),
    ("AWS_ACCESS_KEY_ID", "dummy"),
    ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ("AWS_SESSION_TOKEN", "session"),
];

fn invoker_with(more: (&str, &str)) -> Option<WorkerInvoker> {
    WorkerInvoker::new(|name| {
        LAMBDA_VARIABLES
            .iter()
            .chain([&more])
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.to_string())
    })
}

/// Queues a job for each thing, spread over the shards of the lane.
async fn queue_jobs(app: &App, kind: &str, things: usize) {
    for thing in 0..things {
        let job = format!("{kind}#acme#t{thing}");
        let task = json!({"kind": kind, "domain": "acme", "thing": format!("t{thing}")});
        let shard = thingstead_worker::task::lane_of(&job)
            .unwrap()
            .shards()
            .cycle()
            .nth(thing)
            .unwrap()
            .to_string();
        app.put_item(
            "jobs",
            json!({"job": job, "token": "", "task": task, "shard": shard, "due": "2025"}),
        )
        .await;
    }
}

/// An installation with one due job for each thing. The clock moves by a second for every four jobs
/// that are started.
async fn with_job_backlog(things: usize) -> App {
    let app = App::with_domain().await;
    queue_jobs(&app, "checkpoint", things).await;
    let advance = app.clock_advancer();
    let leases = Mutex::new(1..);
    app.proxy.hook(move |call| {
        advance(
            (call.is("UpdateItem", "jobs") && leases.lock().unwrap().next().unwrap() % 4 == 0)
                .into(),
        );
        call.forward()
    });
    app
}

/// Runs the scheduled tick, with the variable that the template sets from `TickWorkers`. Returns
/// how many jobs ran.
async fn run_scheduled_tick(app: &App, lambda: &Receiver, tick_workers: Option<usize>) -> usize {
    let variables = &template::functions()["worker"]["Environment"]["Variables"];
    let helpers = Helpers::new(|name| match name {
        "AWS_ENDPOINT_URL_LAMBDA" => Some(lambda.url.clone()),
        _ if variables[name] == "TickWorkers" => tick_workers.map(|workers| workers.to_string()),
        _ => LAMBDA_VARIABLES
            .iter()
            .find(|(key, _)| *key == name)
            .map(|(_, value)| value.to_string()),
    });
    let system = app.worker_system();
    tick(
        &system,
        &loopback_notifier(),
        ShardScope::All(helpers.as_ref()),
    )
    .await
    .unwrap()
    .ran
}

/// Invokes the worker with an event that the tick sent. Returns how many jobs ran.
async fn run_helper(app: &App, event: &str) -> usize {
    let event = LambdaEvent::new(serde_json::from_str(event).unwrap(), Context::default());
    let reply = thingstead_worker::handle(&app.worker, event).await.unwrap();
    reply["ran"].as_u64().unwrap() as usize
}

/// The shards of each helper that was started, in order.
fn assigned(lambda: &Receiver) -> Vec<Vec<u8>> {
    let shards = |received: &ReceivedRequest| {
        serde_json::from_value(received.json["assignment"]["shards"].clone()).unwrap()
    };
    let mut assigned: Vec<Vec<u8>> = lambda.received().iter().map(shards).collect();
    assigned.sort();
    assigned
}

#[tokio::test]
async fn a_tick_that_falls_behind_shares_its_shards_with_helpers() {
    let app = with_job_backlog(THINGS).await;
    let lambda = Receiver::start().await;
    let start = app.now();
    let mut ran = run_scheduled_tick(&app, &lambda, Some(4)).await;
    assert!(ran < THINGS * 3 / 4);
    assert_eq!(assigned(&lambda), [[1, 5, 9], [2, 6, 10], [3, 7, 11]]);

    // On AWS the helpers run at the same time as the tick. Here they run afterwards, so set the
    // clock back and stop it.
    app.proxy.unhook();
    app.advance(start.duration_since(app.now()).as_secs() + 10);
    for ReceivedRequest {
        path,
        headers,
        text,
        json,
    } in lambda.received()
    {
        assert_eq!(path, "/2015-03-31/functions/iot-worker/invocations");
        let signed = "/eu-west-1/lambda/aws4_request, SignedHeaders=host;x-amz-date;x-amz-invocation-type;x-amz-security-token,";
        assert!(
            headers["x-amz-invocation-type"] == "Event"
                && headers["authorization"].to_str().unwrap().contains(signed)
        );
        let is_its_own =
            |job: &&std::collections::HashMap<_, aws_sdk_dynamodb::types::AttributeValue>| {
                let shard: u8 = job["shard"].as_s().unwrap().parse().unwrap();
                json["assignment"]["shards"]
                    .as_array()
                    .unwrap()
                    .contains(&json!(shard))
            };
        let waiting = app.items("jobs").await.iter().filter(is_its_own).count();
        assert!(waiting > 0);
        assert_eq!(run_helper(&app, &text).await, waiting);
        ran += waiting;
    }
    // The next tick finds only the shards that this one kept.
    let left = app.tick().await.ran;
    assert!(left <= THINGS / 4);
    assert_eq!((ran + left, app.items("jobs").await.len()), (THINGS, 0));
}

#[tokio::test]
async fn a_tick_runs_in_no_more_invocations_than_tick_workers() {
    let parameter = &template::TEMPLATE["Parameters"]["TickWorkers"];
    assert_eq!(parameter["Default"], 2);
    // At the highest value, every shard of maintenance jobs and of rule jobs has its own
    // invocation.
    let highest = parameter["MaxValue"].as_u64().unwrap() as usize;
    for (tick_workers, helpers) in [
        (None, 1),
        (Some(1), 0),
        (Some(2), 1),
        (Some(5), 4),
        (Some(highest), 12),
    ] {
        let app = with_job_backlog(96).await;
        queue_jobs(&app, "review", 64).await;
        let lambda = Receiver::start().await;
        run_scheduled_tick(&app, &lambda, tick_workers).await;
        let assigned = assigned(&lambda);
        assert_eq!(assigned.len(), helpers, "{tick_workers:?}");
        assert!(
            helpers == 0 || assigned.contains(&vec![13]),
            "rules come before upkeep: {assigned:?}"
        );
    }
}

#[tokio::test]
async fn a_helper_ends_with_its_tick_so_that_it_does_not_overlap_the_next() {
    let app = with_job_backlog(2 * THINGS).await;
    let lambda = Receiver::start().await;
    let start = app.now();
    run_scheduled_tick(&app, &lambda, None).await;
    let event = lambda.received()[0].text.clone();
    assert_eq!(run_helper(&app, &event).await, 0);

    // A helper that starts 35 seconds into the tick has 5 seconds left, and more than 30 seconds of
    // work.
    app.advance(start.duration_since(app.now()).as_secs() + 35);
    assert!(run_helper(&app, &event).await > 0);
    assert!(app.now() < start + TimeBudget::WORKER.hard_limit);
}

#[tokio::test]
async fn a_tick_that_keeps_up_starts_no_helper() {
    let app = with_job_backlog(36).await;
    let lambda = Receiver::start().await;
    assert_eq!(
        (
            run_scheduled_tick(&app, &lambda, Some(12)).await,
            lambda.received().len()
        ),
        (36, 0)
    );
}

#[tokio::test]
async fn a_tick_goes_on_alone_if_lambda_refuses() {
    let app = with_job_backlog(120).await;
    let lambda = Receiver::start().await;
    lambda.statuses.lock().unwrap().extend([429; 11]);
    assert_eq!(
        (
            run_scheduled_tick(&app, &lambda, Some(12)).await,
            lambda.received().len()
        ),
        (120, 11)
    );
}

#[cfg(unix)]
#[tokio::test]
async fn invoking_a_helper_behind_a_private_ca_needs_the_ca_bundle() {
    for bundle in [None, Some(crate::aws::tls::ca_path())] {
        let app = with_job_backlog(THINGS).await;
        let lambda = Receiver::start().await;
        let secure = crate::aws::tls::in_front_of(&lambda.url).await;
        let helpers = Helpers::new(|name| match name {
            "AWS_ENDPOINT_URL_LAMBDA" => Some(secure.clone()),
            "AWS_CA_BUNDLE" => bundle.clone(),
            _ => LAMBDA_VARIABLES
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.to_string()),
        });
        let system = app.worker_system();
        tick(
            &system,
            &loopback_notifier(),
            ShardScope::All(helpers.as_ref()),
        )
        .await
        .unwrap();
        assert_eq!(lambda.received().is_empty(), bundle.is_none());
    }
}

#[test]
fn a_worker_on_an_emulator_s_tables_does_not_call_aws() {
    assert!(invoker_with(("AWS_ENDPOINT_URL_DYNAMODB", "http://127.0.0.1:1")).is_none());
    assert!(invoker_with(("AWS_ENDPOINT_URL", "http://127.0.0.1:1")).is_none());
}
