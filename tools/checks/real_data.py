"""Imports real sensor files, and compares their aggregates with the reference values in the folder's SOURCES.md.

The aggregates come from rows, from day blocks, and from files sent as a request body. The check also makes sure that
an export can be imported again unchanged.

Usage: python -m checks.real_data FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

from checks.harness import Api, expect, run, serve

FUNCTIONS = ["count", "sum", "mean", "min", "max"]
# These flags give facts that are in SOURCES.md but not in the file itself. The other files need no flags.
IMPORT_FLAGS = {
    "energiemanager_daily_semicolon.csv": ["--tz", "Europe/Amsterdam", "--duplicates", "first"],
    "nab_machine_temperature.csv": ["--duplicates", "last"],
}
SENT_AS_BODY = ["dsmr_hourly_energy.csv", "hobo_u23_logger.csv"]
READ_FROM_BLOCKS = ["nab_machine_temperature.csv", "nab_ambient_temperature.csv", "dsmr_hourly_energy.csv"]


def metrics_path(domain: str, file: str) -> str:
    return f"/v1/domains/{domain}/things/{file}/metrics"


def section_of(sources: str, file: str) -> str:
    return sources.split(f"## {file}\n")[1].split("\n## ")[0]


def import_file(api: Api, sources: str, file: Path) -> None:
    summary = run(
        api.command("import", file, "--domain", "real", "--thing", file.name, *IMPORT_FLAGS.get(file.name, []))
    )
    facts = re.search(r"([\d,]+) distinct timestamps, first (\S+), last (\S+)\.", section_of(sources, file.name))
    assert facts
    wanted = [f"Readings: {facts[1]} stored", f"Time span: {facts[2]} to {facts[3]}"]
    expect([line for line in wanted if line in " ".join(summary.split())], wanted, f"{file.name}\n{summary}")


def reference_values(sources: str, file: str) -> Iterator[list[str]]:
    table = [line.strip("| ").split(" | ") for line in section_of(sources, file).splitlines() if line.startswith("| ")]
    assert table[0] == ["field", "zone", "period", *FUNCTIONS] and len(table) > 1
    yield from table[1:]


def compare(api: Api, sources: str, domain: str, file: str, label: str) -> None:
    fields = api.get(f"{metrics_path(domain, file)}/latest")["fields"]
    for short_name, zone, period, *expected in reference_values(sources, file):
        # SOURCES.md has `Temp` for the column `Temp, °F (...)`.
        (field,) = [name for name in fields if short_name in (name, name.split(",")[0])]
        query = {"field": field, "fn": ",".join(FUNCTIONS)}
        if period != "all":
            query |= {"tz": zone, "every": "1d" if len(period) == len("2024-03-31") else "1mo"}
        reply = api.get(f"{metrics_path(domain, file)}/aggregate?{urlencode(query)}")
        assert reply["next"] is None
        buckets = [item for item in reply["items"] if period == "all" or item["timestamp"].startswith(period)]
        found = [[round(bucket[f"{field}.{name}"], 6) for name in FUNCTIONS] for bucket in buckets]
        wanted = [] if expected[0] == "0" else [[float(value) for value in expected]]
        expect(found, wanted, f"{label}: {file} {field} {zone} {period}")


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    sources = (folder / "SOURCES.md").read_text()
    files = sorted(file.name for file in folder.glob("*.csv"))
    with serve("--no-worker") as api:
        for domain in ["real", "copy", "body"]:
            api.call("POST", "/v1/domains", {"domain": domain})
        for file in files:
            import_file(api, sources, folder / file)
            compare(api, sources, "real", file, "rows")
        units_from_rows = {
            file: api.call("GET", f"{metrics_path('real', file)}/aggregate").read_units for file in READ_FROM_BLOCKS
        }
        run(api.command("rebuild"))
        for file, units in units_from_rows.items():
            ratio = units / api.call("GET", f"{metrics_path('real', file)}/aggregate").read_units
            expect(ratio > 3, True, f"{file} is read from blocks, for {ratio:.1f} times fewer units")
        exported = run(api.command("export", "--domain", "real"))
        run(api.command("import", "-", "--domain", "copy", "--replace"), stdin=exported)
        expect(run(api.command("export", "--domain", "copy")) == exported, True, "an imported export is unchanged")
        for file in files:
            compare(api, sources, "real", file, "blocks")
        for file in SENT_AS_BODY:
            api.call("POST", f"{metrics_path('body', file)}?mode=replace", (folder / file).read_bytes().decode())
            compare(api, sources, "body", file, "body")


if __name__ == "__main__":
    main()
