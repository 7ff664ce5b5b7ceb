"""A batch of 1,000 lines of line protocol beside the same readings as JSON."""

import itertools
import json
import random
import time

from bench.measure import medians, show
from checks.harness import serve

ROUNDS = 31
LINES = 1_000


def main() -> None:
    chance = random.Random(1)
    start = int(time.time()) - 1_800
    with serve("--no-worker", profile="release") as api:
        api.call("POST", "/v1/domains", {"domain": "bench"})
        ingest = api.call("POST", "/v1/domains/bench/keys", {"role": "ingest"}).json["token"]
        lines = []
        objects = []
        times = itertools.count(start * 1_000)
        # One more round than is timed, which creates the things.
        for _ in range(ROUNDS + 1):
            points = [
                (f"h{n % 50}", next(times), {name: round(chance.uniform(0, 99), 2) for name in ["temp", "rh", "co2"]})
                for n in range(LINES)
            ]
            text = [
                f"air,host=a{host} {','.join(f'{k}={v}' for k, v in values.items())} {at}"
                for host, at, values in points
            ]
            lines.append("\n".join(text))
            rows = [{"thing": f"b{host}", "timestamp": at, "air": values} for host, at, values in points]
            objects.append(json.dumps(rows))
        api.token = ingest
        works = [
            lambda: api.call("POST", "/write?precision=ms", lines.pop()),
            lambda: api.call("POST", "/v1/domains/bench/metrics", objects.pop()),
        ]
        medians(works, 1)
        as_lines, as_json = medians(works, ROUNDS)
    show("line protocol", as_lines, "ms")
    show("JSON", as_json, "ms")
    print(f"| line protocol / JSON (target 1.3) | {as_lines / as_json:.2f} |")


if __name__ == "__main__":
    main()
