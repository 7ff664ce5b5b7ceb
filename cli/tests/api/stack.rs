//! Compares the template's resources with the code that depends on them: the cost estimate, and the
//! worker's log.

use pricing::stack;

use crate::{
    events::invoke,
    support::{
        proxy::DbReply,
        template::{self, TEMPLATE, each},
        *,
    },
};

/// Evaluates a number, a `!Ref` or an `!If` on `!Equals`. A parameter that is not given has its
/// default.
fn resolve<'a>(expression: &'a Value, parameters: &'a Value) -> &'a Value {
    let as_text = |value: &Value| resolve(value, parameters).to_string().replace('"', "");
    match expression {
        Value::Array(if_arguments) => {
            let operands = &TEMPLATE["Conditions"][if_arguments[0].as_str().unwrap()];
            let is_true = as_text(&operands[0]) == as_text(&operands[1]);
            resolve(&if_arguments[if is_true { 1 } else { 2 }], parameters)
        }
        Value::String(name) => parameters
            .get(name)
            .or_else(|| TEMPLATE["Parameters"].get(name)?.get("Default"))
            .unwrap_or(expression),
        _ => expression,
    }
}

/// The provisioned units of a table or an index.
#[derive(Debug, PartialEq)]
struct Capacity {
    read: u64,
    write: u64,
}

/// The name and capacity of each table and index, with provisioned billing.
fn provisioned_capacities(parameters: &Value) -> Vec<(&'static str, Capacity)> {
    let mut parameters = parameters.clone();
    parameters["BillingMode"] = json!("PROVISIONED");
    let mut capacities = Vec::new();
    for table in template::resources("AWS::DynamoDB::Table").map(|table| &table["Properties"]) {
        for table_or_index in each(&table["GlobalSecondaryIndexes"]).iter().chain([table]) {
            let name = table_or_index["IndexName"]
                .as_str()
                .or(table_or_index["TableName"].as_str())
                .unwrap();
            let throughput = resolve(&table_or_index["ProvisionedThroughput"], &parameters);
            let read = resolve(&throughput["ReadCapacityUnits"], &parameters)
                .as_u64()
                .unwrap();
            let write = resolve(&throughput["WriteCapacityUnits"], &parameters)
                .as_u64()
                .unwrap();
            capacities.push((
                name.trim_start_matches("${TablePrefix}"),
                Capacity { read, write },
            ));
        }
    }
    capacities
}

fn estimate(flags: &str) -> Value {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_thingstead"));
    let output = command
        .args(["estimate", "--json"])
        .args(flags.split(' '))
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_estimate_prices_the_capacity_that_its_parameters_provision() {
    for flags in [
        "--things 10 --interval 5m",
        "--things 100000 --interval 5m",
        "--things 3000 --interval 10s --batch 30 --time-index",
    ] {
        let estimate = estimate(flags);
        for name in estimate["parameters"].as_object().unwrap().keys() {
            assert!(
                TEMPLATE["Parameters"].get(name).is_some(),
                "the template has no parameter {name}"
            );
        }
        let capacities = provisioned_capacities(&estimate["parameters"]);
        let reads: u64 = capacities.iter().map(|(_, capacity)| capacity.read).sum();
        let writes: u64 = capacities.iter().map(|(_, capacity)| capacity.write).sum();
        assert_eq!(
            estimate["capacity"],
            json!({"read": reads, "write": writes}),
            "{flags}"
        );

        let month = |name: &str| estimate["month"][name].as_f64().unwrap();
        let dollars = |mode: &str| estimate["dollars"][mode].as_f64().unwrap();
        let cost_of_units = month("read_units") * 0.125e-6 + month("write_units") * 0.625e-6;
        let cost_of_capacity = 730.0 * (reads as f64 * 0.000_13 + writes as f64 * 0.000_65);
        let other_costs_provisioned = dollars("provisioned") - cost_of_capacity;
        let other_costs_on_demand = dollars("on_demand") - cost_of_units;
        assert!(
            (other_costs_provisioned - other_costs_on_demand).abs() < 0.001,
            "{flags}"
        );

        let readings_a_second = month("readings") / (730.0 * 3_600.0);
        let can_take_readings = |wanted: &str| {
            capacities.iter().any(|(name, capacity)| {
                *name == wanted && capacity.write as f64 > readings_a_second
            })
        };
        assert!(can_take_readings("metrics"), "{flags}");
        let expected_of_index = flags.ends_with("--time-index") || readings_a_second < 1.0;
        assert_eq!(
            can_take_readings("timestamp_index"),
            expected_of_index,
            "{flags}"
        );
    }
}

#[test]
fn the_metrics_table_has_the_common_capacity_unless_its_own_parameters_are_set() {
    let mut parameters = json!({"ReadCapacity": 40, "WriteCapacity": 90});
    let common = Capacity {
        read: 40,
        write: 90,
    };
    assert!(
        provisioned_capacities(&parameters)
            .iter()
            .all(|(_, capacity)| *capacity == common)
    );

    parameters["MetricsReadCapacity"] = json!(200);
    parameters["MetricsWriteCapacity"] = json!(700);
    let mut changed = provisioned_capacities(&parameters);
    changed.retain(|(_, capacity)| *capacity != common);
    let index = Capacity {
        read: 40,
        write: 700,
    };
    let table = Capacity {
        read: 200,
        write: 700,
    };
    assert_eq!(changed, [("timestamp_index", index), ("metrics", table)]);
}

#[test]
fn the_estimate_prices_the_worker_and_alarms_of_the_template() {
    let worker = template::functions()["worker"];
    let trigger = &TEMPLATE["Resources"]["WorkerStream"]["Properties"];
    let alarms = template::resources("AWS::CloudWatch::Alarm")
        .filter(|alarm| alarm.get("Condition").is_none());
    assert_eq!(alarms.count() as f64, stack::ALARMS);
    assert_eq!(
        worker["MemorySize"].as_f64().unwrap() / 1_024.0,
        stack::WORKER_GIGABYTES
    );
    assert_eq!(
        worker["Events"]["Tick"]["Properties"]["ScheduleExpression"],
        "rate(1 minute)"
    );

    // One thing writes to one shard. A batch holds one request, one batching window, or BatchSize
    // records.
    let seconds = 730.0 * 3_600.0;
    let window = trigger["MaximumBatchingWindowInSeconds"].as_f64().unwrap();
    let size = trigger["BatchSize"].as_f64().unwrap();
    for (interval, batches) in [
        ("1m", seconds / 60.0),
        ("1s", seconds / window),
        ("2ms", seconds * 500.0 / size),
    ] {
        let month = &estimate(&format!("--things 1 --interval {interval}"))["month"];
        assert_eq!(
            [&month["ticks"], &month["stream_batches"]],
            [&json!(seconds / 60.0), &json!(batches)]
        );
    }

    // With almost no readings, the only costs are the alarms and each tick's schedule, invocation
    // and reads.
    let idle = estimate("--things 1 --interval 365d")["dollars"]["on_demand"]
        .as_f64()
        .unwrap();
    let tick = 1.0e-6 + 0.2e-6 + 0.05 * stack::WORKER_GIGABYTES * 0.000_013_333_4 + 8.0 * 0.125e-6;
    assert!(
        (idle - 0.10 * stack::ALARMS - tick * seconds / 60.0).abs() < 0.001,
        "{idle}"
    );
}

/// The log goes to the process's standard error, so the test runs itself again with Lambda's
/// settings.
#[tokio::test]
async fn failed_stream_records_log_what_their_alarm_counts() {
    const FORMAT: &str = "AWS_LAMBDA_LOG_FORMAT";
    if std::env::var_os(FORMAT).is_some() {
        runtime::logs::init();
        let app = App::new().await;
        app.proxy
            .hook(|_| async { DbReply::error(400, "AccessDeniedException") });
        invoke(
            &app,
            "worker",
            &std::fs::read_to_string(repository("events/worker/stream.json")).unwrap(),
        )
        .await;
        return;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args([
        "--exact",
        "stack::failed_stream_records_log_what_their_alarm_counts",
        "--nocapture",
    ]);
    child.env(
        FORMAT,
        TEMPLATE["Globals"]["Function"]["LoggingConfig"]["LogFormat"]
            .as_str()
            .unwrap(),
    );
    let log = String::from_utf8(child.output().unwrap().stderr).unwrap();

    let filter = &TEMPLATE["Resources"]["StreamErrorsFilter"]["Properties"];
    let pattern = filter["FilterPattern"].as_str().unwrap();
    let comparison = pattern
        .strip_prefix("{ $.")
        .unwrap()
        .strip_suffix("\" }")
        .unwrap();
    let (field, text) = comparison.split_once(" = \"").unwrap();
    let mut lines = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    assert!(
        lines.any(|line| line[field] == text),
        "no line matches {pattern} in\n{log}"
    );
    assert_eq!(
        filter["LogGroupName"],
        template::functions()["worker"]["LoggingConfig"]["LogGroup"]
    );

    let metric = &filter["MetricTransformations"][0];
    let expected = json!({
        "Namespace": metric["MetricNamespace"],
        "MetricName": metric["MetricName"],
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 0,
        "EvaluationPeriods": 1,
        "AlarmActions": ["AlarmTopic"],
    });
    assert!(
        template::resources("AWS::CloudWatch::Alarm")
            .any(|alarm| contains(&alarm["Properties"], &expected))
    );
}
