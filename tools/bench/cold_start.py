"""The metrics function beside a boto3 handler: cold start, warm write and peak memory."""

import itertools
import json
import sys
from collections import defaultdict
from datetime import UTC, datetime
from statistics import median

from bench import rie
from checks.harness import Command, serve

STARTS = 21
WRITES = 200
COMMANDS: dict[str, Command] = {
    "Rust": [rie.METRICS],
    "Python": [sys.executable, "-m", "awslambdaric", "bench.python_handler.handler"],
}
TARGETS = {"start to first reply, ms": 30, "warm write, ms": 2, "peak memory, MB": 4}


def main() -> None:
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    cold, warm, memory = TARGETS
    with serve("--no-worker", profile="release") as server:
        server.call("POST", "/v1/domains", {"domain": "bench"})
        token = server.call("POST", "/v1/domains/bench/things?keys=true", {"thing": "s1"}).json["token"]
        path = "/v1/domains/bench/things/s1/metrics"
        seconds = itertools.count()
        event = rie.event("write-reading.json", token, path)
        today = datetime.now(UTC).date()

        def write(function: rie.Function) -> float:
            at = f"{today}T00:00:00.{next(seconds):06}Z"
            return function.invoke(event | {"body": json.dumps(json.loads(event["body"]) | {"timestamp": at})})[0]

        # In turns, so that a busy moment of the machine hits both.
        for _, (name, command) in itertools.product(range(STARTS), COMMANDS.items()):
            with rie.function(command, server.dynamodb) as function:
                samples[cold, name].append(write(function))
                samples[warm, name].extend(write(function) for _ in range(WRITES))
                samples[memory, name].append(function.peak_megabytes())
        assert server.get(f"{path}/aggregate?fn=count")["items"][0]["Humidity.count"] == next(seconds)

    print("| median | Rust | Python | ratio | target |\n|---|---|---|---|---|")
    for measure, target in TARGETS.items():
        rust, python = (median(samples[measure, name]) for name in COMMANDS)
        print(f"| {measure} | {rust:.2f} | {python:.2f} | {python / rust:.1f} | {target} |")


if __name__ == "__main__":
    main()
