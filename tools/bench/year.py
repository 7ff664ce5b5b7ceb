"""A year of one reading a minute as daily means: from rows, from blocks and from InfluxDB.

Also the metrics function's memory, `latest` for a fleet, and write throughput.
"""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from bench.data import BATCH, FIELDS, START, YEAR, line_protocol, ndjson, walk
from bench.measure import medians, peak_megabytes, read, show, timed, wait_for_worker
from checks.harness import Server, serve
from checks.influx import Influx, influx

ROUNDS = 21
THINGS = 1_000
METRICS = "/v1/domains/bench/things/s1/metrics"
DAILY = f"{METRICS}/aggregate?every=1d&tz=Europe/Berlin&fields={','.join(FIELDS)}"
INFLUXQL = (
    f"SELECT {','.join(f'mean({field})' for field in FIELDS)} FROM s1 "
    f"WHERE time >= {START}s AND time < {START + YEAR * 60}s GROUP BY time(1d) tz('Europe/Berlin')"
)


def write_throughput(server: Server, rival: Influx) -> None:
    year = list(walk(START, YEAR))
    bodies = [ndjson(batch) for batch in year]
    lines = [line_protocol(batch) for batch in year]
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


if __name__ == "__main__":
    main()
