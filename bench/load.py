"""10,000 things in 100 domains write as fast as `serve` answers, under rules and beside readers.

Usage: python -m bench.load [SECONDS]
"""

import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import mean, quantiles

from bench.connection import Connection, connect
from checks.harness import Server, expect, serve, wait_until

DOMAINS, THINGS_EACH = 100, 100
THINGS = DOMAINS * THINGS_EACH
WRITERS, READERS = 32, 2
BARE_SECONDS = 15
RULES = {"warm": {"field": "temp", "above": 8}, "quiet": {"silent_for": "15m"}}
READS = ["things/{}/metrics/latest", "things/{}/metrics?from=-1d", "things/{}/metrics/aggregate?from=-1d&every=1h"]
UPDATE = (
    "x-amz-target: DynamoDB_20120810.UpdateItem\r\ncontent-type: application/x-amz-json-1.0\r\n"
    "x-amz-date: 20250101T000000Z\r\nauthorization: AWS4-HMAC-SHA256 "
    "Credential=dummy/20250101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0\r\n"
)

Send = Callable[[Connection, int], Awaitable[int]]


@dataclass
class Tally:
    milliseconds: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    def row(self, what: str, seconds: float) -> str:
        cuts, rate = quantiles(self.milliseconds, n=100), self.statuses[200] / seconds
        return (
            f"| {what} | {rate:,.0f} a second | p50 {cuts[49]:.1f} ms | p99 {cuts[98]:.1f} ms | {dict(self.statuses)} |"
        )


async def drive(port: int, send: Send, connections: int, seconds: float, pause: float = 0) -> Tally:
    """Each connection has one request under way. `send` is given a number of its own each time."""
    tally, numbers, end = Tally(), count(), time.monotonic() + seconds

    async def keep_sending() -> None:
        async with connect(port) as connection:
            while (start := time.monotonic()) < end:
                status = await send(connection, next(numbers))
                tally.statuses[status] += 1
                tally.milliseconds.append((time.monotonic() - start) * 1000)
                if pause:
                    await asyncio.sleep(pause)

    await asyncio.gather(*(keep_sending() for _ in range(connections)))
    return tally


def place(number: int) -> tuple[str, str]:
    return f"d{number % DOMAINS}", f"t{number % THINGS // DOMAINS}"


def fields(number: int) -> dict[str, float]:
    """About one reading in a thousand raises an alert, which the thing's next resolves."""
    return {"n": number, "temp": 9.5 if number % 1_009 == 0 else 4.5, "rh": 40 + number % 20}


def bare_store() -> float:
    """The same rows, as UpdateItem straight to the store's own port."""

    async def update(connection: Connection, number: int) -> int:
        key = {"domain.thing": {"S": ".".join(place(number))}, "timestamp": {"S": f"2025-01-01T00:00:00.{number:09}Z"}}
        values = {f":{name}": {"N": str(value)} for name, value in fields(number).items()}
        call = {"TableName": "iot-metrics", "Key": key, "ExpressionAttributeValues": values}
        call |= {"UpdateExpression": "SET n = :n, #t = :temp, rh = :rh", "ExpressionAttributeNames": {"#t": "temp"}}
        return await connection.send("POST", "/", UPDATE, json.dumps(call))

    with serve("--no-worker", profile="release") as server:
        tally = asyncio.run(drive(int(server.dynamodb.rsplit(":")[-1]), update, WRITERS, BARE_SECONDS))
    print(tally.row("the bare store", BARE_SECONDS), flush=True)
    assert set(tally.statuses) == {200}
    return tally.statuses[200] / BARE_SECONDS


class Fleet:
    def __init__(self, server: Server) -> None:
        self.server, self.chance = server, random.Random(1)
        self.keys: dict[tuple[str, str], str] = {}
        # The time of each acknowledged reading, by its number.
        self.acknowledged: dict[int, str] = {}
        for domain in (f"d{index}" for index in range(DOMAINS)):
            server.call("POST", "/v1/domains", {"domain": domain})
            things = [{"thing": f"t{index}"} for index in range(THINGS_EACH)]
            created = server.call("POST", f"/v1/domains/{domain}/things?keys=true", things).json["items"]
            self.keys |= {(domain, thing["thing"]): thing["token"] for thing in created}
            for name, rule in RULES.items():
                server.call("PUT", f"/v1/domains/{domain}/rules/{name}", rule)

    async def write(self, connection: Connection, number: int) -> int:
        (domain, thing), at = place(number), time.strftime("%FT%TZ", time.gmtime())
        path, key = f"/v1/domains/{domain}/things/{thing}/metrics", self.keys[domain, thing]
        body = json.dumps({"timestamp": at, **fields(number)})
        status = await connection.send("POST", path, f"authorization: Bearer {key}\r\n", body)
        if status == 200:
            self.acknowledged[number] = at
        return status

    async def read(self, connection: Connection, number: int) -> int:
        domain, thing = place(self.chance.randrange(THINGS))
        path = f"/v1/domains/{domain}/{READS[number % len(READS)].format(thing)}"
        return await connection.send("GET", path, f"authorization: Bearer {self.server.token}\r\n")

    def stored(self) -> Iterator[tuple[int, str]]:
        for domain, thing in self.keys:
            page = self.server.get(f"/v1/domains/{domain}/things/{thing}/metrics?limit=10000")
            for reading in page["items"]:
                at = reading.pop("timestamp")
                assert (reading, place(reading["n"]), page["next"]) == (fields(reading["n"]), (domain, thing), None)
                yield reading["n"], at

    def worker_s_lag(self) -> float:
        """The seconds until it has acted on a reading that is written now."""
        start, domain = time.monotonic(), "/v1/domains/d0"
        self.server.call("POST", f"{domain}/things/last/metrics", {"temp": 9})
        wait_until(lambda: self.server.get(f"{domain}/alerts?thing=last")["items"], "the worker", 3_600, 0.25)
        return time.monotonic() - start


async def watch_memory(pid: int, seconds: float) -> list[int]:
    megabytes = []
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        megabytes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 // 10**6)
    return megabytes


async def load(fleet: Fleet, seconds: float) -> tuple[Tally, Tally, list[int]]:
    port, pid = fleet.server.port, fleet.server.process.pid
    writing, reading = drive(port, fleet.write, WRITERS, seconds), drive(port, fleet.read, READERS, seconds, pause=0.05)
    return await asyncio.gather(writing, reading, watch_memory(pid, seconds))


def main() -> None:
    seconds, before = float(sys.argv[1]) if sys.argv[1:] else 600, bare_store()
    with tempfile.TemporaryDirectory() as data, serve(profile="release", data=Path(data)) as server:
        fleet = Fleet(server)
        writes, reads, megabytes = asyncio.run(load(fleet, seconds))
        print(writes.row("writes", seconds), reads.row("reads", seconds), sep="\n")
        print(f"| MB of memory after each tenth | {megabytes} |")
        print(f"| the worker catches up in | {fleet.worker_s_lag():.1f} s |", flush=True)
        disk = sum(file.stat().st_size for file in Path(data).iterdir())
        print(f"| disk | {disk / 1e6:,.0f} MB, {disk / len(fleet.acknowledged):,.0f} bytes a reading |")
        lost = fleet.acknowledged.items() - dict(fleet.stored()).items()
        expect(len(lost), 0, f"each of {len(fleet.acknowledged):,} acknowledged readings is stored as it was sent")
    ratio = writes.statuses[200] / seconds / mean([before, bare_store()])
    print(f"| writes to the bare store's updates (target 0.33) | {ratio:.2f} |")


if __name__ == "__main__":
    main()
