"""Runs `serve` under load, in two parts. Fails if an alert is late, or if one tenant slows another down.

First 10,000 things in 100 domains write as fast as the server answers, with alert rules and concurrent readers.
Then one tenant writes at a low rate while another sends the most expensive requests that it can.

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
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from bench.alert_probe import MAX_ALERT_SECONDS, AlertProbe
from bench.connection import Connection
from bench.tenants import beside_costly_loads
from bench.traffic import Tally, send_requests
from checks.harness import Server, expect, program, serve
from checks.receiver import receiver

DOMAINS = 100
THINGS_PER_DOMAIN = 100
THINGS = DOMAINS * THINGS_PER_DOMAIN
WRITERS = 32
READERS = 2
MAX_STORE_SECONDS = 15
RULES = {"warm": {"field": "temp", "above": 8}, "quiet": {"silent_for": "15m"}}
READS = ["things/{}/metrics/latest", "things/{}/metrics?from=-1d", "things/{}/metrics/aggregate?from=-1d&every=1h"]
UPDATE_HEADERS = (
    "x-amz-target: DynamoDB_20120810.UpdateItem\r\ncontent-type: application/x-amz-json-1.0\r\n"
    "x-amz-date: 20250101T000000Z\r\nauthorization: AWS4-HMAC-SHA256 "
    "Credential=dummy/20250101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0\r\n"
)


def domain_and_thing(number: int) -> tuple[str, str]:
    return f"d{number % DOMAINS}", f"t{number % THINGS // DOMAINS}"


def fields(number: int) -> dict[str, float]:
    """About one reading in a thousand raises an alert, and the thing's next reading resolves the alert."""
    return {"n": number, "temp": 9.5 if number % 1_009 == 0 else 4.5, "rh": 40 + number % 20}


def store_update_rate(binary: Path, seconds: float) -> float:
    """The baseline: rows a second, when the same rows are sent as UpdateItem directly to the DynamoDB port."""

    async def update(connection: Connection, number: int) -> int:
        key = {
            "domain.thing": {"S": ".".join(domain_and_thing(number))},
            "timestamp": {"S": f"2025-01-01T00:00:00.{number:09}Z"},
        }
        values = {f":{name}": {"N": str(value)} for name, value in fields(number).items()}
        call = {"TableName": "iot-metrics", "Key": key, "ExpressionAttributeValues": values}
        call |= {"UpdateExpression": "SET n = :n, #t = :temp, rh = :rh", "ExpressionAttributeNames": {"#t": "temp"}}
        return await connection.send("POST", "/", UPDATE_HEADERS, json.dumps(call))

    with serve("--no-worker", binary=binary) as server:
        tally = asyncio.run(send_requests(int(server.dynamodb.rsplit(":")[-1]), update, WRITERS, seconds))
    print(tally.row("direct updates of the store", seconds), flush=True)
    assert set(tally.statuses) == {200}
    return tally.statuses[200] / seconds


class Fleet:
    """The things that write during the full load, and the readings that the server has acknowledged."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.generator = random.Random(1)
        self.keys: dict[tuple[str, str], str] = {}
        # The time of each acknowledged reading, by its number.
        self.acknowledged: dict[int, str] = {}
        for domain in (f"d{index}" for index in range(DOMAINS)):
            server.call("POST", "/v1/domains", {"domain": domain})
            things = [{"thing": f"t{index}"} for index in range(THINGS_PER_DOMAIN)]
            created = server.call("POST", f"/v1/domains/{domain}/things?keys=true", things).json["items"]
            self.keys |= {(domain, thing["thing"]): thing["token"] for thing in created}
            for name, rule in RULES.items():
                server.call("PUT", f"/v1/domains/{domain}/rules/{name}", rule)

    async def write(self, connection: Connection, number: int) -> int:
        domain, thing = domain_and_thing(number)
        timestamp = time.strftime("%FT%TZ", time.gmtime())
        path = f"/v1/domains/{domain}/things/{thing}/metrics"
        key = self.keys[domain, thing]
        body = json.dumps({"timestamp": timestamp, **fields(number)})
        status = await connection.send("POST", path, f"authorization: Bearer {key}\r\n", body)
        if status == 200:
            self.acknowledged[number] = timestamp
        return status

    async def read(self, connection: Connection, number: int) -> int:
        domain, thing = domain_and_thing(self.generator.randrange(THINGS))
        path = f"/v1/domains/{domain}/{READS[number % len(READS)].format(thing)}"
        return await connection.send("GET", path, f"authorization: Bearer {self.server.token}\r\n")

    def stored(self) -> Iterator[tuple[int, str]]:
        for domain, thing in self.keys:
            page = self.server.get(f"/v1/domains/{domain}/things/{thing}/metrics?limit=10000")
            assert page["next"] is None
            for reading in page["items"]:
                timestamp = reading.pop("timestamp")
                assert reading == fields(reading["n"])
                assert domain_and_thing(reading["n"]) == (domain, thing)
                yield reading["n"], timestamp


async def watch_memory(pid: int, seconds: float) -> list[int]:
    megabytes = []
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        megabytes.append(int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 // 10**6)
    return megabytes


@dataclass
class Measurements:
    """The results of the full load."""

    writes: Tally
    reads: Tally
    megabytes: list[int]
    alert_delays: list[float]


async def measure(fleet: Fleet, probe: AlertProbe, seconds: float) -> Measurements:
    port = fleet.server.port
    results = await asyncio.gather(
        send_requests(port, fleet.write, WRITERS, seconds),
        send_requests(port, fleet.read, READERS, seconds, pause=0.05),
        watch_memory(fleet.server.process.pid, seconds),
        probe.delays(seconds),
    )
    return Measurements(*results)


def full_load(binary: Path, seconds: float) -> list[str]:
    """Runs the first part, and returns the requirements that were not met."""
    store_seconds = min(MAX_STORE_SECONDS, seconds / 8)
    store_rate_before = store_update_rate(binary, store_seconds)
    with (
        tempfile.TemporaryDirectory() as data,
        receiver() as (webhook_url, received),
        serve("--allow-private-webhooks", binary=binary, data=Path(data)) as server,
    ):
        fleet = Fleet(server)
        probe = AlertProbe(server, "d0", webhook_url, received)
        measured = asyncio.run(measure(fleet, probe, seconds))
        delays = measured.alert_delays
        print(measured.writes.row("writes", seconds), measured.reads.row("reads", seconds), sep="\n")
        print(f"| MB of memory after each tenth | {measured.megabytes} |")
        print(f"| {len(delays)} alerts, from write to webhook | p50 {median(delays):.1f} s | max {max(delays):.1f} s |")
        disk = sum(file.stat().st_size for file in Path(data).iterdir())
        print(f"| disk | {disk / 1e6:,.0f} MB, {disk / len(fleet.acknowledged):,.0f} bytes a reading |", flush=True)
        lost = fleet.acknowledged.items() - dict(fleet.stored()).items()
        expect(len(lost), 0, f"each of {len(fleet.acknowledged):,} acknowledged readings is stored as it was sent")
    store_rate = mean([store_rate_before, store_update_rate(binary, store_seconds)])
    ratio = measured.writes.statuses[200] / seconds / store_rate
    print(f"| API writes / direct updates of the store | {ratio:.2f} |")
    requirements = {
        "full load: every reply is a 200": set(measured.writes.statuses + measured.reads.statuses) == {200},
        f"full load: alerts within {MAX_ALERT_SECONDS} s": max(delays) <= MAX_ALERT_SECONDS,
    }
    return [requirement for requirement, is_met in requirements.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seconds", nargs="?", type=float, default=600, help="duration of the full load; 0 skips it")
    parser.add_argument("--tenant-seconds", type=float, default=15, help="duration of each costly load; 0 skips them")
    parser.add_argument("--loads", default="", help="a regular expression that picks costly loads")
    parser.add_argument("--program", type=Path, default=program("release"))
    args = parser.parse_args()
    binary = args.program.resolve()
    failures = full_load(binary, args.seconds) if args.seconds else []
    failures += beside_costly_loads(binary, args.tenant_seconds, args.loads) if args.tenant_seconds else []
    if failures:
        sys.exit("\n".join(f"not met: {requirement}" for requirement in failures))


if __name__ == "__main__":
    main()
