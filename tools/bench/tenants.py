"""One tenant's writes and alerts, alone and beside each of another tenant's costly loads. `bench.load` runs it."""

import asyncio
import multiprocessing
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection as Pipe
from pathlib import Path

from bench import costly_loads
from bench.alert_probe import MAX_DELAY, AlertProbe
from bench.connection import Connection
from bench.costly_loads import Load
from bench.traffic import Tally, drive
from checks.harness import Server, serve
from checks.receiver import receiver

# The target, for p99 beside a load over p99 alone.
MAX_SLOWDOWN = 5
DOMAIN = "/v1/domains/modest"
THINGS = 100
# Seconds between a reply and the modest tenant's next write.
PAUSE = 0.005


class ModestTenant:
    def __init__(self, server: Server) -> None:
        self.port = server.port
        server.call("POST", "/v1/domains", {"domain": "modest"})
        things = [{"thing": f"t{index}"} for index in range(THINGS)]
        self.keys = [
            thing["token"] for thing in server.call("POST", f"{DOMAIN}/things?keys=true", things).json["items"]
        ]

    async def write(self, connection: Connection, number: int) -> int:
        index = number % THINGS
        authorization = f"authorization: Bearer {self.keys[index]}\r\n"
        return await connection.send("POST", f"{DOMAIN}/things/t{index}/metrics", authorization, '{"temp":4.5}')

    async def measure(self, probe: AlertProbe, seconds: float) -> tuple[Tally, list[float]]:
        return await asyncio.gather(drive(self.port, self.write, 1, seconds, PAUSE), probe.delays(seconds))


def send_until_told(port: int, keys: list[str], load: Load, pipe: Pipe) -> None:
    """When anything comes through `pipe`, it hangs up in mid-request and answers with the statuses so far."""
    statuses: Counter[int] = Counter()

    async def send(connection: Connection, number: int) -> int:
        request = load.request(number)
        headers = f"authorization: Bearer {keys[number % len(keys)]}\r\ncontent-type: {request.media_type}\r\n"
        status = await connection.send(request.method, request.path, headers + request.headers, request.body)
        statuses[status] += 1
        return status

    async def run() -> None:
        sending = asyncio.create_task(drive(port, send, load.connections, float("inf")))
        asyncio.get_running_loop().add_reader(pipe.fileno(), sending.cancel)
        with suppress(asyncio.CancelledError):
            await sending

    asyncio.run(run())
    pipe.send(statuses)


@contextmanager
def under(load: Load, port: int, keys: list[str]) -> Iterator[Counter[int]]:
    """The load comes from a process of its own, so that it takes no time from the event loop that measures.

    The counter has the load's statuses afterwards.
    """
    ours, theirs = multiprocessing.Pipe()
    sender = multiprocessing.get_context("fork").Process(target=send_until_told, args=(port, keys, load, theirs))
    sender.start()
    theirs.close()
    statuses: Counter[int] = Counter()
    try:
        yield statuses
    finally:
        ours.send("stop")
        statuses.update(ours.recv())
        sender.join()


def beside_costly_loads(binary: Path, seconds: float, pattern: str) -> list[str]:
    """Returns the targets that were missed."""
    missed: list[str] = []
    with receiver() as (hook, notices), serve("--allow-private-webhooks", binary=binary) as server:
        keys = costly_loads.set_up(server)
        loads = [load for load in costly_loads.loads() if re.search(pattern, load.what)]
        assert loads, f"no load matches {pattern}"
        tenant = ModestTenant(server)
        probe = AlertProbe(server, "modest", hook, notices)
        # The first reading of each thing gives the worker more to do than later ones.
        asyncio.run(drive(server.port, tenant.write, 1, 1))
        time.sleep(2)

        print("| the other tenant sends | its replies | writes | p50, ms | p99, ms | p99 / quiet | slowest alert, s |")
        print("|---" * 7 + "|")
        quiet, delays = asyncio.run(tenant.measure(probe, seconds))

        def report(what: str, replies: Counter[int], writes: Tally, delays: list[float]) -> None:
            slowdown = writes.percentile(99) / quiet.percentile(99)
            times = f"{writes.percentile(50):.1f} | {writes.percentile(99):.1f} | {slowdown:.1f} | {max(delays):.1f}"
            print(f"| {what} | {dict(replies)} | {dict(writes.statuses)} | {times} |", flush=True)
            targets = {
                f"p99 within {MAX_SLOWDOWN} times its quiet value": slowdown <= MAX_SLOWDOWN,
                "every write gets a 200": set(writes.statuses) == {200},
                f"alerts within {MAX_DELAY} s": max(delays) <= MAX_DELAY,
            }
            missed.extend(f"beside {what}: {target}" for target, is_met in targets.items() if not is_met)

        report("nothing", Counter(), quiet, delays)
        for load in loads:
            with under(load, server.port, keys) as replies:
                writes, delays = asyncio.run(tenant.measure(probe, seconds))
            report(load.what, replies, writes, delays)
            # A load that a limit refuses at once would prove nothing. A 503 is a request that used all its time.
            if 2 * (replies[load.status] + replies[503]) < replies.total():
                missed.append(f"{load.what}: the server does most of the work, rather than refusing it")
    return missed
