"""Compares the time to write 1,000 readings as line protocol and as JSON."""

import json
import random
import time
from dataclasses import dataclass

from bench.measure import median_times, show
from checks.harness import Api, serve

ROUNDS = 31
LINES = 1_000
HOSTS = 50


@dataclass
class Point:
    """One reading. Each format writes it to a thing of its own, so that neither overwrites the other's rows."""

    host: str
    timestamp_ms: int
    fields: dict[str, float]

    def as_line(self) -> str:
        fields = ",".join(f"{name}={value}" for name, value in self.fields.items())
        return f"air,host=a{self.host} {fields} {self.timestamp_ms}"

    def as_object(self) -> dict[str, object]:
        return {"thing": f"b{self.host}", "timestamp": self.timestamp_ms, "air": self.fields}


def generate_batch(generator: random.Random, start_ms: int) -> list[Point]:
    points = []
    for number in range(LINES):
        fields = {name: round(generator.uniform(0, 99), 2) for name in ["temp", "rh", "co2"]}
        points.append(Point(f"h{number % HOSTS}", start_ms + number, fields))
    return points


def main() -> None:
    generator = random.Random(1)
    start_ms = (int(time.time()) - 1_800) * 1_000
    # The extra round creates the things, and is not timed.
    batches = [generate_batch(generator, start_ms + number * LINES) for number in range(ROUNDS + 1)]
    line_bodies = ["\n".join(point.as_line() for point in batch) for batch in batches]
    json_bodies = [json.dumps([point.as_object() for point in batch]) for batch in batches]
    with serve("--no-worker", profile="release") as server:
        server.call("POST", "/v1/domains", {"domain": "bench"})
        ingest = Api(server.port, server.call("POST", "/v1/domains/bench/keys", {"role": "ingest"}).json["token"])
        tasks = [
            lambda: ingest.call("POST", "/write?precision=ms", line_bodies.pop()),
            lambda: ingest.call("POST", "/v1/domains/bench/metrics", json_bodies.pop()),
        ]
        median_times(tasks, 1)
        as_lines, as_json = median_times(tasks, ROUNDS)
    show("line protocol", as_lines, "ms")
    show("JSON", as_json, "ms")
    print(f"| line protocol / JSON | {as_lines / as_json:.2f} |")


if __name__ == "__main__":
    main()
