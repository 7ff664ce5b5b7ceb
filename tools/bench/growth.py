"""Measures whether a write, `latest` or a one-day query costs more with ten times the things or the history."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

from bench.measure import median_times, wait_for_worker
from checks.harness import Api, Reply, Server, expect, serve

DOMAIN = "/v1/domains/bench"
METRICS = f"{DOMAIN}/things/t0/metrics"
DAY = 86_400
STEP = 300
MIDNIGHT = int(time.time()) // DAY * DAY
# The number of things, and the days of history of the queried thing. Every other thing has three readings.
SIZES = {"1,000 things, 30 days": (1_000, 30), "10,000 things": (10_000, 30), "300 days": (1_000, 300)}
ROUNDS = 501


def write_rows(server: Server, rows: list[tuple[int, int]]) -> None:
    for start in range(0, len(rows), 1_000):
        batch = rows[start : start + 1_000]
        readings = [
            {"thing": f"t{thing}", "timestamp": timestamp, "temp": timestamp % DAY % 997 / 10}
            for thing, timestamp in batch
        ]
        server.call("POST", f"{DOMAIN}/metrics?mode=replace", readings)


def populate(server: Server, things: int, days: int) -> Api:
    """Writes the readings, and returns a client with the first thing's key."""
    server.call("POST", "/v1/domains", {"domain": "bench"})
    server.call("PATCH", DOMAIN, {"max_per_minute": 100_000})
    end = MIDNIGHT - DAY
    write_rows(server, [(thing, end - STEP * step) for thing in range(1, things) for step in range(3)])
    write_rows(server, [(0, timestamp) for timestamp in range(end - days * DAY, end, STEP)])
    return Api(server.port, server.call("POST", f"{DOMAIN}/things/t0/keys", {}).json["token"])


def requests(device: Api) -> dict[str, Callable[[], Reply]]:
    day = f"from={MIDNIGHT - 3 * DAY}&to={MIDNIGHT - 2 * DAY}"
    timestamps = count(int(time.time() * 1000))
    return {
        "latest": lambda: device.call("GET", f"{METRICS}/latest"),
        "a day's readings": lambda: device.call("GET", f"{METRICS}?{day}"),
        "a day's hourly means": lambda: device.call("GET", f"{METRICS}/aggregate?{day}&every=1h"),
        "a write": lambda: device.call("POST", METRICS, {"timestamp": next(timestamps), "temp": 4.5}),
    }


def main() -> None:
    with ExitStack() as stack:
        servers = [stack.enter_context(serve(profile="release")) for _ in SIZES]
        requests_by_server = [
            requests(populate(server, *size)) for server, size in zip(servers, SIZES.values(), strict=True)
        ]
        for server in servers:
            wait_for_worker(server)
        print(f"| | {' | '.join(SIZES)} |")
        for description in requests_by_server[0]:
            tasks = [server_requests[description] for server_requests in requests_by_server]
            # The cost is that of a second request, because the first puts the key into the server's cache.
            costs = [[task(), task()][1].headers["x-capacity"] for task in tasks]
            first, *others = median_times(tasks, ROUNDS)
            ratios = " | ".join(f"{other / first:.2f} times" for other in others)
            print(f"| {description} | {first:.2f} ms | {ratios} |")
            expect(costs, costs[:1] * len(costs), f"on every server the request costs {costs[0]}")


if __name__ == "__main__":
    main()
