"""Checks that the AWS CLI reads and writes the metrics table through `--dynamodb-listen`."""

import json

from checks.harness import aws_env, expect, run, serve

METRICS = "/v1/domains/example.com/things/s1/metrics"


def main() -> None:
    with serve() as server:

        def dynamodb(action: str, flag: str, item: object) -> str:
            command = ["aws", "dynamodb", action, "--table-name", "iot-metrics", flag, json.dumps(item)]
            return run([*command, "--endpoint-url", server.dynamodb], aws_env(server.dynamodb))

        server.call("POST", "/v1/domains", {"domain": "example.com"})
        readings = [
            {"timestamp": "2025-08-11T15:00:00.5Z", "t": 23.5, "on": True},
            {"ts": "2025-08-11T14:59:59Z", "t": 21},
        ]
        server.call("POST", METRICS, readings)

        series = {"domain.thing": {"S": "example.com.s1"}}
        key = series | {"timestamp": {"S": "2025-08-11T15:00:00.500000000Z"}}
        item = json.loads(dynamodb("get-item", "--key", key))["Item"]
        expect(item == {**key, "t": {"N": "23.5"}, "on": {"BOOL": True}}, True, f"a reading is a flat item: {item}")

        # Compared as text, this key sorts after the key of the reading that is half a second later.
        dynamodb("put-item", "--item", series | {"timestamp": {"S": "2025-08-11T15:00:00Z"}, "t": {"N": "22"}})
        expect(server.get(METRICS)["items"], [{"t": 21}, {"t": 22}, {"t": 23.5}], "the CLI's row is in time order")


if __name__ == "__main__":
    main()
