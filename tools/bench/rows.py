"""Compares a restart, a write, `latest` and a day's query in a large store and in a store of 100,000 rows.

Usage: python -m bench.rows [PROGRAM] [ROWS]

Ten things are written through the API, and the worker processes them. SQL then copies those things in the stopped
store, with their rows, day blocks and index entries, because the API would take an hour for ten million rows.
"""

import argparse
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median

from bench.measure import median_times
from checks.harness import Api, expect, free_port, program, wait_until

DOMAIN = "/v1/domains/bench"
DAY = 86_400
STEP = 300
MIDNIGHT = int(time.time()) // DAY * DAY
END = MIDNIGHT - DAY
THINGS = 10
ROWS_PER_THING = 10_000
BASE_ROWS = THINGS * ROWS_PER_THING
MAX_RATIO = 1.5
RESTARTS = 21
ROUNDS = 501
# The names of the ten original things start with this prefix. Each copy has its own number in the prefix.
ORIGINAL_PREFIX = "c00000-t"


@dataclass
class RunningServer:
    """A server, and how long it took to start."""

    api: Api
    # From starting the program until it has answered `/health`.
    start_ms: float


@contextmanager
def start_server(binary: Path, folder: Path) -> Iterator[RunningServer]:
    port = free_port()
    command = [str(binary), "serve", "--data", str(folder), "--listen", f"127.0.0.1:{port}"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout and any("listening on" in line for line in child.stdout), "the server ended"
            api = Api(port, (folder / "admin-token").read_text().strip())
            api.call("GET", "/health")
            yield RunningServer(api, (time.perf_counter() - started) * 1000)
        finally:
            child.send_signal(signal.SIGINT)
            child.communicate()


def thing_path(copy: int, thing: int) -> str:
    return f"{DOMAIN}/things/c{copy:05}-t{thing}/metrics"


def temperature(timestamp: int) -> float:
    return timestamp % DAY % 997 / 10


def write_originals(binary: Path, folder: Path) -> None:
    """The domain has a retention and the time index, so that each row is in every index that the store has."""
    with start_server(binary, folder) as server:
        api = server.api
        api.call("POST", "/v1/domains", {"domain": "bench", "time_index": True, "retention": "10y"})
        api.call("PATCH", DOMAIN, {"max_per_minute": 100_000})
        times = range(END - ROWS_PER_THING * STEP, END, STEP)
        for thing in range(THINGS):
            for first in range(0, ROWS_PER_THING, 1_000):
                readings = [
                    {"timestamp": timestamp, "temp": temperature(timestamp)}
                    for timestamp in times[first : first + 1_000]
                ]
                api.call("POST", f"{thing_path(0, thing)}?mode=replace", readings)
            api.call("POST", f"{thing_path(0, thing)}/rebuild", {})
        with closing(sqlite3.connect(folder / "store.sqlite")) as store:
            # The worker keeps the last record that it has consumed.
            backlog = "SELECT count(*) FROM _stream_records"
            wait_until(lambda: store.execute(backlog).fetchone()[0] <= 1, "the worker", seconds=600, pause=0.2)
        # Records that came after a rebuild have invalidated its blocks.
        for thing in range(THINGS):
            api.call("POST", f"{thing_path(0, thing)}/rebuild", {})


def copy_things(folder: Path, copies: int) -> None:
    """Adds copies of the ten things. Their rows are interleaved, as if the things had reported at the same times."""
    with closing(sqlite3.connect(folder / "store.sqlite", isolation_level=None)) as store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000; BEGIN")
        store.execute("CREATE TEMP TABLE copies (name TEXT)")
        store.executemany("INSERT INTO copies VALUES (?)", [(f"c{copy:05}-t",) for copy in range(1, copies)])
        for table in ["iot-things", "iot-digests", "iot-metrics", "iot-metrics::gsi::timestamp_index"]:
            columns = [name for (name,) in store.execute("SELECT name FROM pragma_table_info(?)", [table])]
            renamed = [
                f"replace({column}, '{ORIGINAL_PREFIX}', name)" if column.endswith(("pk", "sk", "json")) else column
                for column in columns
            ]
            store.execute(f'CREATE TEMP TABLE originals AS SELECT * FROM "{table}" ORDER BY {columns[1]}')
            store.execute(f'INSERT INTO "{table}" SELECT {", ".join(renamed)} FROM originals CROSS JOIN copies')
            store.execute("DROP TABLE originals")
        store.execute("COMMIT")
        rows = store.execute('SELECT count(*) FROM "iot-metrics"').fetchone()[0]
        expect(rows, copies * BASE_ROWS, f"the store has {rows:,} rows")
        store.execute("PRAGMA journal_mode = WAL")
    os.sync()


def check_copies(api: Api, copies: int) -> None:
    """Checks the rows, blocks and time index of the copied things through the API."""
    times = range(END - ROWS_PER_THING * STEP, END, STEP)
    for copy in sorted({0, copies // 2, copies - 1}):
        path = thing_path(copy, THINGS - 1)
        counted = api.get(f"{path}/aggregate?fn=count")["items"]
        expect(counted, [{"temp.count": ROWS_PER_THING}], f"{path} has {ROWS_PER_THING:,} readings")
        hour = api.get(f"{path}?from={END - 3_600}&to={END}")["items"]
        expected = [{"temp": temperature(timestamp)} for timestamp in times[-12:]]
        expect(hour, expected, "the last hour's rows are correct")
    instant = api.get(f"{DOMAIN}/metrics?via=time_index&from={END - STEP}&to={END}&limit=10000")["items"]
    expect(len({item["thing"] for item in instant}), copies * THINGS, "the time index has every thing")


def requests(api: Api, copy: int) -> dict[str, Callable[[], object]]:
    path = thing_path(copy, 0)
    day = f"from={END - 3 * DAY}&to={END - 2 * DAY}"
    timestamps = count(int(time.time() * 1000))
    return {
        "latest": lambda: api.call("GET", f"{path}/latest"),
        "a day's readings": lambda: api.call("GET", f"{path}?{day}"),
        "a day's hourly means": lambda: api.call("GET", f"{path}/aggregate?{day}&every=1h"),
        "a write": lambda: api.call("POST", path, {"timestamp": next(timestamps), "temp": 4.5}),
    }


def restart_ms(binary: Path, folder: Path) -> float:
    with start_server(binary, folder) as server:
        return server.start_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", type=Path, default=program("release"))
    parser.add_argument("rows", nargs="?", type=int, default=10_000_000, help=f"a multiple of {BASE_ROWS}")
    args = parser.parse_args()
    copies = args.rows // BASE_ROWS
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch) / "small"
        large = Path(scratch) / "large"
        started = time.monotonic()
        write_originals(args.program, small)
        print(f"Writing {BASE_ROWS:,} rows took {time.monotonic() - started:.0f} s.", flush=True)
        started = time.monotonic()
        shutil.copytree(small, large)
        copy_things(large, copies)
        megabytes = (large / "store.sqlite").stat().st_size / 1e6
        print(
            f"Copying the rows took {time.monotonic() - started:.0f} s. The store has {megabytes:,.0f} MB.", flush=True
        )

        restarts = [[restart_ms(args.program, folder) for folder in (small, large)] for _ in range(RESTARTS)]
        results = {"a restart": [median(times) for times in zip(*restarts, strict=True)]}
        with ExitStack() as stack:
            small_api = stack.enter_context(start_server(args.program, small)).api
            large_api = stack.enter_context(start_server(args.program, large)).api
            check_copies(large_api, copies)
            requests_by_server = [requests(small_api, 0), requests(large_api, copies // 2)]
            for description in requests_by_server[0]:
                results[description] = median_times(
                    [server_requests[description] for server_requests in requests_by_server], ROUNDS
                )

    print(f"| | {BASE_ROWS:,} rows | {copies * BASE_ROWS:,} rows | ratio |")
    for description, (small_ms, large_ms) in results.items():
        print(f"| {description} | {small_ms:.2f} ms | {large_ms:.2f} ms | {large_ms / small_ms:.2f} |")
    slow = [description for description, (small_ms, large_ms) in results.items() if large_ms > small_ms * MAX_RATIO]
    expect(slow, [], f"nothing takes over {MAX_RATIO} times as long")


if __name__ == "__main__":
    main()
