"""Loads the same lines into real InfluxDB and into Thingstead, and holds their answers to each query equal:
from rows, from day blocks, and after `thingstead import`.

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
#: Distinct values by series, time and field, as the file's description counts them.
VALUES = 5_262


def queries() -> list[str]:
    text = Path(__file__).with_name("influxql_queries.txt").read_text()
    for macro, condition in MACROS.items():
        text = text.replace(macro, condition)
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def rooms() -> Iterator[str]:
    """Two sensors that fall silent now and then, over the night on which Europe's clocks went back in 2020."""
    for step in range(20, 300):
        for host, phase in [("attic", 0), ("cellar", 31)]:
            if (step + phase) % 70 < 45:
                fields = f"temp={10 + 5 * math.sin(step + phase):.2f},open={step % 7 == 0}"
                yield f"room,host={host} {fields} {(1603404000 + step * 1200 + phase) * 10**9}"


def without_thing(series: Any) -> None:
    """Here every series has the tag `thing` too."""
    series.get("tags", {}).pop("thing", None)
    if series["columns"] == ["tagKey"]:
        series["values"].remove(["thing"])
    elif series["columns"] == ["key"]:
        series["values"] = [[key.split(",thing=")[0]] for (key,) in series["values"]]
    elif "thing" in series["columns"]:
        place = series["columns"].index("thing")
        for row in [series["columns"], *series["values"]]:
            del row[place]


def answer(port: int, token: str | None, query: str, epoch: str) -> Any:
    """But for the deliberate differences that docs/grafana.md lists."""
    reply = request(port, "GET", f"/query?{urlencode({'db': 'bench', 'epoch': epoch, 'q': query})}", token=token)
    assert reply.status == 200 and b'"error"' not in reply.body, f"{query}: {reply.body[:600]!r}"
    results = reply.json["results"]
    for series in (series for result in results for series in result.get("series", [])):
        if token:
            without_thing(series)
        if series["columns"] == ["fieldKey", "fieldType"]:
            series["values"] = [[key, kind.replace("integer", "float")] for key, kind in series["values"]]
        if series["columns"][0] == "time":
            # InfluxDB gives the rows of one time in no fixed order.
            order = {time: place for place, (time, *_) in enumerate(series["values"])}
            series["values"].sort(key=lambda row: (order[row[0]], [str(cell) for cell in row]))
    return results


def difference(ours: Any, theirs: Any, path: str = "") -> str | None:
    """Sums are taken in another order, so their last digits may differ."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return next(filter(None, (difference(ours[key], theirs[key], f"{path}.{key}") for key in ours)), None)
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return next(filter(None, map(difference, ours, theirs, (f"{path}[{i}]" for i in range(len(ours))))), None)
    is_close = {type(ours), type(theirs)} in ({float}, {int, float}) and math.isclose(ours, theirs, rel_tol=1e-9)
    is_same = type(ours) is type(theirs) and ours == theirs
    return None if is_close or is_same else f"{path}: {str(ours)[:700]}\n  InfluxDB: {str(theirs)[:700]}"


def compare(api: Api, port: int, label: str, epoch: str) -> None:
    failures = []
    empty = 0
    for query in queries():
        theirs = answer(port, None, query, epoch)
        empty += "series" not in theirs[0]
        if found := difference(answer(api.port, api.token, query, epoch), theirs):
            failures.append(f"{query}\n  {found}")
    assert not failures, "\n".join(failures)
    answered = len(queries()) - empty
    expect(answered >= 60, True, f"{label}: {len(queries())} queries equal InfluxDB's, {answered} of them with data")

    counts = answer(api.port, api.token, f"SELECT count(*) FROM /.*/ WHERE {MACROS['$all']}", epoch)[0]["series"]
    expect(
        sum(count or 0 for series in counts for count in series["values"][0][1:]), VALUES, f"{label}: no point is lost"
    )


def main() -> None:
    file = Path(sys.argv[1]).resolve()
    telegraf = file.read_text()
    made_up = "\n".join(rooms())
    with influx() as theirs:
        for lines in [telegraf, made_up]:
            assert request(theirs.port, "POST", "/write?db=bench", lines).status == 204
        with serve("--no-worker") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            for lines in [telegraf, made_up]:
                api.call("POST", "/write?db=bench", lines)
            compare(api, theirs.port, "rows", "ms")
            run(api.command("rebuild"))
            compare(api, theirs.port, "blocks", "")
        with serve("--no-worker") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            print(run(api.command("import", file, "--domain", "bench", "--duplicates", "last")).split("Fields:")[0])
            run(api.command("import", "-", "--domain", "bench"), typed=made_up)
            compare(api, theirs.port, "imported", "ns")


if __name__ == "__main__":
    main()
