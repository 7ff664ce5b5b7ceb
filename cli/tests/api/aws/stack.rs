//! `init` finds its stack, and makes no tables in a wrong place.

use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::Tag;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use axum::http::StatusCode;
use shared::access::System;
use store::{Clock, Store};
use thingstead::aws::endpoints::may_call;

use super::{stand_in::error, *};

/// Only ever printed.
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

/// With a stack in eu-west-1, whose tables start with `prod-`.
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
async fn it_takes_the_stack_and_region_of_samconfig_and_ends_with_the_doctor_and_the_token() {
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
    says(
        &printed,
        &[&format!("Stack: farm, at {URL}"), &format!("  {URL}/")],
    );
    assert_eq!(
        lines[lines.len() - 3],
        format!("  thingstead doctor --url {URL} --token TOKEN")
    );
    assert!(lines[lines.len() - 1].starts_with("tsu_"));

    says(
        &output(aws.init("--dry-run --config-env staging")),
        &["no stack `trial` in us-east-1"],
    );
    says(
        &output(aws.init("--dry-run --config-env staging --stack farm --region eu-west-1")),
        &["prod-*"],
    );
    says(
        &output(aws.init("--url https://iot.example.com/")),
        &["prod-*", "doctor --url https://iot.example.com "],
    );
    says(
        &output(aws.init("--dry-run --table-prefix lab-")),
        &["lab-* in", "has the tables prod-*, and not lab-*"],
    );
    says(
        &refusal(aws.init("--config-env typo")),
        &["no environment `typo`"],
    );
    says(
        &refusal(aws.init("--stack typo")),
        &["nothing was changed", "no stack `typo` in eu-west-1"],
    );
    says(
        &refusal(aws.init("--stack farm --table-prefix lab-")),
        &["has the tables prod-*"],
    );
    says(
        &refusal(aws.init("--region eu-west-1/")),
        &["not the name of an AWS Region"],
    );
    aws.write("samconfig.toml", "[default");
    says(&refusal(aws.init("")), &["samconfig.toml is not valid"]);
    std::fs::rename(
        aws.folder.path().join("samconfig.toml"),
        aws.folder.path().join("samconfig.yaml"),
    )
    .unwrap();
    says(&refusal(aws.init("")), &["not samconfig.yaml"]);
    assert_eq!(aws.table_counts().await, [0, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_looks_in_the_region_that_sam_takes_unless_aws_region_has_tables() {
    let aws = deployed("thingstead").await;
    aws.write(".aws/config", "[default]\nregion = eu-west-1\n");
    says(&output(aws.init("")), &["Tables: prod-* in eu-west-1"]);
    assert_eq!(aws.table_counts().await, [0, 9]);
    output(aws.init("--no-stack"));
    says(&output(aws.init("")), &["Tables: iot-* in us-east-1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_in_another_region_is_refused() {
    let aws = deployed("thingstead").await;
    says(
        &refusal(aws.init(&format!("--url {URL}"))),
        &["nothing was changed", "add --region eu-west-1"],
    );
    let mut from_variable = aws.init("--no-stack");
    from_variable.env(
        "THINGSTEAD_URL",
        "https://abc123.execute-api.eusc-de-east-1.amazonaws.eu/",
    );
    says(&refusal(from_variable), &["add --region eusc-de-east-1"]);
    says(
        &output(aws.init(&format!("--url {URL} --region eu-west-1"))),
        &["Tables: prod-*"],
    );
    let other = format!(
        "--dry-run --url {} --region eu-west-1",
        URL.replace("abc123", "other")
    );
    says(
        &output(aws.init(&other)),
        &["Tables: iot-*", "another API's"],
    );
    assert_eq!(aws.table_counts().await, [0, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn before_there_is_a_stack_it_takes_the_table_prefix_of_samconfig() {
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
        says(
            &output(aws.init("--dry-run")),
            &["Tables: farm-*", "create the table farm-users"],
        );
    }
    says(
        &output(aws.init("--dry-run --no-stack")),
        &["Tables: farm-*"],
    );
    says(
        &output(aws.init("--dry-run --table-prefix lab-")),
        &["Tables: lab-*"],
    );
    // The deploy section's line replaces the global one as a whole.
    configure(
        r#""TablePrefix=farm-""#,
        "[default.deploy.parameters]\nparameter_overrides = \"Mqtt=true\"",
    );
    says(&output(aws.init("--dry-run")), &["Tables: iot-*"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_leaves_a_stack_s_tables_alone_when_another_deployment_is_meant() {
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
    says(
        &refusal(aws.init(&other_api)),
        &["nothing was changed", "another API's", "--stack"],
    );
    says(
        &refusal(aws.init(&format!("--url {}", URL.replace("eu-west-1", "eu-west-2")))),
        &["add --region eu-west-2"],
    );
    says(
        &refusal(aws.init("--config-env staging")),
        &["nothing was changed", "may be another stack's"],
    );
    for flags in [other_api.as_str(), "--config-env staging"] {
        says(
            &output(aws.init(&format!("{flags} --dry-run --table-prefix iot-"))),
            &["create the operator"],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_tells_stacks_that_are_old_unfinished_failed_or_hidden_apart() {
    let aws = deployed("thingstead").await;
    let init_with = |reply, flags: &str| {
        aws.put_stack("eu-west-1", "thingstead", reply);
        aws.init(&format!("--region eu-west-1 {flags}"))
    };
    let parameters = "<Parameters><member><ParameterKey>TablePrefix</ParameterKey>\
                      <ParameterValue>prod-</ParameterValue></member></Parameters>";
    let old = stack("UPDATE_COMPLETE", &(outputs(&[("Url", URL)]) + parameters));
    says(&output(init_with(old, "")), &["Tables: prod-*", URL]);
    says(
        &refusal(init_with(stack("CREATE_IN_PROGRESS", parameters), "")),
        &["still being created"],
    );
    says(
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
    says(
        &refusal(init_with(without_tables, "")),
        &["gone-* in eu-west-1", "do not exist"],
    );
    let denied = error(
        StatusCode::FORBIDDEN,
        "AccessDenied",
        "not authorized to perform: DescribeStacks",
    );
    let printed = output(init_with(denied, "--table-prefix prod-"));
    says(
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
async fn where_there_are_no_tables_it_makes_them_unasked_only_on_an_emulator() {
    let aws = Aws::start().await;
    let secure = tls::in_front_of(&aws.url).await;
    let as_on_aws = |flags| {
        let mut init = aws.init(flags);
        init.env("AWS_ENDPOINT_URL", &secure)
            .env("AWS_CA_BUNDLE", tls::ca_path());
        init
    };
    says(
        &refusal(as_on_aws("")),
        &["there are no tables iot-* in us-east-1", "--no-stack"],
    );
    says(
        &output(as_on_aws("--dry-run")),
        &["would ask or stop", "create the table iot-users"],
    );
    assert_eq!(aws.table_counts().await, [0, 0]);
    output(as_on_aws("--no-stack"));
    says(
        &output(as_on_aws("")),
        &["there is no stack `thingstead`", "Nothing to change"],
    );
    output(aws.init("--region eu-west-1"));
    assert_eq!(aws.table_counts().await, [9, 9]);
}

/// The services that have an endpoint.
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
