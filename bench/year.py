"""A year of one reading a minute as daily means: from rows, from blocks and from InfluxDB.

Also the same at ten years, the metrics function's memory, `latest` for a fleet, and write throughput.
Usage: python -m bench.year [YEARS]
"""

import json
import math
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

import boto3

from bench import rie
from bench.influx import Influx, influx
from checks.harness import Api, Server, aws_env, serve, wait_until

FIELDS = ["temperature", "humidity", "pressure"]
YEAR = 525_600
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
BATCH = 5_000
ROUNDS = 21
THINGS = 1_000
METRICS = "/v1/domains/bench/things/s1/metrics"
DAILY = f"{METRICS}/aggregate?every=1d&tz=Europe/Berlin&fields={','.join(FIELDS)}"
INFLUXQL = (
    f"SELECT {','.join(f'mean({field})' for field in FIELDS)} FROM s1 "
    f"WHERE time >= {START}s AND time < {START + YEAR * 60}s GROUP BY time(1d) tz('Europe/Berlin')"
)

Reading = tuple[int, float, float, float]


def walk(start: int, count: int) -> Iterator[list[Reading]]:
    """Seeded random walks under noise, rounded to two, one and two decimals, in batches."""
    noise, levels = random.Random(start), [21.0, 50.0, 1013.0]
    for first in range(0, count, BATCH):
        batch = []
        for minute in range(first, min(first + BATCH, count)):
            levels = [level + noise.gauss(0, step) for level, step in zip(levels, [0.02, 0.05, 0.02], strict=True)]
            a, b, c = (level + noise.gauss(0, size) for level, size in zip(levels, [0.05, 0.3, 0.05], strict=True))
            batch.append((start + minute * 60, round(a, 2), round(b, 1), round(c, 2)))
        yield batch


def ndjson(batch: list[Reading]) -> str:
    return "\n".join(f'{{"timestamp":{t},"temperature":{a},"humidity":{b},"pressure":{c}}}' for t, a, b, c in batch)


def line_protocol(batch: list[Reading]) -> str:
    return "\n".join(f"s1 temperature={a},humidity={b},pressure={c} {t}" for t, a, b, c in batch)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def medians(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Milliseconds of each, taken in turns so that a busy moment of the machine hits all."""
    return [median(times) for times in zip(*([timed(work) for work in works] for _ in range(rounds)), strict=True)]


def read(api: Api, path: str) -> tuple[list[Any], float]:
    """The items, which must fit one reply, and the read units."""
    reply = api.call("GET", path)
    assert reply.json["next"] is None
    return reply.json["items"], reply.read_units


def peak_megabytes(server: Server, path: str) -> float:
    with rie.function([rie.METRICS], server.dynamodb) as function:
        for _ in range(3):
            assert function.invoke(rie.event("aggregate.json", server.token, path))[1]["next"] is None
        return function.peak_megabytes()


def wait_for_worker(server: Server) -> None:
    """Until it has registered the thing of a row put last into the stream, and no job is left."""
    os.environ.update(aws_env(server.dynamodb))
    dynamodb = boto3.client("dynamodb", endpoint_url=server.dynamodb)
    marker = f"marker-{time.time_ns()}"
    row = {"domain.thing": {"S": f"bench.{marker}"}, "timestamp": {"S": "2020-01-01T00:00:00Z"}}
    dynamodb.put_item(TableName="iot-metrics", Item=row)

    def is_idle() -> bool:
        has_caught_up = bool(server.get(f"/v1/domains/bench/things?prefix={marker}")["items"])
        return has_caught_up and dynamodb.scan(TableName="iot-jobs", Limit=1)["Count"] == 0

    wait_until(is_idle, "the worker", seconds=1800, pause=2)


def show(what: str, value: float, unit: str = "") -> None:
    print(f"| {what} | {value:,.1f} {unit} |".replace("  |", " |"), flush=True)


def write_throughput(server: Server, rival: Influx) -> None:
    year = list(walk(START, YEAR))
    bodies, lines = [ndjson(batch) for batch in year], [line_protocol(batch) for batch in year]
    replace = timed(lambda: [server.call("POST", f"{METRICS}?mode=replace", body) for body in bodies])
    merge = timed(lambda: [server.call("POST", METRICS.replace("s1", "s2"), body) for body in bodies[:10]])
    theirs = timed(lambda: list(map(rival.write, lines)))
    show("readings written a second, `mode=replace`", YEAR / replace * 1000)
    show("readings written a second, merging", 10 * BATCH / merge * 1000)
    show("readings written a second, InfluxDB", YEAR / theirs * 1000)


def compare(items: list[Any], rival: Influx) -> None:
    theirs = json.loads(rival.query(INFLUXQL))["results"][0]["series"][0]["values"]
    assert len(items) == 366
    for item, (start, *means) in zip(items, theirs, strict=True):
        assert item["timestamp"] == start
        assert all(math.isclose(item[f"{field}.mean"], means[at], rel_tol=1e-12) for at, field in enumerate(FIELDS))


def fleet(server: Server) -> None:
    server.call("POST", "/v1/domains", {"domain": "fleet"})
    for first in range(0, THINGS, 50):
        lines = ndjson(next(walk(START, 100))).splitlines()
        body = (f'{{"thing":"t{thing}",{line[1:]}' for thing in range(first, first + 50) for line in lines)
        server.call("POST", "/v1/domains/fleet/metrics?mode=replace", "\n".join(body))
    wait_for_worker(server)
    path = f"/v1/domains/fleet/metrics/latest?limit={THINGS}"
    items, units = read(server, path)
    assert [len(item["fields"]) for item in items] == [len(FIELDS)] * THINGS
    show("`latest` for 1,000 things", medians([lambda: server.call("GET", path)], 5)[0], "ms")
    show("its read units", units)


def main() -> None:
    years = int(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as folder, influx() as rival:
        with serve("--no-worker", profile="release", data=Path(folder)) as server:
            server.call("POST", "/v1/domains", {"domain": "bench"})
            write_throughput(server, rival)
            from_rows, row_units = read(server, DAILY)
            (row_time,) = medians([lambda: server.call("GET", DAILY)], 3)
            show("peak memory from rows", peak_megabytes(server, DAILY), "MB")

        with serve(profile="release", data=Path(folder)) as server:
            wait_for_worker(server)
            from_blocks, block_units = read(server, DAILY)
            assert from_blocks == from_rows
            compare(from_blocks, rival)
            ours, theirs = medians([lambda: server.call("GET", DAILY), lambda: rival.query(INFLUXQL)], ROUNDS)
            for what, value in [("rows", row_time), ("blocks", ours), ("InfluxDB", theirs)]:
                show(f"a year from {what}", value, "ms")
            show("read units from rows", row_units)
            show("read units from blocks", block_units)
            show("rows / blocks, read units (target 20)", row_units / block_units)
            show("rows / blocks, time (target 20)", row_time / ours)
            show("InfluxDB / blocks, time (target 5)", theirs / ours)
            show("peak memory from blocks (target 64)", peak_megabytes(server, DAILY), "MB")
            fleet(server)

            for batch in walk(START - (years - 1) * YEAR * 60, (years - 1) * YEAR):
                server.call("POST", f"{METRICS}?mode=replace", ndjson(batch))
            wait_for_worker(server)
            assert len(read(server, DAILY)[0]) == years * 365 + 1
            one, all_years = medians(
                [lambda: server.call("GET", f"{DAILY}&from={START}"), lambda: server.call("GET", DAILY)], ROUNDS
            )
            show(f"{years} years from blocks", all_years, "ms")
            show(f"{years} years / 1 year, time (target {years})", all_years / one)
            show(f"peak memory at {years} years (target 64)", peak_megabytes(server, DAILY), "MB")


if __name__ == "__main__":
    main()
