"""The readings of the benchmarks: one thing, three fields, one reading a minute."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

FIELDS = ["temperature", "humidity", "pressure"]
READINGS_PER_YEAR = 525_600
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
BATCH = 5_000


class Reading(NamedTuple):
    """One generated reading. `timestamp` is a Unix time in seconds."""

    timestamp: int
    temperature: float
    humidity: float
    pressure: float


def generate_readings(start: int, count: int) -> Iterator[list[Reading]]:
    """Yields batches of readings. Each field is a seeded random walk with added noise, rounded as by a sensor."""
    noise = random.Random(start)
    levels = [21.0, 50.0, 1013.0]
    for first in range(0, count, BATCH):
        batch = []
        for minute in range(first, min(first + BATCH, count)):
            levels = [level + noise.gauss(0, step) for level, step in zip(levels, [0.02, 0.05, 0.02], strict=True)]
            temperature = round(levels[0] + noise.gauss(0, 0.05), 2)
            humidity = round(levels[1] + noise.gauss(0, 0.3), 1)
            pressure = round(levels[2] + noise.gauss(0, 0.05), 2)
            batch.append(Reading(start + minute * 60, temperature, humidity, pressure))
        yield batch


def ndjson(batch: list[Reading]) -> str:
    return "\n".join(
        f'{{"timestamp":{timestamp},"temperature":{temperature},"humidity":{humidity},"pressure":{pressure}}}'
        for timestamp, temperature, humidity, pressure in batch
    )


def line_protocol(batch: list[Reading]) -> str:
    return "\n".join(
        f"s1 temperature={temperature},humidity={humidity},pressure={pressure} {timestamp}"
        for timestamp, temperature, humidity, pressure in batch
    )


def write_csv(path: Path, years: int) -> None:
    """Writes `years` years of readings. The last year begins at `START`."""
    with path.open("w") as file:
        file.write(f"timestamp,{','.join(FIELDS)}\n")
        for batch in generate_readings(START - (years - 1) * READINGS_PER_YEAR * 60, years * READINGS_PER_YEAR):
            file.writelines(
                f"{datetime.fromtimestamp(timestamp, UTC):%FT%TZ},{temperature},{humidity},{pressure}\n"
                for timestamp, temperature, humidity, pressure in batch
            )
