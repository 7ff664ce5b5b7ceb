"""Counts the read units of paginating through many things and through large rows. Any profile gives the same counts.

Usage: python -m bench.paging [PROFILE]
"""

import sys
import time
from collections.abc import Sequence

from checks.harness import Server, serve

Reading = dict[str, object]


def store(server: Server, domain: str, readings: Sequence[Reading], batch: int) -> str:
    """Creates a domain with these readings, and returns the domain's path."""
    server.call("POST", "/v1/domains", {"domain": domain})
    for start in range(0, len(readings), batch):
        server.call("POST", f"/v1/domains/{domain}/metrics?mode=replace", readings[start : start + batch])
    return f"/v1/domains/{domain}"


def page_through(server: Server, path: str, count: int) -> float:
    units = 0.0
    items = 0
    cursor = ""
    while True:
        reply = server.call("GET", path + cursor)
        units += reply.read_units
        page = reply.json
        items += len(page["items"])
        if page["next"] is None:
            assert items == count, f"{path}: {items} of {count} readings"
            return units
        cursor = f"&cursor={page['next']}"


def main() -> None:
    start = int(time.time()) - 600
    with serve("--no-worker", profile=sys.argv[1] if sys.argv[1:] else "release") as server:
        for things in [400, 800, 1600]:
            readings: list[Reading] = [
                {"thing": f"t{thing}", "timestamp": start + second, "v": 1}
                for thing in range(things)
                for second in range(5)
            ]
            base = store(server, f"many-{things}", readings, 2000)
            for query in ["by=thing", "order=asc", "limit=1000"]:
                units = page_through(server, f"{base}/metrics?from=-1h&{query}", len(readings))
                print(f"{things} things of 5 readings, {query}: {units:,.0f} read units")

        readings = [{"thing": "t", "timestamp": start + second, "v": "x" * 100_000} for second in range(400)]
        base = store(server, "large", readings, 30)
        print(f"400 rows of 100 KB: {page_through(server, f'{base}/things/t/metrics?from=-1h', 400):,.0f} read units")

        readings = [{"thing": "t", "timestamp": start * 1000 + milli, "v": "x" * 300_000} for milli in range(50)]
        base = store(server, "crowded", readings, 10)
        for query in ["?limit=1", "/latest?fields=v", "/latest"]:
            units = server.call("GET", f"{base}/things/t/metrics{query}").read_units
            print(f"50 rows of 300 KB in one second, {query}: {units:,.0f} read units")


if __name__ == "__main__":
    main()
