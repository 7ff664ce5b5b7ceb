"""Runs the documented deployment commands against moto, and `cargo lambda build`, `deploy`, `watch` and `invoke`.

moto creates the template's tables but skips its functions. The check therefore shows only that `sam deploy` packages
and uploads without asking questions, and that `init` and the API work on the template's tables.
"""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks.build import BUILT
from checks.harness import ROOT, TARGET, aws_env, background, expect, free_port, program, run, serve
from checks.moto import moto, serve_aws
from checks.sam_local import check_reply, event_cases

GUIDE = "docs/deploying.md"
# Replaces `sam build` with a copy of the output of checks.build, and skips `cargo`.
# Of the `thingstead` commands only `init` runs, because moto's stack has no API for the others to call.
SHELL_PRELUDE = """
sam() { if [ "$1" = build ]; then mkdir -p .aws-sam && cp -r "$BUILT" .aws-sam/; else command sam "$@"; fi; }
thingstead() { if [ "$1" = init ]; then "$PROGRAM" "$@"; fi; }
cargo() { :; }
"""
TRUST_POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}],
}
BUCKET_TEMPLATE = {
    "Resources": {"Bucket": {"Type": "AWS::S3::Bucket"}},
    "Outputs": {"SourceBucket": {"Value": {"Ref": "Bucket"}}},
}


def documented_commands(page: str, heading: str, block: int = 0) -> str:
    """Returns a shell block from the section under `heading`."""
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
    return str(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block])


@dataclass
class Clone:
    """A folder with the committed template and settings, and the environment of the account to deploy them to."""

    folder: Path
    env: dict[str, str]

    def run(self, commands: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
        """Standard input is empty by default, so a command that asks a question fails."""
        script = SHELL_PRELUDE + commands.replace(" && ", "\n")
        paths = {"BUILT": str(BUILT), "PROGRAM": str(program())}
        return run(["bash", "-euc", script], (env or self.env) | paths, self.folder, stdin)

    def tables(self) -> list[str]:
        return sorted(json.loads(self.run("aws dynamodb list-tables"))["TableNames"])

    def parameters(self, stack: str) -> dict[str, str]:
        (description,) = json.loads(self.run(f"aws cloudformation describe-stacks --stack-name {stack}"))["Stacks"]
        return {parameter["ParameterKey"]: parameter["ParameterValue"] for parameter in description["Parameters"]}


def check_missing_region(clone: Clone) -> None:
    env = {name: value for name, value in clone.env.items() if not name.endswith("REGION")}
    output = clone.run("sam build\nsam deploy 2>&1 || echo failed", env=env)
    expect(
        ["Unable to resolve a region" in output, output.split()[-1]], [True, "failed"], "SAM reports a missing Region"
    )


def check_first_stack(clone: Clone) -> str:
    """Deploys as the README says, and returns the operator's token."""
    output = clone.run(documented_commands("README.md", "Deploying"))
    changes = re.findall(r"(?m)^  - (.*)", output)
    expect(changes, ["create the operator `admin`"], "sam deploy asks nothing, and init finds its tables complete")
    links = re.findall(r"(?m)^  https://\S+\.execute-api\.us-east-1\.amazonaws\.com/\S+$", output)
    expect(len(links), 1, "init prints a link with the stack's Url")
    token = output.split()[-1]
    with serve_aws(clone.env, token) as api:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        stored = api.call("POST", "/v1/domains/acme/things/s1/metrics", {"t": 1}).json
        expect(stored, {"stored": 1}, "the tables store a reading")
    return token


def check_second_stack(clone: Clone) -> None:
    output = clone.run(documented_commands(GUIDE, "A second stack"))
    prefixes = sorted({table.split("-")[0] for table in clone.tables()})
    expect([prefixes, "Tables: staging-" in output], [["iot", "staging"], True], "a second stack gets its own tables")


def check_delete_and_redeploy(clone: Clone, token: str) -> None:
    tables = clone.tables()
    clone.run(documented_commands(GUIDE, "Removing"), stdin="y\ny\ny\n")
    stacks = clone.run("aws cloudformation describe-stacks --query Stacks[].StackName --output text").split()
    expect(["thingstead" in stacks, clone.tables()], [False, tables], "sam delete removes the stack and no table")

    clone.run(documented_commands(GUIDE, "Deploying again on the kept tables"))
    expect(clone.parameters("thingstead"), {"ExistingTables": "true"}, "a new stack uses the kept tables")
    with serve_aws(clone.env, token) as api:
        expect(
            api.get("/v1/domains/acme/things/s1/metrics"),
            {"items": [{"t": 1}]},
            "the kept tables still hold the reading",
        )


def check_sam_deploy(env: dict[str, str]) -> None:
    # SAM's managed stack is created in advance, because moto loses its tag when SAM creates the stack.
    stack = ["--stack-name", "aws-sam-cli-managed-default", "--tags", "Key=ManagedStackSource,Value=AwsSamCli"]
    run(["aws", "cloudformation", "create-stack", *stack, "--template-body", json.dumps(BUCKET_TEMPLATE)], env)

    # moto finds the bucket in the uploaded template's URL only if the host is `localhost`.
    localhost_url = env["AWS_ENDPOINT_URL"].replace("127.0.0.1", "localhost")
    settings = {"AWS_ENDPOINT_URL_CLOUDFORMATION": localhost_url, "SAM_CLI_POLL_DELAY": "0.2"}
    with tempfile.TemporaryDirectory() as folder:
        for name in ["template.yaml", "samconfig.toml"]:
            shutil.copy(ROOT / name, folder)
        clone = Clone(Path(folder), aws_env(localhost_url) | settings)
        check_missing_region(clone)
        token = check_first_stack(clone)
        check_second_stack(clone)
        check_delete_and_redeploy(clone, token)


def check_cargo_lambda_deploy(env: dict[str, str]) -> None:
    binary = TARGET / "lambda/metrics/bootstrap"
    binary.unlink()
    run(["cargo", "lambda", "build", "--release", "--x86-64", "--package", "thingstead-metrics"], env)
    is_same = binary.read_bytes() == (BUILT / "MetricsFunction/bootstrap").read_bytes()
    expect(is_same, True, "cargo lambda build makes the binary that sam build made")

    create_role = ["aws", "iam", "create-role", "--role-name", "metrics", "--assume-role-policy-document"]
    role = json.loads(run([*create_role, json.dumps(TRUST_POLICY)], env))["Role"]["Arn"]
    settings = ["--role", role, "--timeout", "29", "--memory", "1024", "--env-var", "THINGSTEAD_TABLE_PREFIX=iot-"]
    expected = {"Runtime": "provided.al2023", "Architectures": ["x86_64"], "Role": role, "Timeout": 29}
    expected |= {"MemorySize": 1024, "Environment": {"Variables": {"THINGSTEAD_TABLE_PREFIX": "iot-"}}}

    def deploy(binary_name: str, *flags: str) -> Any:
        endpoint = ["--endpoint-url", env["AWS_ENDPOINT_URL"]]
        run(["cargo", "lambda", "deploy", *endpoint, "--binary-name", binary_name, *flags, "tried"], env)
        return json.loads(run(["aws", "lambda", "get-function", "--function-name", "tried"], env))["Configuration"]

    created = deploy("metrics", *settings)
    expect(created, expected, "cargo lambda deploy creates a function")
    # Deploys other code with no settings, as a user does to update a function that the stack created.
    replaced = deploy("things")
    is_new = replaced["CodeSha256"] != created["CodeSha256"]
    expect([replaced, is_new], [expected, True], "cargo lambda deploy replaces the code, and keeps role and settings")


def check_cargo_lambda_watch() -> None:
    with serve("--demo", "--no-worker") as server:
        env = aws_env(server.dynamodb)
        port = free_port()
        address = ["--invoke-address", "127.0.0.1", "--invoke-port", str(port)]
        with background(["cargo", "lambda", "watch", *address], port, env):
            for case in event_cases():
                function = case["event"].split("/")[0]
                command = ["cargo", "lambda", "invoke", function, "--data-file", f"events/{case['event']}"]
                check_reply(case, json.loads(run([*command, *address], env)), "cargo lambda invoke")


def main() -> None:
    with moto() as env:
        check_sam_deploy(env)
        check_cargo_lambda_deploy(env)
    check_cargo_lambda_watch()


if __name__ == "__main__":
    main()
