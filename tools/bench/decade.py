"""Ten years of one reading a minute: the memory of an import, a query and an export, and how a query's time grows.

Usage: python -m bench.decade [YEARS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.data import START, YEAR, write_csv
from bench.measure import medians, peak_megabytes, read, show
from bench.year import DAILY, ROUNDS
from checks.harness import Command, Server, program, run, serve


def peak_of_command(command: Command, output: Path) -> float:
    """Sampled while it runs: the figure of `wait4` would start from this process's own."""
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


def client(server: Server, words: list[str], readings: int, output: Path) -> None:
    command = server.command(*words, "--domain", "bench", "--thing", "s1", binary=program("release"))
    start = time.perf_counter()
    peak = peak_of_command(command, output)
    show(f"`{words[0]}`, peak memory (target 100)", peak, "MB")
    show("its readings a second", readings / (time.perf_counter() - start))


def main() -> None:
    years = int(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as scratch:
        file, output, data = (Path(scratch) / name for name in ["readings.csv", "output", "data"])
        write_csv(file, years)
        with serve("--no-worker", profile="release", data=data) as server:
            server.call("POST", "/v1/domains", {"domain": "bench"})
            client(server, ["import", str(file), "--replace"], years * YEAR, output)
            run(server.command("rebuild", binary=program("release")))
            assert len(read(server, DAILY)[0]) == years * 365 + 1
            last_year = f"{DAILY}&from={START}"
            one, whole = medians([lambda: server.call("GET", last_year), lambda: server.call("GET", DAILY)], ROUNDS)
            show("daily means of the last year", one, "ms")
            show(f"of all {years}", whole, "ms")
            show(f"their ratio (target {years})", whole / one)
            show("the metrics function's peak memory (target 64)", peak_megabytes(server, DAILY), "MB")
            client(server, ["export"], years * YEAR, output)
        with output.open() as lines:
            assert sum(1 for _ in lines) == years * YEAR + 1


if __name__ == "__main__":
    main()
