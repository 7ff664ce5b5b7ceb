"""Times threshold alerts and silence alerts until they reach a webhook, while a second webhook never answers."""

import queue
import random
import time
from statistics import median

from checks.harness import Api, serve
from checks.receiver import ReceivedRequest, receiver

DOMAIN = "/v1/domains/bench"
SAMPLES = 20
SILENT_SECONDS = 60


def send_readings(api: Api, things: range, timestamp: float) -> None:
    rows = [{"thing": f"t{thing}", "timestamp": round(timestamp, 3), "temp": 4} for thing in things]
    api.call("POST", f"{DOMAIN}/metrics", rows)


def threshold_delays(api: Api, received: queue.Queue[ReceivedRequest]) -> list[float]:
    api.call("PUT", f"{DOMAIN}/rules/warm", {"field": "temp", "above": 8, "channels": ["hook", "slow"]})
    generator = random.Random(1)
    delays = []
    for thing in range(SAMPLES):
        time.sleep(generator.random())
        sent = time.time()
        api.call("POST", f"{DOMAIN}/things/t{thing}/metrics", {"temp": 9})
        delays.append(received.get(timeout=60).arrived_at - sent)
    return delays


def silence_delays(api: Api, received: queue.Queue[ReceivedRequest], count: int) -> list[float]:
    """All things send a reading. The first few then go silent at staggered times, while the others send again."""
    send_readings(api, range(count), time.time())
    api.call("PUT", f"{DOMAIN}/rules/quiet", {"silent_for": f"{SILENT_SECONDS}s", "channels": ["hook", "slow"]})
    due = {}
    for thing in range(SAMPLES):
        timestamp = time.time()
        send_readings(api, range(thing, thing + 1), timestamp)
        due[f"t{thing}"] = timestamp + SILENT_SECONDS
        time.sleep(0.7)
    time.sleep(15)
    send_readings(api, range(SAMPLES, count), time.time())
    delays: list[float] = []
    while len(delays) < SAMPLES:
        notification = received.get(timeout=120)
        alert = notification.json["data"]
        if alert["rule"] == "quiet":
            delays.append(notification.arrived_at - due[alert["thing"]])
    return delays


def show_delays(description: str, delays: list[float]) -> None:
    print(f"| {description} | median {median(delays):.2f} s | max {max(delays):.2f} s |")


def main() -> None:
    for count in [300, 10_000]:
        with receiver() as (url, received), serve("--allow-private-webhooks", profile="release") as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            for name, path in [("hook", ""), ("slow", "/slow")]:
                api.call("PUT", f"{DOMAIN}/channels/{name}", {"kind": "webhook", "url": url + path})
            for start in range(0, count, 1_000):
                send_readings(api, range(start, min(start + 1_000, count)), time.time())
            # The worker's first pass over new things must not count towards the delays.
            time.sleep(count / 300)
            show_delays(f"{count:,} things: threshold", threshold_delays(api, received))
            show_delays(f"{count:,} things: silence", silence_delays(api, received, count))


if __name__ == "__main__":
    main()
