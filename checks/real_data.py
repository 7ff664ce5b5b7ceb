"""Sends real sensor files through the server, and compares with the check values in their SOURCES.md:
first from rows, and then from day blocks.

Usage: python -m checks.real_data FOLDER
"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from checks.harness import Api, expect, program, run, serve

FILES = ["nab_machine_temperature.csv", "nab_ambient_temperature.csv", "dsmr_hourly_energy.csv"]
FUNCTIONS = ["count", "sum", "mean", "min", "max"]
BATCH = 2000


def path_of(file: str) -> str:
    return f"/v1/domains/real/things/{file}/metrics"


def load(api: Api, file: Path) -> None:
    """As NDJSON, with each number as the file spells it. The first column is the time."""
    with file.open(newline="") as text:
        header, *rows = csv.reader(text)
    keys = [json.dumps(name) for name in header]
    lines = ["{" + ",".join(map("{}:{}".format, keys, [json.dumps(row[0]), *row[1:]])) + "}" for row in rows]
    path = f"{path_of(file.name)}?{urlencode({'time_field': header[0]})}"
    batches = ("\n".join(lines[start : start + BATCH]) for start in range(0, len(lines), BATCH))
    expect(sum(api.call("POST", path, batch).json["stored"] for batch in batches), len(rows), f"{file.name} is stored")


def check_values(sources: str, file: str) -> Iterator[list[str]]:
    section = sources.split(f"## {file}\n")[1].split("\n## ")[0]
    table = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    assert table[0] == ["field", "zone", "period", *FUNCTIONS] and len(table) > 1
    yield from table[1:]


def compare(api: Api, sources: str, file: str, label: str) -> None:
    for field, zone, period, *expected in check_values(sources, file):
        query = {"field": field, "fn": ",".join(FUNCTIONS)}
        if period != "all":
            query |= {"tz": zone, "every": "1d" if len(period) == len("2024-03-31") else "1mo"}
        reply = api.get(f"{path_of(file)}/aggregate?{urlencode(query)}")
        assert reply["next"] is None
        buckets = [item for item in reply["items"] if period == "all" or item["timestamp"].startswith(period)]
        found = [[round(bucket[f"{field}.{name}"], 6) for name in FUNCTIONS] for bucket in buckets]
        wanted = [] if expected[0] == "0" else [[float(value) for value in expected]]
        expect(found, wanted, f"{label}: {file} {field} {zone} {period}")


def main() -> None:
    folder = Path(sys.argv[1])
    sources = (folder / "SOURCES.md").read_text()
    with serve("--no-worker") as api:
        api.call("POST", "/v1/domains", {"domain": "real"})
        for file in FILES:
            load(api, folder / file)
            compare(api, sources, file, "rows")
        paths = [f"{path_of(file)}/aggregate" for file in FILES]
        from_rows = [api.call("GET", path).read_units for path in paths]
        run([program(), "rebuild", "--url", f"http://127.0.0.1:{api.port}", "--token", api.token])
        for file, path, units in zip(FILES, paths, from_rows, strict=True):
            ratio = units / api.call("GET", path).read_units
            expect(ratio > 3, True, f"{file} is read from blocks, for {ratio:.1f} times fewer units")
            compare(api, sources, file, "blocks")


if __name__ == "__main__":
    main()
