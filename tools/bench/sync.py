"""Measures the cost of syncing to disk before each reply, with 32 writers, against a build that does not sync.

Usage: python -m bench.sync OTHER_PROGRAM [--program PATH] [--seconds N] [--rounds N]

The data folders are under the build directory, because the system's temporary folder may be in memory.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.connection import connect
from checks.harness import TARGET, Api, background, free_port, program, request

WRITERS = 32
THINGS = "/v1/domains/bench/things"
MIN_RATIO = 0.7


async def write_until(port: int, thing: str, token: str, end: float) -> int:
    """Sends one reading at a time, and returns how many were acknowledged."""
    acknowledged = 0
    async with connect(port) as connection:
        while time.monotonic() < end:
            body = json.dumps({"temp": acknowledged % 40, "humidity": 50.5})
            status = await connection.send(
                "POST", f"{THINGS}/{thing}/metrics", f"authorization: Bearer {token}\r\n", body
            )
            assert status == 200, f"a write got {status}"
            acknowledged += 1
    return acknowledged


async def rate(port: int, tokens: dict[str, str], seconds: float) -> float:
    start = time.monotonic()
    counts = await asyncio.gather(
        *(write_until(port, thing, token, start + seconds) for thing, token in tokens.items())
    )
    return sum(counts) / (time.monotonic() - start)


def measure(binary: Path, seconds: float) -> float:
    """Readings a second on a new data folder, with the worker running."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory(dir=TARGET) as folder,
        background([binary, "serve", "--data", folder, "--listen", f"127.0.0.1:{port}"], port),
    ):
        assert request(port, "GET", "/health").status == 200
        api = Api(port, (Path(folder) / "admin-token").read_text().strip())
        api.call("POST", "/v1/domains", {"domain": "bench", "max_per_minute": 10_000_000})
        things = api.call("POST", f"{THINGS}?keys=true", [{"thing": f"t{n}"} for n in range(WRITERS)]).json["items"]
        return asyncio.run(rate(port, {thing["thing"]: thing["token"] for thing in things}, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a build that does not sync, such as release 0.1.0")
    parser.add_argument("--program", type=Path, default=program("release"))
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    # The two builds alternate, so that other load on the machine affects both equally.
    with_sync: list[float] = []
    without_sync: list[float] = []
    for _ in range(args.rounds):
        with_sync.append(measure(args.program.resolve(), args.seconds))
        without_sync.append(measure(args.other.resolve(), args.seconds))
    for name, rates in [("with the sync", with_sync), ("without the sync", without_sync)]:
        rounds = ", ".join(f"{round_rate:,.0f}" for round_rate in rates)
        print(f"| {WRITERS} writers, {name} | {median(rates):,.0f} readings/s | rounds: {rounds} |")
    ratio = median(with_sync) / median(without_sync)
    print(f"| ratio | {ratio:.2f} | minimum: {MIN_RATIO} |")
    assert ratio >= MIN_RATIO, f"with the sync, the rate is below {MIN_RATIO} of the rate without"


if __name__ == "__main__":
    main()
