"""`serve` under load, in two parts. It fails if an alert is late, or if one tenant holds up another.

First 10,000 things in 100 domains write as fast as they are answered, under rules and beside readers.
Then one tenant writes at an easy pace while another sends the costliest requests that it can.

Usage: python -m bench.load [SECONDS] [--tenant-seconds N] [--loads PATTERN] [--program PATH]
"""

import argparse
import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

from bench.alert_probe import MAX_DELAY, AlertProbe
from bench.connection import Connection
from bench.tenants import beside_costly_loads
from bench.traffic import Tally, drive
from checks.harness import Server, expect, program, serve
from checks.receiver import receiver

DOMAINS = 100
THINGS_EACH = 100
THINGS = DOMAINS * THINGS_EACH
WRITERS = 32
READERS = 2
MAX_BARE_SECONDS = 15
RULES = {"warm": {"field": "temp", "above": 8}, "quiet": {"silent_for": "15m"}}
READS = ["things/{}/metrics/latest", "things/{}/metrics?from=-1d", "things/{}/metrics/aggregate?from=-1d&every=1h"]
UPDATE = (
    "x-amz-target: DynamoDB_20120810.UpdateItem\r\ncontent-type: application/x-amz-json-1.0\r\n"
    "x-amz-date: 20250101T000000Z\r\nauthorization: AWS4-HMAC-SHA256 "
    "Credential=dummy/20250101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0\r\n"
)


def place(number: int) -> tuple[str, str]:
    return f"d{number % DOMAINS}", f"t{number % THINGS // DOMAINS}"


def fields(number: int) -> dict[str, float]:
    """About one reading in a thousand raises an alert, which the thing's next resolves."""
    return {"n": number, "temp": 9.5 if number % 1_009 == 0 else 4.5, "rh": 40 + number % 20}


def bare_store(binary: Path, seconds: float) -> float:
    """The same rows, as UpdateItem straight to the store's own port."""

    async def update(connection: Connection, number: int) -> int:
        key = {"domain.thing": {"S": ".".join(place(number))}, "timestamp": {"S": f"2025-01-01T00:00:00.{number:09}Z"}}
        values = {f":{name}": {"N": str(value)} for name, value in fields(number).items()}
        call = {"TableName": "iot-metrics", "Key": key, "ExpressionAttributeValues": values}
        call |= {"UpdateExpression": "SET n = :n, #t = :temp, rh = :rh", "ExpressionAttributeNames": {"#t": "temp"}}
        return await connection.send("POST", "/", UPDATE, json.dumps(call))

    with serve("--no-worker", binary=binary) as server:
        tally = asyncio.run(drive(int(server.dynamodb.rsplit(":")[-1]), update, WRITERS, seconds))
    print(tally.row("the bare store", seconds), flush=True)
    assert set(tally.statuses) == {200}
    return tally.statuses[200] / seconds


class Fleet:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.chance = random.Random(1)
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
        domain, thing = place(number)
        at = time.strftime("%FT%TZ", time.gmtime())
        path = f"/v1/domains/{domain}/things/{thing}/metrics"
        key = self.keys[domain, thing]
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


async def watch_memory(pid: int, seconds: float) -> list[int]:
    megabytes = []
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        megabytes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 // 10**6)
    return megabytes


async def load(fleet: Fleet, probe: AlertProbe, seconds: float) -> tuple[Tally, Tally, list[int], list[float]]:
    port = fleet.server.port
    return await asyncio.gather(
        drive(port, fleet.write, WRITERS, seconds),
        drive(port, fleet.read, READERS, seconds, pause=0.05),
        watch_memory(fleet.server.process.pid, seconds),
        probe.delays(seconds),
    )


def full_load(binary: Path, seconds: float) -> list[str]:
    """Returns the targets that were missed."""
    bare_seconds = min(MAX_BARE_SECONDS, seconds / 8)
    bare_before = bare_store(binary, bare_seconds)
    with (
        tempfile.TemporaryDirectory() as data,
        receiver() as (hook, notices),
        serve("--allow-private-webhooks", binary=binary, data=Path(data)) as server,
    ):
        fleet = Fleet(server)
        writes, reads, megabytes, delays = asyncio.run(load(fleet, AlertProbe(server, "d0", hook, notices), seconds))
        print(writes.row("writes", seconds), reads.row("reads", seconds), sep="\n")
        print(f"| MB of memory after each tenth | {megabytes} |")
        print(f"| {len(delays)} alerts, from write to webhook | p50 {median(delays):.1f} s | max {max(delays):.1f} s |")
        disk = sum(file.stat().st_size for file in Path(data).iterdir())
        print(f"| disk | {disk / 1e6:,.0f} MB, {disk / len(fleet.acknowledged):,.0f} bytes a reading |", flush=True)
        lost = fleet.acknowledged.items() - dict(fleet.stored()).items()
        expect(len(lost), 0, f"each of {len(fleet.acknowledged):,} acknowledged readings is stored as it was sent")
    ratio = writes.statuses[200] / seconds / mean([bare_before, bare_store(binary, bare_seconds)])
    print(f"| writes to the bare store's updates (target 0.33) | {ratio:.2f} |")
    targets = {
        "full load: every reply is a 200": set(writes.statuses + reads.statuses) == {200},
        f"full load: alerts within {MAX_DELAY} s": max(delays) <= MAX_DELAY,
    }
    return [target for target, is_met in targets.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=float, default=600, help="of full load; 0 leaves it out")
    parser.add_argument("--tenant-seconds", type=float, default=15, help="of each costly load; 0 leaves them out")
    parser.add_argument("--loads", default="", help="a regular expression that picks costly loads")
    parser.add_argument("--program", type=Path, default=program("release"))
    args = parser.parse_args()
    binary = args.program.resolve()
    missed = full_load(binary, args.seconds) if args.seconds else []
    missed += beside_costly_loads(binary, args.tenant_seconds, args.loads) if args.tenant_seconds else []
    if missed:
        sys.exit("\n".join(f"missed: {target}" for target in missed))


if __name__ == "__main__":
    main()
