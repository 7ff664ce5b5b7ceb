"""Parsing a year's CSV beside Python, and the memory of an import and an export of ten years.

Usage: python -m bench.files [YEARS]
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.year import FIELDS, START, YEAR, medians, show, walk
from checks.harness import Command, program, run, serve

ROUNDS = 11


def write(path: Path, years: int) -> None:
    with path.open("w") as file:
        file.write(f"timestamp,{','.join(FIELDS)}\n")
        for batch in walk(START - (years - 1) * YEAR * 60, years * YEAR):
            file.writelines(f"{datetime.fromtimestamp(t, UTC):%FT%TZ},{a},{b},{c}\n" for t, a, b, c in batch)


def parse_in_python(path: Path) -> None:
    """It keeps nothing, and is told the layout."""
    with path.open(newline="") as file:
        rows, parse = csv.reader(file), datetime.fromisoformat
        next(rows)
        for at, a, b, c in rows:
            _ = parse(at), float(a), float(b), float(c)


def peak_megabytes(command: Command, output: Path) -> float:
    """Sampled while it runs: the figure of `wait4` would start from this process's own."""
    with output.open("w") as file:
        child, peak = subprocess.Popen(command, stdout=file), 0
    while True:
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak = max([peak, *(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM"))])
        try:
            assert child.wait(0.02) == 0
            return peak / 1000
        except subprocess.TimeoutExpired:
            continue


def main() -> None:
    years, binary = int(sys.argv[1]) if sys.argv[1:] else 10, program("release")
    with tempfile.TemporaryDirectory() as scratch:
        file, output = Path(scratch) / "readings.csv", Path(scratch) / "output"
        write(file, 1)
        dry_run: Command = [binary, "import", file, "--dry-run"]
        offline = {name: value for name, value in os.environ.items() if not name.startswith("THINGSTEAD_")}
        assert f"{YEAR:,} would be stored" in run(dry_run, offline)
        ours, python = medians([lambda: run(dry_run, offline), lambda: parse_in_python(file)], ROUNDS)
        show("a year, `import --dry-run`", ours, "ms")
        show("a year, Python", python, "ms")
        show("Python / Thingstead (target 2)", python / ours)

        write(file, years)
        with serve("--no-worker", profile="release") as server:
            server.call("POST", "/v1/domains", {"domain": "bench"})
            for words in (["import", str(file), "--replace"], ["export"]):
                command = server.command(*words, "--domain", "bench", "--thing", "s1", binary=binary)
                start, peak = time.perf_counter(), peak_megabytes(command, output)
                show(f"`{words[0]}` of {years} years, peak memory (target 100)", peak, "MB")
                show("its readings a second", years * YEAR / (time.perf_counter() - start))
        with output.open() as lines:
            assert sum(1 for _ in lines) == years * YEAR + 1


if __name__ == "__main__":
    main()
