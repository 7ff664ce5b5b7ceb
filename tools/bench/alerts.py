"""How long a crossing and a silence take to reach a webhook, beside a receiver that never answers."""

import queue
import random
import time
from itertools import islice
from statistics import median

from checks.harness import Api, serve
from checks.receiver import Posted, receiver

DOMAIN = "/v1/domains/bench"
SAMPLES = 20
SILENT_FOR = 60


def report(api: Api, things: range, at: float) -> None:
    rows = [{"thing": f"t{thing}", "timestamp": round(at, 3), "temp": 4} for thing in things]
    api.call("POST", f"{DOMAIN}/metrics", rows)


def crossings(api: Api, posted: "queue.Queue[Posted]") -> list[float]:
    api.call("PUT", f"{DOMAIN}/rules/warm", {"field": "temp", "above": 8, "channels": ["hook", "slow"]})
    chance = random.Random(1)
    delays = []
    for thing in range(SAMPLES):
        time.sleep(chance.random())
        sent = time.time()
        api.call("POST", f"{DOMAIN}/things/t{thing}/metrics", {"temp": 9})
        delays.append(posted.get(timeout=60).at - sent)
    return delays


def silences(api: Api, posted: "queue.Queue[Posted]", count: int) -> list[float]:
    """All things report. Then the first few stay silent, each from another moment, and the rest report on."""
    report(api, range(count), time.time())
    api.call("PUT", f"{DOMAIN}/rules/quiet", {"silent_for": f"{SILENT_FOR}s", "channels": ["hook", "slow"]})
    due = {}
    for thing in range(SAMPLES):
        at = time.time()
        report(api, range(thing, thing + 1), at)
        due[f"t{thing}"] = at + SILENT_FOR
        time.sleep(0.7)
    time.sleep(15)
    report(api, range(SAMPLES, count), time.time())
    posts = (post for post in iter(lambda: posted.get(timeout=120), None) if post.json["data"]["rule"] == "quiet")
    return [post.at - due[post.json["data"]["thing"]] for post in islice(posts, SAMPLES)]


def main() -> None:
    for count in [300, 10_000]:
        with receiver() as (url, posted), serve("--allow-private-webhooks", profile="release") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            for name, path in [("hook", ""), ("slow", "/slow")]:
                api.call("PUT", f"{DOMAIN}/channels/{name}", {"kind": "webhook", "url": url + path})
            for start in range(0, count, 1_000):
                report(api, range(start, min(start + 1_000, count)), time.time())
            # The worker's first pass over new things is not what is measured.
            time.sleep(count / 300)
            for what, delays in [("crossing", crossings(api, posted)), ("silence", silences(api, posted, count))]:
                print(f"| {count:,} things: {what} | median {median(delays):.2f} s | most {max(delays):.2f} s |")


if __name__ == "__main__":
    main()
