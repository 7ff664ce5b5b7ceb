"""Connections that send one request after another, and the tally of their replies."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from statistics import quantiles

from bench.connection import Connection, connect

Send = Callable[[Connection, int], Awaitable[int]]


@dataclass
class Tally:
    """The latencies and statuses of a series of requests."""

    milliseconds: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    def percentile(self, rank: int) -> float:
        times = self.milliseconds
        return quantiles(times, n=100, method="inclusive")[rank - 1] if len(times) > 1 else times[0]

    def row(self, description: str, seconds: float) -> str:
        times = f"p50 {self.percentile(50):.1f} ms | p99 {self.percentile(99):.1f} ms"
        return f"| {description} | {self.statuses[200] / seconds:,.0f} a second | {times} | {dict(self.statuses)} |"


async def send_requests(port: int, send: Send, connections: int, seconds: float, pause: float = 0) -> Tally:
    """Keeps one request in flight on each connection. Each call of `send` gets a new sequence number."""
    tally = Tally()
    numbers = count()
    end = time.monotonic() + seconds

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
