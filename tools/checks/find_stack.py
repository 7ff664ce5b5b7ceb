"""Checks that `thingstead init` finds a stack's Region, tables and URL in moto's CloudFormation."""

import json
import tempfile
from pathlib import Path

from checks.harness import ROOT, expect, program, run
from checks.moto import moto

# `init` prints this URL and never calls it.
URL = "https://abc123.execute-api.eu-west-1.amazonaws.com"
# The real template needs built functions, so only checks.deploy uses it.
TEMPLATE = {
    "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
    "Outputs": {"Url": {"Value": URL}, "TablePrefix": {"Value": "farm-"}},
}


def main() -> None:
    with moto() as env, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ireland = ["--region", "eu-west-1"]
        run([program(), "init", "--no-stack", "--table-prefix", "farm-", *ireland], env, folder)
        stack = ["--stack-name", "thingstead", "--template-body", json.dumps(TEMPLATE)]
        run(["aws", "cloudformation", "create-stack", *stack, *ireland], env)

        committed = (ROOT / "samconfig.toml").read_text()
        section = "[default.global.parameters]\n"
        (folder / "samconfig.toml").write_text(committed.replace(section, f'{section}region = "eu-west-1"\n'))
        lines = run([program(), "init"], env, folder).splitlines()
        tables = f"Tables: farm-* in eu-west-1 at {env['AWS_ENDPOINT_URL']}"
        expect(lines[:2], [tables, f"Stack: thingstead, at {URL}"], "init finds the stack of samconfig.toml")
        expect(f"thingstead doctor --url {URL}" in lines[-3], True, "init suggests running doctor")

        elsewhere = run([program(), "init", "--dry-run", "--region", "us-east-1"], env, folder).splitlines()
        expect(
            elsewhere[1],
            "Stack: none, because there is no stack `thingstead` in us-east-1",
            "--region overrides samconfig.toml",
        )
        expect(
            json.loads(run(["aws", "dynamodb", "list-tables"], env)),
            {"TableNames": []},
            "init made no tables in another Region",
        )


if __name__ == "__main__":
    main()
