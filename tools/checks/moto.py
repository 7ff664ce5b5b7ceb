"""A second emulator: the API tests, and `init` and `serve --aws` on tables that were made by hand."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from checks.harness import TOOLS, Api, aws_env, background, expect, free_port, program, run

SKIPPED = {
    "serve::": "they start the program on the embedded store",
    "stalls::": "they start the program on the embedded store",
    "commands::": "they test the client, with more rows than moto takes in good time",
    "tables::a_sparse_page": "it has more rows than moto takes in good time",
    "aws::": "they use the embedded store's DynamoDB port; checks/find_stack.py stands in for them",
    "time_index::": "they read the embedded store's stream",
    "init::": "they use the embedded store's DynamoDB port; `hand_made_tables` below stands in for them",
    "documents::every_grant_of_the_template_is_used": "it repeats the access grid, moto's slowest test",
    "faults::unprocessed_items_are_sent_again": "it names `iot-metrics`, and here each test has its own prefix",
    "capacity::": "moto reports fixed capacity units",
    "commands::import::throttled": "moto reports fixed capacity units",
    "costs::": "moto reports fixed capacity units",
    "estimate::": "moto reports fixed capacity units",
    "fairness::": "they test the embedded store's queue and stream",
    "model::": "they read the embedded store's stream",
    "stream::": "they read the embedded store's stream",
    "alerts::": "they read the embedded store's stream",
    "audit::every_change": "it builds the access grid's world anew for each operation",
    "console::a_long_file": "it has more rows than moto takes in good time",
    "chaos::": "it reads the embedded store's stream",
    "clock::": "they read the embedded store's stream",
    "folder::": "they start the program on the embedded store",
    "retention::a_shortening": "it reads the embedded store's stream",
    "stored::": "they start the program on the embedded store",
    "large_store::": "they open the embedded store",
    "blocks::": "they read the embedded store's stream",
    "latest::": "they read the embedded store's stream",
    "retention::a_change_restamps": "it reads the embedded store's stream",
    "retention::what_is_past_retention": "it reads the embedded store's stream",
    "fleets::the_time_index_costs": "moto reports fixed capacity units",
    "writing::a_thing_key_s_reading_costs": "moto reports fixed capacity units",
    "adapters::identity::an_address_in_another_spelling": "moto reports fixed capacity units",
    "foreign::keys::": "they read the embedded store's stream",
    "aggregates::interval_model": "it reads the embedded store's stream",
    "aggregates::intervals::values_far": "it reads the embedded store's stream",
    "aggregates::intervals::a_replaced_meter": "it has more rows than moto takes in good time",
    "ranges::across_things::four_times": "moto reports fixed capacity units",
    "ranges::large_rows::": "moto reports fixed capacity units, and they have more rows than it takes in good time",
    "ranges::sparse_fields::": "it has more rows than moto takes in good time",
    "ranges::a_file_with_no_limit": "it has more rows than moto takes in good time",
    "swelling::a_thingsboard_reading": "it has more fields than moto takes in good time",
}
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
    with background([sys.executable, "-m", "checks.moto_server", str(port)], port, env, cwd=TOOLS):
        yield env


@contextmanager
def serve_aws(env: dict[str, str], token: str) -> Iterator[Api]:
    port = free_port()
    with background([program(), "serve", "--aws", "--listen", f"127.0.0.1:{port}"], port, env):
        yield Api(port, token)


def api_tests() -> None:
    with moto() as env:
        test = ["cargo", "test", "--locked", "--workspace", "--test", "api", "--"]
        names = run([*test, "--list"], env)
        expect([name for name in SKIPPED if name not in names], [], "each skip names a test")
        skips = [word for name in SKIPPED for word in ("--skip", name)]
        output = run(
            [*test, "--test-threads", "1", *skips], env | {"THINGSTEAD_TEST_ENDPOINT": env["AWS_ENDPOINT_URL"]}
        )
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
