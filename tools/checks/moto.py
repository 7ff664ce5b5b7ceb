"""Runs the API tests on moto, a second DynamoDB emulator, and `init` and `serve --aws` on tables made by hand."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from checks.harness import TOOLS, Api, aws_env, background, expect, free_port, program, run

SKIPPED_TESTS = [
    # These tests start the program on the embedded store, or open that store.
    "folder::",
    "large_store::",
    "serve::",
    "stalls::",
    "stored::",
    "dashboards::demo::",
    # These tests have so many rows or fields that they take too long on moto.
    "aggregates::intervals::a_replaced_meter",
    "commands::",
    "console::a_long_file",
    "ranges::a_file_with_no_limit",
    "ranges::sparse_fields::",
    "expanding_input::a_thingsboard_reading",
    "dashboards::storage::a_domain_has_a_limited",
    "dashboards::suggestion::a_large_domain",
    "scope_reads::figures::",
    "shares::limits::",
    "widgets::landlord::",
    "widgets::scopes::a_tenant",
    "tables::a_sparse_page",
    "transfers::interrupted::",
    # These tests use the embedded store's DynamoDB port. checks.find_stack and `check_existing_tables` replace them.
    "aws::",
    "init::",
    # These tests read the embedded store's stream, or test its queue.
    "aggregates::interval_model",
    "aggregates::intervals::values_far",
    "alerts::",
    "blocks::",
    "chaos::",
    "clock::",
    "delete_fields::another_tools_maps",
    "delete_fields::deleting_a_field_raises",
    "fairness::",
    "foreign::keys::",
    "latest::",
    "model::",
    "retention::a_change_restamps",
    "retention::a_shortening",
    "retention::what_is_past_retention",
    "stream::",
    "time_index::",
    "transfers::streamed::",
    "usage::",
    # These tests repeat the access grid or its set-up, which is the slowest test on moto.
    "audit::every_change",
    "documents::every_grant_of_the_template_is_used",
    "scope_reads::markers::",
    # This test names the table `iot-metrics`, but on moto each test has its own table prefix.
    "faults::unprocessed_items_are_sent_again",
    # These tests count capacity units, for which moto reports fixed values.
    "adapters::identity::an_address_in_another_spelling",
    "aliases::display_names::a_name_that_a_user",
    "aliases::display_names::the_name_follows",
    "aliases::only_a_write_through",
    "capacity::",
    "commands::import::throttled",
    "costs::",
    "estimate::",
    "fields::settings_add_no_units",
    "fleets::the_time_index_costs",
    "ranges::across_things::four_times",
    "ranges::large_rows::",
    "scope_reads::lists::a_scope_that_names",
    "writing::a_thing_key_s_reading_costs",
]
TABLE_KEYS = {
    "users": ["username"],
    "domains": ["domain"],
    "memberships": ["domain", "username"],
    "things": ["domain", "thing"],
    "metrics": ["domain.thing", "timestamp"],
}


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    """Starts moto, and yields an environment that points AWS tools at it."""
    port = free_port()
    env = aws_env(f"http://127.0.0.1:{port}") | {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}
    with background([sys.executable, "-m", "checks.moto_server", str(port)], port, env, cwd=TOOLS):
        yield env


@contextmanager
def serve_aws(env: dict[str, str], token: str) -> Iterator[Api]:
    port = free_port()
    with background([program(), "serve", "--aws", "--listen", f"127.0.0.1:{port}"], port, env):
        yield Api(port, token)


def check_api_tests() -> None:
    with moto() as env:
        test = ["cargo", "test", "--locked", "--workspace", "--test", "api", "--"]
        names = run([*test, "--list"], env)
        expect([name for name in SKIPPED_TESTS if name not in names], [], "each skip names a test")
        skips = [word for name in SKIPPED_TESTS for word in ("--skip", name)]
        output = run(
            [*test, "--test-threads", "1", *skips], env | {"THINGSTEAD_TEST_ENDPOINT": env["AWS_ENDPOINT_URL"]}
        )
        tables = json.loads(run(["aws", "dynamodb", "list-tables"], env))["TableNames"]
        expect(len(tables) > 100, True, f"on moto: {output.strip().splitlines()[-1]}")


def check_existing_tables() -> None:
    with moto() as env:
        for table, keys in TABLE_KEYS.items():
            schema = [f"AttributeName={key},KeyType={kind}" for key, kind in zip(keys, ["HASH", "RANGE"], strict=False)]
            definitions = [f"AttributeName={key},AttributeType=S" for key in keys]
            create = ["aws", "dynamodb", "create-table", "--table-name", f"iot-{table}", "--key-schema", *schema]
            capacity = ["--provisioned-throughput", "ReadCapacityUnits=5,WriteCapacityUnits=5"]
            run([*create, "--attribute-definitions", *definitions, *capacity], env)
        row = {"domain.thing": {"S": "acme.s1"}, "timestamp": {"S": "2025-08-11T15:00:00Z"}, "t": {"N": "23.5"}}
        run(["aws", "dynamodb", "put-item", "--table-name", "iot-metrics", "--item", json.dumps(row)], env)

        first = run([program(), "init"], env)
        second = run([program(), "init"], env)
        expect(["username_index" in first, "Nothing to change" in second], [True, True], f"init, twice:\n{first}")
        with serve_aws(env, second.split()[-1]) as api:
            expect(
                api.get("/v1/domains/acme/things/s1/metrics"),
                {"items": [{"t": 23.5}]},
                "serve --aws reads an existing row",
            )


def main() -> None:
    check_existing_tables()
    check_api_tests()


if __name__ == "__main__":
    main()
