"""Raises an alert every second, and times each alert from the start of its write to its arrival at a webhook."""

import asyncio
import math
import queue
import time
from itertools import count

from bench.connection import connect
from checks.harness import Api
from checks.receiver import ReceivedRequest

MAX_ALERT_SECONDS = 5
# An alert that has not arrived this long after the last write counts as lost.
TIMEOUT_SECONDS = 20


class AlertProbe:
    """A rule and a webhook channel in one domain, which the probe's own readings trigger."""

    def __init__(self, api: Api, domain: str, webhook_url: str, received: queue.Queue[ReceivedRequest]) -> None:
        self.api = api
        self.path = f"/v1/domains/{domain}"
        self.received = received
        self.numbers = count()
        api.call("PUT", f"{self.path}/channels/probe", {"kind": "webhook", "url": webhook_url})
        api.call("PUT", f"{self.path}/rules/probe", {"field": "probe", "above": 0, "channels": ["probe"]})

    async def delays(self, seconds: float) -> list[float]:
        sent: dict[str, float] = {}
        end = time.time() + seconds
        async with connect(self.api.port) as connection:
            while time.time() < end:
                thing = f"probe{next(self.numbers)}"
                sent[thing] = time.time()
                authorization = f"authorization: Bearer {self.api.token}\r\n"
                await connection.send("POST", f"{self.path}/things/{thing}/metrics", authorization, '{"probe":1}')
                # The pause is not a whole second, so that the writes fall at every offset from the server's tick.
                await asyncio.sleep(0.93)
        arrived: dict[str, float] = {}
        while sent.keys() - arrived.keys() and time.time() < end + TIMEOUT_SECONDS:
            await asyncio.sleep(0.1)
            while not self.received.empty():
                notification = self.received.get()
                arrived.setdefault(notification.json["data"]["thing"], notification.arrived_at)
        return [arrived.get(thing, math.inf) - start for thing, start in sent.items()]
