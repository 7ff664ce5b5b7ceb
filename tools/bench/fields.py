"""Times a year's daily means of a plain field, a calibrated field and a computed field, all from day blocks.

Fails if the calibrated field takes over 1.5 times as long as the plain field, or a computed field over 3 times.
"""

import math
from functools import partial

from bench.data import READINGS_PER_YEAR, START, generate_readings, ndjson
from bench.measure import median_times, read, wait_for_worker
from checks.harness import serve

ROUNDS = 31
THING = "/v1/domains/bench/things/s1"
DAILY = f"{THING}/metrics/aggregate?every=1d&tz=Europe/Berlin&fields="
SCALE = 1.02
OFFSET = -0.4
SETTINGS = {
    "corrections": [{"field": "temperature", "from": "2025-01-01T00:00:00Z", "scale": SCALE, "offset": OFFSET}],
    "fields": {
        "product": {"expression": "pressure * humidity / 1000"},
        "dew_point": {"expression": "temperature - (100 - humidity) / 5"},
    },
}
# Each query, and how many times as long as the plain field it may take.
QUERIES = {
    "a plain field": ("temperature&raw=true", 1.0),
    "a calibrated field": ("temperature", 1.5),
    "a field computed from two fields": ("product", 3.0),
    "a field computed from a calibrated field and another": ("dew_point", 3.0),
}


def main() -> None:
    with serve(profile="release") as server:
        server.call("POST", "/v1/domains", {"domain": "bench"})
        for batch in generate_readings(START, READINGS_PER_YEAR):
            server.call("POST", f"{THING}/metrics?mode=replace", ndjson(batch))
        wait_for_worker(server)
        server.call("PATCH", THING, SETTINGS)

        plain, _ = read(server, f"{DAILY}temperature&raw=true")
        corrected, _ = read(server, f"{DAILY}temperature,humidity,dew_point")
        assert len(plain) == 366
        for stored, day in zip(plain, corrected, strict=True):
            temperature = stored["temperature.mean"] * SCALE + OFFSET
            assert math.isclose(day["temperature.mean"], temperature, abs_tol=1e-9)
            assert math.isclose(day["dew_point.mean"], temperature - (100 - day["humidity.mean"]) / 5, abs_tol=1e-9)

        times = median_times([partial(server.call, "GET", DAILY + query) for query, _ in QUERIES.values()], ROUNDS)
    too_slow = []
    for (description, (_, max_ratio)), milliseconds in zip(QUERIES.items(), times, strict=True):
        ratio = milliseconds / times[0]
        print(f"| {description} | {milliseconds:.1f} ms | {ratio:.2f} |")
        if ratio > max_ratio:
            too_slow.append(description)
    assert not too_slow, f"too slow: {too_slow}"


if __name__ == "__main__":
    main()
