"""`sam deploy` and `thingstead init` against moto, and `cargo lambda build`, `deploy`, `watch` and `invoke`.

moto makes the template's tables and skips its serverless functions, so of `sam deploy` this shows only
that it packages and uploads, and that `init` and the code accept the tables that the template makes.
"""

import json

from checks.harness import TARGET, aws_env, background, expect, free_port, program, run, serve
from checks.moto import moto, serve_aws
from checks.sam_local import cases, check_reply

TRUST = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}


def sam_deploy(env: dict[str, str]) -> None:
    run(["aws", "s3", "mb", "s3://artifacts"], env)
    stack = ["--stack-name", "thingstead", "--s3-bucket", "artifacts", "--capabilities", "CAPABILITY_IAM"]
    run(["sam", "deploy", *stack, "--parameter-overrides", "Architecture=x86_64"], env)
    output = run([program(), "init"], env)
    expect("Nothing to change" in output, True, "init finds the template's tables complete")
    with serve_aws(env, output.split()[-1]) as api:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        expect(
            api.call("POST", "/v1/domains/acme/things/s1/metrics", {"t": 1}).json, {"stored": 1}, "they take a reading"
        )


def cargo_lambda_deploy(env: dict[str, str]) -> None:
    run(["cargo", "lambda", "build", "--release", "--x86-64", "--package", "thingstead-metrics"], env)
    create_role = ["aws", "iam", "create-role", "--role-name", "metrics", "--assume-role-policy-document"]
    role = json.loads(run([*create_role, json.dumps(TRUST)], env))["Role"]["Arn"]
    settings = ["--role", role, "--timeout", "29", "--memory", "1024", "--env-var", "THINGSTEAD_TABLE_PREFIX=iot-"]
    run(["cargo", "lambda", "deploy", "--binary-name", "metrics", *settings, "thingstead-metrics"], env)
    # Again with no settings, as when it replaces the code of a function that the stack made.
    run(["cargo", "lambda", "deploy", "--binary-name", "metrics", "thingstead-metrics"], env)
    function = json.loads(run(["aws", "lambda", "get-function", "--function-name", "thingstead-metrics"], env))
    variables = {"THINGSTEAD_TABLE_PREFIX": "iot-"}
    expected = {"Runtime": "provided.al2023", "Role": role, "Timeout": 29, "Environment": {"Variables": variables}}
    expect(function["Configuration"], expected, "cargo lambda deploy creates a function, and keeps its settings")
    assert function["Configuration"]["CodeSize"] > (TARGET / "lambda/metrics/bootstrap").stat().st_size / 5


def cargo_lambda_watch() -> None:
    with serve("--demo") as server:
        env, port = aws_env(server.dynamodb), free_port()
        address = ["--invoke-address", "127.0.0.1", "--invoke-port", str(port)]
        with background(["cargo", "lambda", "watch", "--ignore-changes", *address], port, env):
            for case in cases():
                function = case["event"].split("/")[0]
                if function in ("things", "metrics"):
                    command = ["cargo", "lambda", "invoke", function, "--data-file", f"events/{case['event']}"]
                    check_reply(case, json.loads(run([*command, *address], env)), "cargo lambda invoke")


def main() -> None:
    with moto() as env:
        sam_deploy(env)
        cargo_lambda_deploy(env)
    cargo_lambda_watch()


if __name__ == "__main__":
    main()
