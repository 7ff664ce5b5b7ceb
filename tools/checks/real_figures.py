"""Imports real sensor files, and compares monthly interval aggregates with values calculated from the files.

Usage: python -m checks.real_figures FOLDER
"""

import csv
import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from checks.harness import Api, expect, run, serve

THRESHOLD = 72
HOUR = timedelta(hours=1)


def month_of(time: datetime, zone: str) -> str:
    return time.astimezone(ZoneInfo(zone)).strftime("%Y-%m")


def compare(api: Api, thing: str, field: str, function: str, zone: str, expected: Mapping[str, float]) -> None:
    query = {"field": field, "fn": function, "every": "1mo", "tz": zone}
    if function == "time_above":
        query["threshold"] = str(THRESHOLD)
    items = api.get(f"/v1/domains/real/things/{thing}/metrics/aggregate?{urlencode(query)}")["items"]
    found = {item["timestamp"][:7]: item[f"{field}.{function}"] for item in items}
    mismatches = {
        month: (found.get(month), expected.get(month))
        for month in found.keys() | expected.keys()
        if not math.isclose(found.get(month, 0), expected.get(month, 0), rel_tol=1e-9, abs_tol=1e-6)
    }
    expect(list(mismatches.items()), [], f"{thing}: {function} of {len(expected)} months")


def check_office_temperature(api: Api, file: Path) -> None:
    """The file's readings are on the hour, with gaps of up to a week, so the calculation goes hour by hour."""
    zone = "America/New_York"
    run(api.command("import", file, "--domain", "real", "--thing", "office"))
    rows = csv.DictReader(file.read_text().splitlines())
    points = [(datetime.fromisoformat(row["timestamp"]).replace(tzinfo=UTC), float(row["value"])) for row in rows]
    interval_hours = [(end - start) // HOUR for (start, _), (end, _) in pairwise(points)]
    integral: defaultdict[str, float] = defaultdict(float)
    time_above: defaultdict[str, float] = defaultdict(float)
    max_gap: defaultdict[str, float] = defaultdict(float)
    for index, ((start, first), (_, last)) in enumerate(pairwise(points)):
        hours = interval_hours[index]
        is_interpolated = all(
            other / 3 <= hours <= other * 3 for other in interval_hours[max(index - 1, 0) : index + 2]
        )
        for hour in range(hours):
            month = month_of(start + hour * HOUR, zone)
            integral[month] += first + (last - first) * (hour + 0.5) / hours if is_interpolated else first
            time_above[month] += 3600 if first > THRESHOLD else 0
            max_gap[month] = max(max_gap[month], (hour + 1) * 3600)
    # The file ends on 28 May, and the gap until the end of that month counts.
    max_gap["2014-05"] = (datetime(2014, 6, 1, tzinfo=ZoneInfo(zone)) - points[-1][0]).total_seconds()
    for function, expected in [("integral", integral), ("time_above", time_above), ("max_gap", max_gap)]:
        compare(api, "office", "value", function, zone, expected)


def check_gas_meter(api: Api, file: Path) -> None:
    """The file has each hour's consumption. Running sums turn that into a meter reading and a daily total."""
    zone = "Europe/Amsterdam"
    monthly_use: defaultdict[str, float] = defaultdict(float)
    register = Decimal("4321.000")
    today = Decimal(0)
    lines = ["timestamp,register,today"]
    for row in csv.DictReader(file.read_text().splitlines()):
        start = datetime.fromisoformat(row["Hour Start"])
        if start.hour == 0:
            today = Decimal(0)
        lines.append(f"{start.isoformat()},{register},{today}")
        register += Decimal(row["Gas"])
        today += Decimal(row["Gas"])
        monthly_use[month_of(start, zone)] += float(row["Gas"])
        lines.append(f"{(start + timedelta(minutes=59)).isoformat()},{register},{today}")
    run(api.command("import", "-", "--domain", "real", "--thing", "gas"), stdin="\n".join(lines) + "\n")
    for field in ["register", "today"]:
        compare(api, "gas", field, "increase", zone, monthly_use)


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    with serve() as api:
        api.call("POST", "/v1/domains", {"domain": "real"})
        check_office_temperature(api, folder / "nab_ambient_temperature.csv")
        check_gas_meter(api, folder / "dsmr_hourly_energy.csv")


if __name__ == "__main__":
    main()
