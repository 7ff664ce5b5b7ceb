"""Times everyday requests in two builds, to show how a release or a change of build settings affects speed.

Usage: python -m bench.against OTHER_PROGRAM [--program PATH] [--days N]

The other program writes the data folder, so the benchmark also shows that this build reads the other's data.
"""

import argparse
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from urllib.parse import urlencode

from bench.data import START, Reading, generate_readings, line_protocol, ndjson, write_csv
from bench.measure import median_times
from bench.year import DAILY, INFLUXQL, METRICS
from checks.harness import Api, background, free_port, program, run

DOMAIN = "/v1/domains/bench"
FLEET_SIZE = 200
BATCH_SIZE = 500


@dataclass
class Build:
    """One of the two programs, with its running server."""

    binary: Path
    api: Api
    csv_file: Path
    batches: Iterator[int] = field(default_factory=itertools.count)

    def next_batch(self) -> list[Reading]:
        """New readings for this server, with timestamps long after the range that the read workloads query."""
        return next(generate_readings(START + 400 * 86_400 + next(self.batches) * BATCH_SIZE * 60, BATCH_SIZE))

    def get(self, path: str) -> bytes:
        return self.api.call("GET", path).body

    def post(self, path: str, body: object) -> bytes:
        return self.api.call("POST", path, body).body

    def command(self, *arguments: str | Path) -> str:
        return run(self.api.command(*arguments, binary=self.binary))


@dataclass
class Workload:
    """A task to time in both builds. With `compares_answers`, both builds must give the same result."""

    name: str
    rounds: int
    task: Callable[[Build], object]
    compares_answers: bool = True


WORKLOADS = [
    Workload("Daily means from day blocks", 101, lambda build: build.get(DAILY)),
    Workload(
        "The same in InfluxQL", 51, lambda build: build.get(f"/query?{urlencode({'db': 'bench', 'q': INFLUXQL})}")
    ),
    Workload("A page of 1,000 readings", 101, lambda build: build.get(f"{METRICS}?limit=1000"), compares_answers=False),
    Workload("Means of 3,000 rows", 51, lambda build: build.get(f"{DOMAIN}/things/rows/metrics/aggregate?fn=mean")),
    Workload(
        "`latest` of 100 things",
        51,
        lambda build: build.get(f"{DOMAIN}/metrics/latest?limit=100"),
        compares_answers=False,
    ),
    Workload(
        "A list of 100 things", 201, lambda build: build.get(f"{DOMAIN}/things?limit=100"), compares_answers=False
    ),
    Workload("`export` as CSV", 5, lambda build: build.command("export", "--domain", "bench", "--thing", "s1")),
    Workload(
        "`import --dry-run` of a year's CSV",
        7,
        lambda build: build.command("import", build.csv_file, "--dry-run", "--domain", "bench", "--thing", "new"),
        compares_answers=False,
    ),
    Workload(
        "One reading", 501, lambda build: build.post(f"{DOMAIN}/things/t0/metrics", {"t": 1.5}), compares_answers=False
    ),
    Workload("500 readings, merging", 21, lambda build: build.post(METRICS, ndjson(build.next_batch()))),
    Workload(
        "500 readings, `mode=replace`",
        21,
        lambda build: build.post(f"{METRICS}?mode=replace", ndjson(build.next_batch())),
    ),
    Workload(
        "500 lines", 21, lambda build: build.post("/write?db=bench&precision=s", line_protocol(build.next_batch()))
    ),
]


@contextmanager
def serve_folder(binary: Path, folder: Path) -> Iterator[Api]:
    port = free_port()
    with background([binary, "serve", "--no-worker", "--data", folder, "--listen", f"127.0.0.1:{port}"], port):
        yield Api(port, (folder / "admin-token").read_text().strip())


def load_data(api: Api, binary: Path, days: int) -> None:
    api.call("POST", "/v1/domains", {"domain": "bench"})
    for batch in generate_readings(START, days * 1_440):
        api.call("POST", f"{METRICS}?mode=replace", ndjson(batch))
    run(api.command("rebuild", binary=binary))
    # These readings are recent and are written after the rebuild, so no day block holds them.
    recent = int(time.time()) - 3_000
    api.call("POST", f"{DOMAIN}/things/rows/metrics", [{"timestamp": recent + n, "t": n / 10} for n in range(3_000)])
    fleet = [{"thing": f"t{n % FLEET_SIZE}", "timestamp": recent + n, "t": n / 10} for n in range(10 * FLEET_SIZE)]
    api.call("POST", f"{DOMAIN}/metrics", fleet)


def compare(this_build: Build, other_build: Build) -> None:
    print("| median | this build | the other | ratio |\n|---|---|---|---|")
    ratios = []
    for workload in WORKLOADS:
        tasks = [partial(workload.task, build) for build in (this_build, other_build)]
        this_answer = workload.task(this_build)
        other_answer = workload.task(other_build)
        assert not workload.compares_answers or this_answer == other_answer, f"{workload.name}: the answers differ"
        this_time, other_time = median_times(tasks, workload.rounds)
        ratios.append(this_time / other_time)
        print(f"| {workload.name} | {this_time:,.1f} ms | {other_time:,.1f} ms | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {geometric_mean(ratios):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--program", type=Path, default=program("release"))
    parser.add_argument("--days", type=int, default=365, help="how much history the reads cover")
    args = parser.parse_args()
    this_program = args.program.resolve()
    other_program = args.other.resolve()

    with tempfile.TemporaryDirectory() as scratch:
        original = Path(scratch) / "original"
        copy = Path(scratch) / "copy"
        csv_file = Path(scratch) / "year.csv"
        write_csv(csv_file, 1)
        with serve_folder(other_program, original) as api:
            load_data(api, other_program, args.days)
        shutil.copytree(original, copy)
        with serve_folder(this_program, copy) as this_api, serve_folder(other_program, original) as other_api:
            compare(Build(this_program, this_api, csv_file), Build(other_program, other_api, csv_file))


if __name__ == "__main__":
    main()
