"""The second part of `bench.load`: times one tenant's writes and alerts, alone and under another tenant's loads."""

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
from bench.alert_probe import MAX_ALERT_SECONDS, AlertProbe
from bench.connection import Connection
from bench.costly_loads import Load
from bench.traffic import Tally, send_requests
from checks.harness import Server, serve
from checks.receiver import receiver

# The limit for the p99 latency under a load, as a multiple of the p99 latency with no load.
MAX_SLOWDOWN = 5
DOMAIN = "/v1/domains/quiet"
THINGS = 100
# The time between a reply and the quiet tenant's next write.
PAUSE_SECONDS = 0.005


class QuietTenant:
    """The tenant that writes at a low rate, and whose latency is measured."""

    def __init__(self, server: Server) -> None:
        self.port = server.port
        server.call("POST", "/v1/domains", {"domain": "quiet"})
        things = [{"thing": f"t{index}"} for index in range(THINGS)]
        created = server.call("POST", f"{DOMAIN}/things?keys=true", things).json["items"]
        self.keys = [thing["token"] for thing in created]

    async def write(self, connection: Connection, number: int) -> int:
        index = number % THINGS
        authorization = f"authorization: Bearer {self.keys[index]}\r\n"
        return await connection.send("POST", f"{DOMAIN}/things/t{index}/metrics", authorization, '{"temp":4.5}')

    async def measure(self, probe: AlertProbe, seconds: float) -> tuple[Tally, list[float]]:
        writes = send_requests(self.port, self.write, 1, seconds, PAUSE_SECONDS)
        return await asyncio.gather(writes, probe.delays(seconds))


def send_until_stopped(port: int, keys: list[str], load: Load, pipe: Pipe) -> None:
    """Sends the load until a message arrives on `pipe`, then drops its connections and sends back the statuses."""
    statuses: Counter[int] = Counter()

    async def send(connection: Connection, number: int) -> int:
        request = load.request(number)
        headers = f"authorization: Bearer {keys[number % len(keys)]}\r\ncontent-type: {request.media_type}\r\n"
        status = await connection.send(request.method, request.path, headers + request.headers, request.body)
        statuses[status] += 1
        return status

    async def run() -> None:
        sending = asyncio.create_task(send_requests(port, send, load.connections, float("inf")))
        asyncio.get_running_loop().add_reader(pipe.fileno(), sending.cancel)
        with suppress(asyncio.CancelledError):
            await sending

    asyncio.run(run())
    pipe.send(statuses)


@contextmanager
def running_load(load: Load, port: int, keys: list[str]) -> Iterator[Counter[int]]:
    """Sends the load from a separate process, so that the load does not delay the event loop that measures.

    After the block, the counter holds the statuses of the load's replies.
    """
    parent_end, child_end = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    sender = context.Process(target=send_until_stopped, args=(port, keys, load, child_end))
    sender.start()
    child_end.close()
    statuses: Counter[int] = Counter()
    try:
        yield statuses
    finally:
        parent_end.send("stop")
        statuses.update(parent_end.recv())
        sender.join()


def beside_costly_loads(binary: Path, seconds: float, pattern: str) -> list[str]:
    """Runs each load that matches `pattern`, and returns the requirements that were not met."""
    failures: list[str] = []
    with receiver() as (webhook_url, received), serve("--allow-private-webhooks", binary=binary) as server:
        keys = costly_loads.set_up(server)
        loads = [load for load in costly_loads.loads() if re.search(pattern, load.description)]
        assert loads, f"no load matches {pattern}"
        tenant = QuietTenant(server)
        probe = AlertProbe(server, "quiet", webhook_url, received)
        # The first reading of each thing gives the worker more to do than later readings do.
        asyncio.run(send_requests(server.port, tenant.write, 1, 1))
        time.sleep(2)

        print("| other tenant's load | its replies | writes | p50, ms | p99, ms | p99 / baseline | slowest alert, s |")
        print("|---" * 7 + "|")
        baseline, delays = asyncio.run(tenant.measure(probe, seconds))

        def report(description: str, replies: Counter[int], writes: Tally, delays: list[float]) -> None:
            slowdown = writes.percentile(99) / baseline.percentile(99)
            times = f"{writes.percentile(50):.1f} | {writes.percentile(99):.1f} | {slowdown:.1f} | {max(delays):.1f}"
            print(f"| {description} | {dict(replies)} | {dict(writes.statuses)} | {times} |", flush=True)
            requirements = {
                f"p99 within {MAX_SLOWDOWN} times the baseline": slowdown <= MAX_SLOWDOWN,
                "every write gets a 200": set(writes.statuses) == {200},
                f"alerts within {MAX_ALERT_SECONDS} s": max(delays) <= MAX_ALERT_SECONDS,
            }
            unmet = [requirement for requirement, is_met in requirements.items() if not is_met]
            failures.extend(f"beside {description}: {requirement}" for requirement in unmet)

        report("nothing", Counter(), baseline, delays)
        for load in loads:
            with running_load(load, server.port, keys) as replies:
                writes, delays = asyncio.run(tenant.measure(probe, seconds))
            report(load.description, replies, writes, delays)
            # A load that a limit refuses at once would prove nothing. A 503 is a request that used all its time.
            if 2 * (replies[load.status] + replies[503]) < replies.total():
                failures.append(f"{load.description}: the server does most of the work, rather than refusing it")
    return failures
