"""Measures the memory of an import, a query and an export of ten years of readings, and how query time grows.

Usage: python -m bench.decade [YEARS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.data import READINGS_PER_YEAR, START, write_csv
from bench.measure import median_times, peak_megabytes, read, show
from bench.year import DAILY, ROUNDS
from checks.harness import Command, Server, program, run, serve


def peak_of_command(command: Command, output: Path) -> float:
    """Peak memory in MB, sampled while the command runs. The figure from `wait4` would include this process's peak."""
    with output.open("w") as file:
        child = subprocess.Popen(command, stdout=file)
        peak = 0
    while True:
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak = max([peak, *(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM"))])
        try:
            assert child.wait(0.02) == 0
            return peak * 1024 / 1e6
        except subprocess.TimeoutExpired:
            continue


def measure_command(server: Server, arguments: list[str], readings: int, output: Path) -> None:
    command = server.command(*arguments, "--domain", "bench", "--thing", "s1", binary=program("release"))
    start = time.perf_counter()
    peak = peak_of_command(command, output)
    show(f"`{arguments[0]}`, peak memory", peak, "MB")
    show(f"`{arguments[0]}`, readings a second", readings / (time.perf_counter() - start))


def main() -> None:
    years = int(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "readings.csv"
        output = Path(scratch) / "output"
        data = Path(scratch) / "data"
        write_csv(file, years)
        with serve("--no-worker", profile="release", data=data) as server:
            server.call("POST", "/v1/domains", {"domain": "bench"})
            measure_command(server, ["import", str(file), "--replace"], years * READINGS_PER_YEAR, output)
            run(server.command("rebuild", binary=program("release")))
            assert len(read(server, DAILY)[0]) == years * 365 + 1
            last_year = f"{DAILY}&from={START}"
            last_year_ms, all_years_ms = median_times(
                [lambda: server.call("GET", last_year), lambda: server.call("GET", DAILY)], ROUNDS
            )
            show("daily means of the last year", last_year_ms, "ms")
            show(f"daily means of all {years} years", all_years_ms, "ms")
            show("all years / the last year", all_years_ms / last_year_ms)
            show("the metrics function's peak memory", peak_megabytes(server, DAILY), "MB")
            measure_command(server, ["export"], years * READINGS_PER_YEAR, output)
        with output.open() as lines:
            assert sum(1 for _ in lines) == years * READINGS_PER_YEAR + 1


if __name__ == "__main__":
    main()
