"""`sam deploy --guided` and `thingstead init` against moto, and `cargo lambda build`, `deploy`, `watch` and `invoke`.

moto makes the template's tables and skips its serverless functions, so of `sam deploy` this shows only
that it packages and uploads, and that `init` and the code accept the tables that the template makes.
"""

import json
import re
import tempfile
from typing import Any

from checks.build import BUILT
from checks.harness import ROOT, TARGET, aws_env, background, expect, free_port, program, run, serve
from checks.moto import moto, serve_aws
from checks.sam_local import cases, check_reply

TRUST = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}
BUCKET = {
    "Resources": {"Bucket": {"Type": "AWS::S3::Bucket"}},
    "Outputs": {"SourceBucket": {"Value": {"Ref": "Bucket"}}},
}


def sam_deploy(env: dict[str, str]) -> None:
    # As in an account that has used SAM before: moto loses the tag when SAM makes this stack itself.
    stack = ["--stack-name", "aws-sam-cli-managed-default", "--tags", "Key=ManagedStackSource,Value=AwsSamCli"]
    run(["aws", "cloudformation", "create-stack", *stack, "--template-body", json.dumps(BUCKET)], env)

    template = (ROOT / "template.yaml").read_text()
    parameters = re.split(r"(?m)^  \w+:$", template.split("\nParameters:\n")[1].split("\n\n")[0])[1:]
    defaults = ["none" if "NoEcho" in parameter else "" for parameter in parameters]
    # The stack's name; defaults for the Region, the parameters and three questions; yes for each route; save nothing.
    answers = ["thingstead", "", *defaults, "", "", "", *["y"] * template.count("Type: HttpApi"), "n", ""]
    # moto finds the bucket in the uploaded template's URL only if the host is spelled so.
    by_name = aws_env(env["AWS_ENDPOINT_URL"].replace("127.0.0.1", "localhost"))
    with tempfile.NamedTemporaryFile(suffix=".toml") as config:
        guided = ["sam", "deploy", "--guided", "--config-file", config.name]
        run([*guided, "--parameter-overrides", "Architecture=x86_64"], by_name, typed="\n".join(answers))
    unasked = ["sam", "deploy", "--stack-name", "second", "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]
    run([*unasked, "--parameter-overrides", "Architecture=x86_64 TablePrefix=second-"], by_name)

    # moto's CloudFormation ignores TimeToLiveSpecification, so that is done here, for the tables that have one.
    for resource in template.split("\n\n"):
        for attribute in re.findall(r"TimeToLiveSpecification: \{ AttributeName: (\S+), Enabled: true", resource):
            (table,) = re.findall(r"TableName: !Sub \$\{TablePrefix}(\w+)", resource)
            ttl = ["--time-to-live-specification", f"Enabled=true,AttributeName={attribute}"]
            run(["aws", "dynamodb", "update-time-to-live", "--table-name", f"iot-{table}", *ttl], env)
    output = run([program(), "init"], env)
    changes = re.findall(r"  - (.*)", output)
    expect(changes, ["create the operator `admin`"], "init finds the tables of sam deploy complete")
    with serve_aws(env, output.split()[-1]) as api:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        expect(
            api.call("POST", "/v1/domains/acme/things/s1/metrics", {"t": 1}).json, {"stored": 1}, "they take a reading"
        )


def cargo_lambda_deploy(env: dict[str, str]) -> None:
    binary = TARGET / "lambda/metrics/bootstrap"
    binary.unlink()
    run(["cargo", "lambda", "build", "--release", "--x86-64", "--package", "thingstead-metrics"], env)
    same = binary.read_bytes() == (BUILT / "MetricsFunction/bootstrap").read_bytes()
    expect(same, True, "cargo lambda build makes the binary that sam build made")

    create_role = ["aws", "iam", "create-role", "--role-name", "metrics", "--assume-role-policy-document"]
    role = json.loads(run([*create_role, json.dumps(TRUST)], env))["Role"]["Arn"]
    settings = ["--role", role, "--timeout", "29", "--memory", "1024", "--env-var", "THINGSTEAD_TABLE_PREFIX=iot-"]
    expected = {"Runtime": "provided.al2023", "Architectures": ["x86_64"], "Role": role, "Timeout": 29}
    expected |= {"MemorySize": 1024, "Environment": {"Variables": {"THINGSTEAD_TABLE_PREFIX": "iot-"}}}

    def deploy(binary_name: str, *flags: str) -> Any:
        endpoint = ["--endpoint-url", env["AWS_ENDPOINT_URL"]]
        run(["cargo", "lambda", "deploy", *endpoint, "--binary-name", binary_name, *flags, "tried"], env)
        return json.loads(run(["aws", "lambda", "get-function", "--function-name", "tried"], env))["Configuration"]

    created = deploy("metrics", *settings)
    expect(created, expected, "cargo lambda deploy creates a function")
    # Other code and no settings, as when it replaces the code of a function that the stack made.
    replaced = deploy("things")
    is_new = replaced["CodeSha256"] != created["CodeSha256"]
    expect([replaced, is_new], [expected, True], "cargo lambda deploy replaces the code, and keeps role and settings")


def cargo_lambda_watch() -> None:
    with serve("--demo", "--no-worker") as server:
        env, port = aws_env(server.dynamodb), free_port()
        address = ["--invoke-address", "127.0.0.1", "--invoke-port", str(port)]
        with background(["cargo", "lambda", "watch", *address], port, env):
            for case in cases():
                function = case["event"].split("/")[0]
                command = ["cargo", "lambda", "invoke", function, "--data-file", f"events/{case['event']}"]
                check_reply(case, json.loads(run([*command, *address], env)), "cargo lambda invoke")


def main() -> None:
    with moto() as env:
        sam_deploy(env)
        cargo_lambda_deploy(env)
    cargo_lambda_watch()


if __name__ == "__main__":
    main()
