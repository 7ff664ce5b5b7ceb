//! How `init` gets AWS credentials from each kind of profile.

use std::{os::unix::fs::PermissionsExt, process::Command};

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::{stand_in::SSO_TOKEN, *};

const CONFIG: &str = "\
[profile work]
sso_session = company
sso_account_id = 123456789012
sso_role_name = Admin
[sso-session company]
sso_start_url = https://sso.invalid/start
sso_region = us-east-1
[profile vault]
credential_process = vault
[profile console]
login_session = arn:aws:iam::123456789012:user/pat
";

async fn with_profiles() -> Aws {
    let aws = Aws::start().await;
    aws.write(".aws/config", CONFIG);
    aws
}

/// `init --dry-run` with the profile in `AWS_PROFILE`, and no access keys in the environment.
fn init_as(aws: &Aws, profile: &str) -> Command {
    let mut init = aws.init("--dry-run");
    init.env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env("AWS_PROFILE", profile);
    init.env(
        "PATH",
        format!("{}:/usr/bin:/bin", aws.folder.path().join("bin").display()),
    );
    init
}

/// Installs a script that prints credentials and appends its arguments to the file `runs`.
fn install_program(aws: &Aws, name: &str) {
    let keys =
        json!({"Version": 1, "AccessKeyId": format!("from-{name}"), "SecretAccessKey": "dummy"});
    aws.write(
        &format!("bin/{name}"),
        &format!("#!/bin/sh\necho {name} \"$@\" >> runs\necho '{keys}'\n"),
    );
    let path = aws.folder.path().join("bin").join(name);
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_sso_profile_works_and_says_when_to_sign_in_again() {
    let aws = with_profiles().await;
    let sign_in_until = |expiry: &str| {
        let name = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, b"company"));
        let token = json!({"accessToken": SSO_TOKEN, "expiresAt": expiry});
        aws.write(&format!(".aws/sso/cache/{name}.json"), &token.to_string());
    };
    assert_contains_all(
        &stderr_of_failure(init_as(&aws, "work")),
        &["run `aws sso login --profile work`"],
    );
    sign_in_until("2020-01-01T00:00:00Z");
    assert_contains_all(
        &stderr_of_failure(init_as(&aws, "work")),
        &["run `aws sso login --profile work`"],
    );
    sign_in_until("2100-01-01T00:00:00Z");
    output(init_as(&aws, "work"));
    assert_eq!(aws.take_key_ids(), ["from-sso"]);

    // As for SAM, keys in the environment win over AWS_PROFILE, and lose to the profile of
    // samconfig.toml.
    let mut with_keys = aws.init("--dry-run");
    with_keys.env("AWS_PROFILE", "work");
    output(with_keys);
    assert_eq!(aws.take_key_ids(), ["dummy"]);
    aws.write(
        "samconfig.toml",
        "[default.deploy.parameters]\nprofile = \"work\"",
    );
    output(aws.init("--dry-run"));
    assert_eq!(aws.take_key_ids(), ["from-sso"]);
    assert_contains_all(
        &stderr_of_failure(aws.init("--profile typo")),
        &["no AWS profile `typo`"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_credential_process_and_aws_login_each_run_once() {
    let aws = with_profiles().await;
    for (profile, program) in [("vault", "vault"), ("console", "aws")] {
        install_program(&aws, program);
        output(init_as(&aws, profile));
        assert_eq!(aws.take_key_ids(), [format!("from-{program}")]);
    }
    let runs = std::fs::read_to_string(aws.folder.path().join("runs")).unwrap();
    assert_eq!(
        runs,
        "vault\naws configure export-credentials --format process --profile=console\n"
    );
}

/// With no cached token, an attempt to use SSO would fail before it connects anywhere.
#[tokio::test(flavor = "multi_thread")]
async fn an_emulator_for_dynamodb_alone_gets_placeholder_keys_in_place_of_a_call_to_sso() {
    let aws = with_profiles().await;
    let mut init = init_as(&aws, "work");
    init.env_remove("AWS_ENDPOINT_URL");
    init.env("AWS_ENDPOINT_URL_DYNAMODB", &aws.url)
        .env("AWS_ENDPOINT_URL_CLOUDFORMATION", &aws.url);
    output(init);
    assert_eq!(aws.take_key_ids(), ["emulator"]);
}
