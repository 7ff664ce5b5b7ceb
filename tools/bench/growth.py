"""Whether a write, a latest and a one-day query cost more at ten times the things, or at ten times the history."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

from bench.measure import medians, wait_for_worker
from checks.harness import Api, Reply, Server, expect, serve

DOMAIN = "/v1/domains/bench"
METRICS = f"{DOMAIN}/things/t0/metrics"
DAY = 86_400
STEP = 300
MIDNIGHT = int(time.time()) // DAY * DAY
# Things, and days of the one that is asked about. Each other thing has three readings.
SIZES = {"1,000 things, 30 days": (1_000, 30), "10,000 things": (10_000, 30), "300 days": (1_000, 300)}
ROUNDS = 501


def load(server: Server, rows: list[tuple[int, int]]) -> None:
    for start in range(0, len(rows), 1_000):
        batch = rows[start : start + 1_000]
        readings = [{"thing": f"t{thing}", "timestamp": at, "temp": at % DAY % 997 / 10} for thing, at in batch]
        server.call("POST", f"{DOMAIN}/metrics?mode=replace", readings)


def populate(server: Server, things: int, days: int) -> Api:
    """Returns the first thing's own key."""
    server.call("POST", "/v1/domains", {"domain": "bench"})
    server.call("PATCH", DOMAIN, {"max_per_minute": 100_000})
    end = MIDNIGHT - DAY
    load(server, [(thing, end - STEP * step) for thing in range(1, things) for step in range(3)])
    load(server, [(0, at) for at in range(end - days * DAY, end, STEP)])
    return Api(server.port, server.call("POST", f"{DOMAIN}/things/t0/keys", {}).json["token"])


def requests(device: Api) -> dict[str, Callable[[], Reply]]:
    day = f"from={MIDNIGHT - 3 * DAY}&to={MIDNIGHT - 2 * DAY}"
    moments = count(int(time.time() * 1000))
    return {
        "latest": lambda: device.call("GET", f"{METRICS}/latest"),
        "a day's readings": lambda: device.call("GET", f"{METRICS}?{day}"),
        "a day's hourly means": lambda: device.call("GET", f"{METRICS}/aggregate?{day}&every=1h"),
        "a write": lambda: device.call("POST", METRICS, {"timestamp": next(moments), "temp": 4.5}),
    }


def main() -> None:
    with ExitStack() as stack:
        servers = [stack.enter_context(serve(profile="release")) for _ in SIZES]
        sites = [requests(populate(server, *size)) for server, size in zip(servers, SIZES.values(), strict=True)]
        for server in servers:
            wait_for_worker(server)
        print(f"| | {' | '.join(SIZES)} |")
        for what in sites[0]:
            works = [site[what] for site in sites]
            # The second of two, so that each has its key in the cache.
            costs = [[work(), work()][1].headers["x-capacity"] for work in works]
            first, *others = medians(works, ROUNDS)
            print(f"| {what} | {first:.2f} ms | {' | '.join(f'{other / first:.2f} times' for other in others)} |")
            expect(costs, costs[:1] * len(costs), f"each costs {costs[0]}")


if __name__ == "__main__":
    main()
