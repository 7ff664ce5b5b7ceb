"""Compares `thingstead import --dry-run` with Python's `csv` module, on a year of readings."""

import csv
import os
import tempfile
from datetime import datetime
from pathlib import Path

from bench.data import READINGS_PER_YEAR, write_csv
from bench.measure import median_times, show
from checks.harness import Command, program, run

ROUNDS = 21


def parse_in_python(path: Path) -> None:
    """Does less than `import`: this parser knows the layout in advance, and discards the values."""
    with path.open(newline="") as file:
        rows = csv.reader(file)
        parse = datetime.fromisoformat
        next(rows)
        for timestamp, temperature, humidity, pressure in rows:
            _ = parse(timestamp), float(temperature), float(humidity), float(pressure)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "readings.csv"
        write_csv(file, 1)
        dry_run: Command = [program("release"), "import", file, "--dry-run"]
        offline_env = {name: value for name, value in os.environ.items() if not name.startswith("THINGSTEAD_")}
        assert f"{READINGS_PER_YEAR:,} would be stored" in run(dry_run, offline_env)
        thingstead, python = median_times([lambda: run(dry_run, offline_env), lambda: parse_in_python(file)], ROUNDS)
    show("Thingstead", thingstead, "ms")
    show("Python", python, "ms")
    show("Python / Thingstead", python / thingstead)


if __name__ == "__main__":
    main()
