"""Compares the metrics function with a boto3 handler in cold start time, warm write time and peak memory."""

import itertools
import json
import sys
from collections import defaultdict
from datetime import UTC, datetime
from statistics import median

from bench import lambda_function
from checks.harness import Command, serve

STARTS = 21
WRITES = 200
COMMANDS: dict[str, Command] = {
    "Rust": [lambda_function.METRICS],
    "Python": [sys.executable, "-m", "awslambdaric", "bench.python_handler.handler"],
}
COLD_START = "start to first reply, ms"
WARM_WRITE = "warm write, ms"
PEAK_MEMORY = "peak memory, MB"


def main() -> None:
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with serve("--no-worker", profile="release") as server:
        server.call("POST", "/v1/domains", {"domain": "bench"})
        token = server.call("POST", "/v1/domains/bench/things?keys=true", {"thing": "s1"}).json["token"]
        path = "/v1/domains/bench/things/s1/metrics"
        write_numbers = itertools.count()
        event = lambda_function.event("write-reading.json", token, path)
        today = datetime.now(UTC).date()

        def write(function: lambda_function.Function) -> float:
            timestamp = f"{today}T00:00:00.{next(write_numbers):06}Z"
            return function.invoke(event | {"body": json.dumps(json.loads(event["body"]) | {"timestamp": timestamp})})[
                0
            ]

        # The two functions alternate, so that other load on the machine affects both equally.
        for _, (name, command) in itertools.product(range(STARTS), COMMANDS.items()):
            with lambda_function.function(command, server.dynamodb) as function:
                samples[COLD_START, name].append(write(function))
                samples[WARM_WRITE, name].extend(write(function) for _ in range(WRITES))
                samples[PEAK_MEMORY, name].append(function.peak_megabytes())
        assert server.get(f"{path}/aggregate?fn=count")["items"][0]["Humidity.count"] == next(write_numbers)

    print("| median | Rust | Python | ratio |\n|---|---|---|---|")
    for measure in [COLD_START, WARM_WRITE, PEAK_MEMORY]:
        rust = median(samples[measure, "Rust"])
        python = median(samples[measure, "Python"])
        print(f"| {measure} | {rust:.2f} | {python:.2f} | {python / rust:.1f} |")


if __name__ == "__main__":
    main()
