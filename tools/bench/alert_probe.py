"""Raises an alert every second, and times each from the start of its write to its arrival at a webhook."""

import asyncio
import math
import queue
import time
from itertools import count

from bench.connection import connect
from checks.harness import Api
from checks.receiver import Posted

# Seconds. The target.
MAX_DELAY = 5
# Seconds. An alert that has not come by then counts as never.
PATIENCE = 20


class AlertProbe:
    def __init__(self, api: Api, domain: str, hook: str, notices: "queue.Queue[Posted]") -> None:
        self.api = api
        self.path = f"/v1/domains/{domain}"
        self.notices = notices
        self.numbers = count()
        api.call("PUT", f"{self.path}/channels/probe", {"kind": "webhook", "url": hook})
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
                # Not a whole second, so that the writes meet the server's tick at every phase.
                await asyncio.sleep(0.93)
        arrived: dict[str, float] = {}
        while sent.keys() - arrived.keys() and time.time() < end + PATIENCE:
            await asyncio.sleep(0.1)
            while not self.notices.empty():
                notice = self.notices.get()
                arrived.setdefault(notice.json["data"]["thing"], notice.at)
        return [arrived.get(thing, math.inf) - start for thing, start in sent.items()]
