"""Times the daily means of a year of readings, one a minute: from rows, from day blocks and from InfluxDB.

Also measures the metrics function's memory, `latest` for a fleet, and write throughput.
"""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

from bench.data import BATCH, FIELDS, READINGS_PER_YEAR, START, generate_readings, line_protocol, ndjson
from bench.measure import median_times, peak_megabytes, read, show, time_ms, wait_for_worker
from checks.harness import Server, serve
from checks.influx import Influx, influx

ROUNDS = 21
THINGS = 1_000
METRICS = "/v1/domains/bench/things/s1/metrics"
DAILY = f"{METRICS}/aggregate?every=1d&tz=Europe/Berlin&fields={','.join(FIELDS)}"
INFLUXQL = (
    f"SELECT {','.join(f'mean({field})' for field in FIELDS)} FROM s1 "
    f"WHERE time >= {START}s AND time < {START + READINGS_PER_YEAR * 60}s GROUP BY time(1d) tz('Europe/Berlin')"
)


def write_throughput(server: Server, influxdb: Influx) -> None:
    year = list(generate_readings(START, READINGS_PER_YEAR))
    bodies = [ndjson(batch) for batch in year]
    lines = [line_protocol(batch) for batch in year]
    replace_time = time_ms(lambda: [server.call("POST", f"{METRICS}?mode=replace", body) for body in bodies])
    merge_time = time_ms(lambda: [server.call("POST", METRICS.replace("s1", "s2"), body) for body in bodies[:10]])
    influxdb_time = time_ms(lambda: list(map(influxdb.write, lines)))
    show("readings written a second, `mode=replace`", READINGS_PER_YEAR / replace_time * 1000)
    show("readings written a second, merging", 10 * BATCH / merge_time * 1000)
    show("readings written a second, InfluxDB", READINGS_PER_YEAR / influxdb_time * 1000)


def check_against_influxdb(items: list[Any], influxdb: Influx) -> None:
    expected = json.loads(influxdb.query(INFLUXQL))["results"][0]["series"][0]["values"]
    assert len(items) == 366
    for item, (start, *means) in zip(items, expected, strict=True):
        assert item["timestamp"] == start
        for field, mean in zip(FIELDS, means, strict=True):
            assert math.isclose(item[f"{field}.mean"], mean, rel_tol=1e-12)


def measure_fleet_latest(server: Server) -> None:
    server.call("POST", "/v1/domains", {"domain": "fleet"})
    for first in range(0, THINGS, 50):
        lines = ndjson(next(generate_readings(START, 100))).splitlines()
        body = (f'{{"thing":"t{thing}",{line[1:]}' for thing in range(first, first + 50) for line in lines)
        server.call("POST", "/v1/domains/fleet/metrics?mode=replace", "\n".join(body))
    wait_for_worker(server)
    path = f"/v1/domains/fleet/metrics/latest?limit={THINGS}"
    items, units = read(server, path)
    assert [len(item["fields"]) for item in items] == [len(FIELDS)] * THINGS
    show("`latest` for 1,000 things", median_times([lambda: server.call("GET", path)], 5)[0], "ms")
    show("read units of that `latest`", units)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, influx() as influxdb:
        with serve("--no-worker", profile="release", data=Path(folder)) as server:
            server.call("POST", "/v1/domains", {"domain": "bench"})
            write_throughput(server, influxdb)
            from_rows, row_units = read(server, DAILY)
            (row_time,) = median_times([lambda: server.call("GET", DAILY)], 3)
            show("peak memory from rows", peak_megabytes(server, DAILY), "MB")

        with serve(profile="release", data=Path(folder)) as server:
            wait_for_worker(server)
            from_blocks, block_units = read(server, DAILY)
            assert from_blocks == from_rows
            check_against_influxdb(from_blocks, influxdb)
            block_time, influxdb_time = median_times(
                [lambda: server.call("GET", DAILY), lambda: influxdb.query(INFLUXQL)], ROUNDS
            )
            for description, value in [("rows", row_time), ("blocks", block_time), ("InfluxDB", influxdb_time)]:
                show(f"a year from {description}", value, "ms")
            show("read units from rows", row_units)
            show("read units from blocks", block_units)
            show("rows / blocks, read units", row_units / block_units)
            show("rows / blocks, time", row_time / block_time)
            show("InfluxDB / blocks, time", influxdb_time / block_time)
            show("peak memory from blocks", peak_megabytes(server, DAILY), "MB")
            measure_fleet_latest(server)


if __name__ == "__main__":
    main()
