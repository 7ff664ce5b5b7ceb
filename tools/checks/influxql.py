"""Loads the same lines into InfluxDB and into Thingstead, and checks that each query gives equal results.

Thingstead answers three times: from rows, from day blocks, and after `thingstead import`.

Usage: python -m checks.influxql FILE
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from checks.harness import Api, expect, request, run, serve
from checks.influx import influx

MACROS = {
    "$timeFilter": "time >= 1591894345000ms and time <= 1591894440000ms",
    "$all": "time >= 1591894260000ms and time <= 1591894499999ms",
    "$week": "time >= 1603404000000ms and time <= 1603843200000ms",
}
# The number of distinct combinations of series, time and field, as the Telegraf file's SOURCES.md gives it.
TELEGRAF_VALUES = 5_262


def queries() -> list[str]:
    text = Path(__file__).with_name("influxql_queries.txt").read_text()
    for macro, condition in MACROS.items():
        text = text.replace(macro, condition)
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def room_lines() -> Iterator[str]:
    """Line protocol for two sensors with gaps, over days that include the end of Europe's summer time in 2020."""
    for step in range(20, 300):
        for host, phase in [("attic", 0), ("cellar", 31)]:
            if (step + phase) % 70 < 45:
                fields = f"temp={10 + 5 * math.sin(step + phase):.2f},open={step % 7 == 0}"
                yield f"room,host={host} {fields} {(1603404000 + step * 1200 + phase) * 10**9}"


def remove_thing_tag(series: Any) -> None:
    """Thingstead adds the tag `thing` to every series, and InfluxDB does not."""
    series.get("tags", {}).pop("thing", None)
    if series["columns"] == ["tagKey"]:
        series["values"].remove(["thing"])
    elif series["columns"] == ["key"]:
        series["values"] = [[key.split(",thing=")[0]] for (key,) in series["values"]]
    elif "thing" in series["columns"]:
        position = series["columns"].index("thing")
        for row in [series["columns"], *series["values"]]:
            del row[position]


def normalized_results(port: int, token: str | None, query: str, epoch: str) -> Any:
    """Runs a query, and removes the deliberate differences that docs/grafana.md lists. Only Thingstead has a token."""
    reply = request(port, "GET", f"/query?{urlencode({'db': 'bench', 'epoch': epoch, 'q': query})}", token=token)
    assert reply.status == 200 and b'"error"' not in reply.body, f"{query}: {reply.body[:600]!r}"
    results = reply.json["results"]
    for series in (series for result in results for series in result.get("series", [])):
        if token:
            remove_thing_tag(series)
        if series["columns"] == ["fieldKey", "fieldType"]:
            series["values"] = [[key, kind.replace("integer", "float")] for key, kind in series["values"]]
        if series["columns"][0] == "time":
            # InfluxDB returns rows with the same time in no fixed order.
            order = {time: position for position, (time, *_) in enumerate(series["values"])}
            series["values"].sort(key=lambda row: (order[row[0]], [str(cell) for cell in row]))
    return results


def first_difference(actual: Any, expected: Any, path: str = "") -> str | None:
    """Numbers may differ in their last digits, because the two databases add values in a different order."""
    if isinstance(actual, dict) and isinstance(expected, dict) and actual.keys() == expected.keys():
        in_properties = (first_difference(actual[key], expected[key], f"{path}.{key}") for key in actual)
        return next(filter(None, in_properties), None)
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        in_items = (first_difference(item, expected[index], f"{path}[{index}]") for index, item in enumerate(actual))
        return next(filter(None, in_items), None)
    involves_float = {type(actual), type(expected)} in ({float}, {int, float})
    if involves_float and math.isclose(actual, expected, rel_tol=1e-9):
        return None
    if type(actual) is type(expected) and actual == expected:
        return None
    return f"{path}: {str(actual)[:700]}\n  InfluxDB: {str(expected)[:700]}"


def compare(api: Api, port: int, label: str, epoch: str) -> None:
    failures = []
    empty_results = 0
    for query in queries():
        expected = normalized_results(port, None, query, epoch)
        empty_results += "series" not in expected[0]
        if found := first_difference(normalized_results(api.port, api.token, query, epoch), expected):
            failures.append(f"{query}\n  {found}")
    assert not failures, "\n".join(failures)
    answered = len(queries()) - empty_results
    expect(answered >= 60, True, f"{label}: {len(queries())} queries equal InfluxDB's, {answered} of them with data")

    count_query = f"SELECT count(*) FROM /.*/ WHERE {MACROS['$all']}"
    counts = normalized_results(api.port, api.token, count_query, epoch)[0]["series"]
    total = sum(count or 0 for series in counts for count in series["values"][0][1:])
    expect(total, TELEGRAF_VALUES, f"{label}: no point is lost")


def main() -> None:
    file = Path(sys.argv[1]).resolve()
    telegraf = file.read_text()
    generated = "\n".join(room_lines())
    with influx() as influxdb:
        for lines in [telegraf, generated]:
            assert request(influxdb.port, "POST", "/write?db=bench", lines).status == 204
        with serve("--no-worker") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            for lines in [telegraf, generated]:
                api.call("POST", "/write?db=bench", lines)
            compare(api, influxdb.port, "rows", "ms")
            run(api.command("rebuild"))
            compare(api, influxdb.port, "blocks", "")
        with serve("--no-worker") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            print(run(api.command("import", file, "--domain", "bench", "--duplicates", "last")).split("Fields:")[0])
            run(api.command("import", "-", "--domain", "bench"), stdin=generated)
            compare(api, influxdb.port, "imported", "ns")


if __name__ == "__main__":
    main()
