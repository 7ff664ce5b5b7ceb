"""A year's CSV: `thingstead import --dry-run` beside Python's `csv` module."""

import csv
import os
import tempfile
from datetime import datetime
from pathlib import Path

from bench.data import YEAR, write_csv
from bench.measure import medians, show
from checks.harness import Command, program, run

ROUNDS = 21


def parse_in_python(path: Path) -> None:
    """It keeps nothing, and is told the layout."""
    with path.open(newline="") as file:
        rows = csv.reader(file)
        parse = datetime.fromisoformat
        next(rows)
        for at, a, b, c in rows:
            _ = parse(at), float(a), float(b), float(c)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "readings.csv"
        write_csv(file, 1)
        dry_run: Command = [program("release"), "import", file, "--dry-run"]
        offline = {name: value for name, value in os.environ.items() if not name.startswith("THINGSTEAD_")}
        assert f"{YEAR:,} would be stored" in run(dry_run, offline)
        ours, python = medians([lambda: run(dry_run, offline), lambda: parse_in_python(file)], ROUNDS)
    show("Thingstead", ours, "ms")
    show("Python", python, "ms")
    show("Python / Thingstead (target 2)", python / ours)


if __name__ == "__main__":
    main()
