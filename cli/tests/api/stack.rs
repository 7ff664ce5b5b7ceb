//! What the template makes, held against the code that depends on it: the estimate, and the worker's log.

use thingstead::commands::estimate::stack;

use crate::{
    events::invoke,
    support::{
        template::{self, TEMPLATE, each},
        wire::Answer,
        *,
    },
};

/// Works out a number, a `!Ref` or an `!If` on `!Equals`, with these parameters and the defaults of the others.
fn resolve<'a>(expression: &'a Value, parameters: &'a Value) -> &'a Value {
    let text = |value: &Value| resolve(value, parameters).to_string().replace('"', "");
    match expression {
        Value::Array(choice) => {
            let equals = &TEMPLATE["Conditions"][choice[0].as_str().unwrap()];
            let holds = text(&equals[0]) == text(&equals[1]);
            resolve(&choice[if holds { 1 } else { 2 }], parameters)
        }
        Value::String(name) => {
            parameters.get(name).or_else(|| TEMPLATE["Parameters"].get(name)?.get("Default")).unwrap_or(expression)
        }
        _ => expression,
    }
}

/// The read and write capacity of each table and index, by name.
fn provisioned(parameters: &Value) -> Vec<(&'static str, [u64; 2])> {
    let mut parameters = parameters.clone();
    parameters["BillingMode"] = json!("PROVISIONED");
    let mut made = Vec::new();
    for table in template::resources("AWS::DynamoDB::Table").map(|table| &table["Properties"]) {
        for part in each(&table["GlobalSecondaryIndexes"]).iter().chain([table]) {
            let name = part["IndexName"].as_str().or(part["TableName"].as_str()).unwrap();
            let throughput = resolve(&part["ProvisionedThroughput"], &parameters);
            let units = ["ReadCapacityUnits", "WriteCapacityUnits"]
                .map(|kind| resolve(&throughput[kind], &parameters).as_u64().unwrap());
            made.push((name.trim_start_matches("${TablePrefix}"), units));
        }
    }
    made
}

fn estimate(flags: &str) -> Value {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_thingstead"));
    let output = command.args(["estimate", "--json"]).args(flags.split(' ')).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_estimate_prices_the_capacity_that_the_template_makes_of_its_parameters() {
    for flags in [
        "--things 10 --interval 5m",
        "--things 100000 --interval 5m",
        "--things 3000 --interval 10s --batch 30 --time-index",
    ] {
        let estimate = estimate(flags);
        for name in estimate["parameters"].as_object().unwrap().keys() {
            assert!(TEMPLATE["Parameters"].get(name).is_some(), "the template has no parameter {name}");
        }
        let made = provisioned(&estimate["parameters"]);
        let [reads, writes] = [0, 1].map(|kind| made.iter().map(|(_, units)| units[kind]).sum::<u64>());
        assert_eq!(estimate["capacity"], json!({"read": reads, "write": writes}), "{flags}");

        let month = |name: &str| estimate["month"][name].as_f64().unwrap();
        let dollars = |mode: &str| estimate["dollars"][mode].as_f64().unwrap();
        let for_units = month("read_units") * 0.125e-6 + month("write_units") * 0.625e-6;
        let for_capacity = 730.0 * (reads as f64 * 0.000_13 + writes as f64 * 0.000_65);
        assert!((dollars("provisioned") - for_capacity - (dollars("on_demand") - for_units)).abs() < 0.001, "{flags}");

        let readings_a_second = month("readings") / (730.0 * 3_600.0);
        let has_room = |name: &str| made.iter().any(|(own, units)| *own == name && units[1] as f64 > readings_a_second);
        assert!(has_room("metrics"), "{flags}");
        assert_eq!(has_room("timestamp_index"), flags.ends_with("--time-index") || readings_a_second < 1.0, "{flags}");
    }
}

#[test]
fn the_metrics_table_has_the_capacity_of_the_others_until_it_is_given_its_own() {
    let mut parameters = json!({"ReadCapacity": 40, "WriteCapacity": 90});
    assert!(provisioned(&parameters).iter().all(|(_, units)| *units == [40, 90]));

    parameters["MetricsReadCapacity"] = json!(200);
    parameters["MetricsWriteCapacity"] = json!(700);
    let mut made = provisioned(&parameters);
    made.retain(|(_, units)| *units != [40, 90]);
    assert_eq!(made, [("timestamp_index", [40, 700]), ("metrics", [200, 700])]);
}

#[test]
fn the_estimate_prices_the_template_s_worker_and_alarms() {
    let worker = template::functions()["worker"];
    let trigger = &TEMPLATE["Resources"]["WorkerStream"]["Properties"];
    let alarms = template::resources("AWS::CloudWatch::Alarm").filter(|alarm| alarm.get("Condition").is_none());
    assert_eq!(alarms.count() as f64, stack::ALARMS);
    assert_eq!(worker["MemorySize"].as_f64().unwrap() / 1_024.0, stack::WORKER_GIGABYTES);
    assert_eq!(worker["Events"]["Tick"]["Properties"]["ScheduleExpression"], "rate(1 minute)");

    // One thing writes to one shard. Its batches are cut by its requests, by the window, or by their size.
    let seconds = 730.0 * 3_600.0;
    let window = trigger["MaximumBatchingWindowInSeconds"].as_f64().unwrap();
    let size = trigger["BatchSize"].as_f64().unwrap();
    for (interval, batches) in [("1m", seconds / 60.0), ("1s", seconds / window), ("2ms", seconds * 500.0 / size)] {
        let month = &estimate(&format!("--things 1 --interval {interval}"))["month"];
        assert_eq!([&month["ticks"], &month["stream_batches"]], [&json!(seconds / 60.0), &json!(batches)]);
    }

    // With next to no readings, what is left is the alarms, and each tick's schedule, invocation and reads.
    let idle = estimate("--things 1 --interval 365d")["dollars"]["on_demand"].as_f64().unwrap();
    let tick = 1.0e-6 + 0.2e-6 + 0.05 * stack::WORKER_GIGABYTES * 0.000_013_333_4 + 8.0 * 0.125e-6;
    assert!((idle - 0.10 * stack::ALARMS - tick * seconds / 60.0).abs() < 0.001, "{idle}");
}

/// The log is the process's standard error, so the test runs itself again with Lambda's settings.
#[tokio::test]
async fn failed_stream_records_log_what_their_alarm_counts() {
    const FORMAT: &str = "AWS_LAMBDA_LOG_FORMAT";
    if std::env::var_os(FORMAT).is_some() {
        runtime::logs::init();
        let app = App::new().await;
        app.wire.hook(|_| async { Answer::error(400, "AccessDeniedException") });
        invoke(&app, "worker", &std::fs::read_to_string(repository("events/worker/stream.json")).unwrap()).await;
        return;
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "stack::failed_stream_records_log_what_their_alarm_counts", "--nocapture"]);
    again.env(FORMAT, TEMPLATE["Globals"]["Function"]["LoggingConfig"]["LogFormat"].as_str().unwrap());
    let log = String::from_utf8(again.output().unwrap().stderr).unwrap();

    let filter = &TEMPLATE["Resources"]["StreamErrorsFilter"]["Properties"];
    let pattern = filter["FilterPattern"].as_str().unwrap();
    let (field, text) =
        pattern.strip_prefix("{ $.").unwrap().strip_suffix("\" }").unwrap().split_once(" = \"").unwrap();
    let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    assert!(lines.any(|line| line[field] == text), "no line matches {pattern} in\n{log}");
    assert_eq!(filter["LogGroupName"], template::functions()["worker"]["LoggingConfig"]["LogGroup"]);

    let metric = &filter["MetricTransformations"][0];
    let expected = json!({
        "Namespace": metric["MetricNamespace"],
        "MetricName": metric["MetricName"],
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 0,
        "EvaluationPeriods": 1,
        "AlarmActions": ["AlarmTopic"],
    });
    assert!(template::resources("AWS::CloudWatch::Alarm").any(|alarm| contains(&alarm["Properties"], &expected)));
}
