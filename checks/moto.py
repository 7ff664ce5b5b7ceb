"""A second emulator: the API tests, and `init` and `serve --aws` on tables that were made by hand."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from checks.harness import Api, aws_env, background, expect, free_port, program, run

# Left out: tests that count capacity units, which moto does not work out; that inject faults or races;
# and that need thousands of rows, since moto reads its whole table for each page.
SKIPPED = [
    "faults::",
    "serve::",
    "init::",
    "documents::",
    "access::every_",
    "bad_input::no_odd",
    "costs_",
    "_at_once",
    "at_the_same_time",
    "_2500_",
    "a_long_purge",
    "latest_keeps_a_rare",
    "leaves_nothing_and_touches",
]
KEYS = {
    "users": ["username"],
    "domains": ["domain"],
    "memberships": ["domain", "username"],
    "things": ["domain", "thing"],
    "metrics": ["domain.thing", "timestamp"],
}


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    """The environment that points AWS tools at a new moto."""
    port = free_port()
    env = aws_env(f"http://127.0.0.1:{port}") | {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}
    with background(["moto_server", "--host", "127.0.0.1", "--port", str(port)], port, env):
        yield env


@contextmanager
def serve_aws(env: dict[str, str], token: str) -> Iterator[Api]:
    port = free_port()
    with background([program(), "serve", "--aws", "--listen", f"127.0.0.1:{port}"], port, env):
        yield Api(port, token)


def api_tests() -> None:
    with moto() as env:
        skips = [word for name in SKIPPED for word in ("--skip", name)]
        command = ["cargo", "test", "--locked", "--test", "api", "--", "--test-threads", "1", *skips]
        output = run(command, env | {"THINGSTEAD_TEST_ENDPOINT": env["AWS_ENDPOINT_URL"]})
        tables = json.loads(run(["aws", "dynamodb", "list-tables"], env))["TableNames"]
        expect(len(tables) > 100, True, f"on moto: {output.strip().splitlines()[-1]}")


def hand_made_tables() -> None:
    with moto() as env:
        for table, keys in KEYS.items():
            schema = [f"AttributeName={key},KeyType={kind}" for key, kind in zip(keys, ["HASH", "RANGE"], strict=False)]
            definitions = [f"AttributeName={key},AttributeType=S" for key in keys]
            create = ["aws", "dynamodb", "create-table", "--table-name", f"iot-{table}", "--key-schema", *schema]
            capacity = ["--provisioned-throughput", "ReadCapacityUnits=5,WriteCapacityUnits=5"]
            run([*create, "--attribute-definitions", *definitions, *capacity], env)
        row = {"domain.thing": {"S": "acme.s1"}, "timestamp": {"S": "2025-08-11T15:00:00Z"}, "t": {"N": "23.5"}}
        run(["aws", "dynamodb", "put-item", "--table-name", "iot-metrics", "--item", json.dumps(row)], env)

        first, second = (run([program(), "init"], env) for _ in range(2))
        expect(["username_index" in first, "Nothing to change" in second], [True, True], f"init, twice:\n{first}")
        with serve_aws(env, second.split()[-1]) as api:
            expect(
                api.get("/v1/domains/acme/things/s1/metrics"), {"items": [{"t": 23.5}]}, "serve --aws reads their row"
            )


if __name__ == "__main__":
    hand_made_tables()
    api_tests()
