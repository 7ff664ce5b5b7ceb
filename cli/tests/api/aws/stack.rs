//! How `init` finds its CloudFormation stack, and avoids creating tables in the wrong place.

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::Tag;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use axum::http::StatusCode;
use shared::access::System;
use store::{Clock, Store};
use thingstead::aws::endpoints::may_call;

use super::{stand_in::error, *};

/// The stack's URL. The tests only print it, and never connect to it.
const URL: &str = "https://abc123.execute-api.eu-west-1.amazonaws.com";

fn outputs(pairs: &[(&str, &str)]) -> String {
    let member = |(key, value): &(&str, &str)| {
        format!("<member><OutputValue>{value}</OutputValue><OutputKey>{key}</OutputKey></member>")
    };
    format!(
        "<Outputs>{}</Outputs>",
        pairs.iter().map(member).collect::<String>()
    )
}

/// A stand-in for AWS with a stack in eu-west-1, whose tables start with `prod-`.
async fn deployed(name: &str) -> Aws {
    let aws = Aws::start().await;
    let store = Store::new(aws.ireland.port(), "prod-", Clock::system());
    thingstead::install::create_missing_tables(&System::new(store))
        .await
        .unwrap();
    aws.put_stack(
        "eu-west-1",
        name,
        stack(
            "CREATE_COMPLETE",
            &outputs(&[("Url", URL), ("TablePrefix", "prod-")]),
        ),
    );
    aws
}

#[tokio::test(flavor = "multi_thread")]
async fn init_takes_the_stack_and_region_from_samconfig_and_prints_the_doctor_command_and_token() {
    let aws = deployed("farm").await;
    aws.write(
        "samconfig.toml",
        r#"version = 0.1
        [default.global.parameters]
        stack_name = "farm"
        region = "us-east-1"
        [default.deploy.parameters]
        region = "eu-west-1"
        resolve_s3 = true
        [staging.deploy.parameters]
        stack_name = "trial"
        "#,
    );
    let mut init = aws.init("");
    init.env("THINGSTEAD_URL", "http://127.0.0.1:8080");
    let printed = output(init);
    let lines: Vec<&str> = printed.lines().collect();
    assert!(
        lines[0].starts_with("Tables: prod-* in eu-west-1"),
        "{printed}"
    );
    assert_contains_all(
        &printed,
        &[&format!("Stack: farm, at {URL}"), &format!("  {URL}/")],
    );
    assert_eq!(
        lines[lines.len() - 3],
        format!("  thingstead doctor --url {URL} --token TOKEN")
    );
    assert!(lines[lines.len() - 1].starts_with("tsu_"));

    assert_contains_all(
        &output(aws.init("--dry-run --config-env staging")),
        &["no stack `trial` in us-east-1"],
    );
    assert_contains_all(
        &output(aws.init("--dry-run --config-env staging --stack farm --region eu-west-1")),
        &["prod-*"],
    );
    assert_contains_all(
        &output(aws.init("--url https://iot.example.com/")),
        &["prod-*", "doctor --url https://iot.example.com "],
    );
    assert_contains_all(
        &output(aws.init("--dry-run --table-prefix lab-")),
        &["lab-* in", "has the tables prod-*, and not lab-*"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init("--config-env typo")),
        &["no environment `typo`"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init("--stack typo")),
        &["nothing was changed", "no stack `typo` in eu-west-1"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init("--stack farm --table-prefix lab-")),
        &["has the tables prod-*"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init("--region eu-west-1/")),
        &["not the name of an AWS Region"],
    );
    aws.write("samconfig.toml", "[default");
    assert_contains_all(
        &stderr_of_failure(aws.init("")),
        &["samconfig.toml is not valid"],
    );
    std::fs::rename(
        aws.folder.path().join("samconfig.toml"),
        aws.folder.path().join("samconfig.yaml"),
    )
    .unwrap();
    assert_contains_all(&stderr_of_failure(aws.init("")), &["not samconfig.yaml"]);
    assert_eq!(aws.table_counts().await, [0, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn init_uses_the_same_region_as_sam_unless_aws_region_has_tables() {
    let aws = deployed("thingstead").await;
    aws.write(".aws/config", "[default]\nregion = eu-west-1\n");
    assert_contains_all(&output(aws.init("")), &["Tables: prod-* in eu-west-1"]);
    assert_eq!(aws.table_counts().await, [0, 9]);
    output(aws.init("--no-stack"));
    assert_contains_all(&output(aws.init("")), &["Tables: iot-* in us-east-1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_in_another_region_is_refused() {
    let aws = deployed("thingstead").await;
    assert_contains_all(
        &stderr_of_failure(aws.init(&format!("--url {URL}"))),
        &["nothing was changed", "add --region eu-west-1"],
    );
    let mut from_variable = aws.init("--no-stack");
    from_variable.env(
        "THINGSTEAD_URL",
        "https://abc123.execute-api.eusc-de-east-1.amazonaws.eu/",
    );
    assert_contains_all(
        &stderr_of_failure(from_variable),
        &["add --region eusc-de-east-1"],
    );
    assert_contains_all(
        &output(aws.init(&format!("--url {URL} --region eu-west-1"))),
        &["Tables: prod-*"],
    );
    let other = format!(
        "--dry-run --url {} --region eu-west-1",
        URL.replace("abc123", "other")
    );
    assert_contains_all(
        &output(aws.init(&other)),
        &["Tables: iot-*", "another API's"],
    );
    assert_eq!(aws.table_counts().await, [0, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_stack_init_takes_the_table_prefix_from_samconfig() {
    let aws = Aws::start().await;
    let configure = |global: &str, rest: &str| {
        aws.write(
            "samconfig.toml",
            &format!("[default.global.parameters]\nparameter_overrides = {global}\n{rest}"),
        );
    };
    for overrides in [
        r#""Architecture=arm64 TablePrefix=farm-""#,
        r#""MailFrom=\"Farm <a@example.com>\" TablePrefix=\"farm-\"""#,
        r#""ParameterKey=TablePrefix,ParameterValue=farm-""#,
        r#"["TablePrefix=earlier-", "TablePrefix=farm-", "Mqtt=true"]"#,
        r#"{ TablePrefix = "farm-", TickWorkers = 3 }"#,
    ] {
        configure(overrides, "");
        assert_contains_all(
            &output(aws.init("--dry-run")),
            &["Tables: farm-*", "create the table farm-users"],
        );
    }
    assert_contains_all(
        &output(aws.init("--dry-run --no-stack")),
        &["Tables: farm-*"],
    );
    assert_contains_all(
        &output(aws.init("--dry-run --table-prefix lab-")),
        &["Tables: lab-*"],
    );
    // The deploy section's line replaces the global one as a whole.
    configure(
        r#""TablePrefix=farm-""#,
        "[default.deploy.parameters]\nparameter_overrides = \"Mqtt=true\"",
    );
    assert_contains_all(&output(aws.init("--dry-run")), &["Tables: iot-*"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn init_leaves_the_tables_of_another_deployment_alone() {
    let aws = Aws::start().await;
    let store = Store::new(aws.ireland.port(), "iot-", Clock::system());
    thingstead::install::create_missing_tables(&System::new(store))
        .await
        .unwrap();
    let users = aws
        .ireland
        .port()
        .describe_table()
        .table_name("iot-users")
        .send()
        .await
        .unwrap()
        .table
        .unwrap();
    let tag = Tag::builder()
        .key(thingstead::install::STACK_TAG)
        .value("thingstead")
        .build()
        .unwrap();
    aws.ireland
        .port()
        .tag_resource()
        .set_resource_arn(users.table_arn)
        .tags(tag)
        .send()
        .await
        .unwrap();
    let found = stack(
        "CREATE_COMPLETE",
        &outputs(&[("Url", URL), ("TablePrefix", "iot-")]),
    );
    aws.put_stack("eu-west-1", "thingstead", found);
    aws.write(
        "samconfig.toml",
        r#"default.global.parameters = { region = "eu-west-1" }
        staging.global.parameters = { region = "eu-west-1", stack_name = "trial" }
        "#,
    );

    let other_api = format!("--url {}", URL.replace("abc123", "other"));
    assert_contains_all(
        &stderr_of_failure(aws.init(&other_api)),
        &["nothing was changed", "another API's", "--stack"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init(&format!("--url {}", URL.replace("eu-west-1", "eu-west-2")))),
        &["add --region eu-west-2"],
    );
    assert_contains_all(
        &stderr_of_failure(aws.init("--config-env staging")),
        &["nothing was changed", "may be another stack's"],
    );
    for flags in [other_api.as_str(), "--config-env staging"] {
        assert_contains_all(
            &output(aws.init(&format!("{flags} --dry-run --table-prefix iot-"))),
            &["create the operator"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn init_distinguishes_old_unfinished_failed_and_inaccessible_stacks() {
    let aws = deployed("thingstead").await;
    let init_with = |reply, flags: &str| {
        aws.put_stack("eu-west-1", "thingstead", reply);
        aws.init(&format!("--region eu-west-1 {flags}"))
    };
    let parameters = "<Parameters><member><ParameterKey>TablePrefix</ParameterKey>\
                      <ParameterValue>prod-</ParameterValue></member></Parameters>";
    let old = stack("UPDATE_COMPLETE", &(outputs(&[("Url", URL)]) + parameters));
    assert_contains_all(&output(init_with(old, "")), &["Tables: prod-*", URL]);
    assert_contains_all(
        &stderr_of_failure(init_with(stack("CREATE_IN_PROGRESS", parameters), "")),
        &["still being created"],
    );
    assert_contains_all(
        &output(init_with(
            stack("ROLLBACK_COMPLETE", parameters),
            "--dry-run",
        )),
        &["is ROLLBACK_COMPLETE"],
    );
    let without_tables = stack(
        "CREATE_COMPLETE",
        &outputs(&[("Url", URL), ("TablePrefix", "gone-")]),
    );
    assert_contains_all(
        &stderr_of_failure(init_with(without_tables, "")),
        &["gone-* in eu-west-1", "do not exist"],
    );
    let denied = error(
        StatusCode::FORBIDDEN,
        "AccessDenied",
        "not authorized to perform: DescribeStacks",
    );
    let printed = output(init_with(denied, "--table-prefix prod-"));
    assert_contains_all(
        &printed,
        &[
            "403 not authorized",
            "with the stack's Url in front",
            "A new token",
        ],
    );
    assert_eq!(aws.table_counts().await, [0, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn init_creates_tables_without_being_asked_only_on_an_emulator() {
    let aws = Aws::start().await;
    let secure = tls::in_front_of(&aws.url).await;
    let as_on_aws = |flags| {
        let mut init = aws.init(flags);
        init.env("AWS_ENDPOINT_URL", &secure)
            .env("AWS_CA_BUNDLE", tls::ca_path());
        init
    };
    assert_contains_all(
        &stderr_of_failure(as_on_aws("")),
        &["there are no tables iot-* in us-east-1", "--no-stack"],
    );
    assert_contains_all(
        &output(as_on_aws("--dry-run")),
        &["would ask or stop", "create the table iot-users"],
    );
    assert_eq!(aws.table_counts().await, [0, 0]);
    output(as_on_aws("--no-stack"));
    assert_contains_all(
        &output(as_on_aws("")),
        &["there is no stack `thingstead`", "Nothing to change"],
    );
    output(aws.init("--region eu-west-1"));
    assert_eq!(aws.table_counts().await, [9, 9]);
}

/// An SDK configuration in which only the listed services have a custom endpoint.
#[derive(Debug)]
struct Endpoints(&'static [&'static str]);

impl LoadServiceConfig for Endpoints {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        self.0
            .contains(&key.service_id())
            .then(|| "http://127.0.0.1:1".to_owned())
    }
}

#[test]
fn aws_is_not_asked_for_a_stack_when_only_dynamodb_has_an_endpoint() {
    let is_asked = |services| {
        may_call(
            &SdkConfig::builder()
                .service_config(Endpoints(services))
                .build(),
            "CloudFormation",
        )
    };
    assert!(is_asked(&[]) && is_asked(&["DynamoDB", "CloudFormation"]));
    assert!(!is_asked(&["DynamoDB"]));
}
