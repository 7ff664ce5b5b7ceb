"""The readings of the benchmarks: one thing, three fields, one reading a minute."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

FIELDS = ["temperature", "humidity", "pressure"]
YEAR = 525_600
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
BATCH = 5_000

Reading = tuple[int, float, float, float]


def walk(start: int, count: int) -> Iterator[list[Reading]]:
    """Seeded random walks under noise, rounded to two, one and two decimals, in batches."""
    noise = random.Random(start)
    levels = [21.0, 50.0, 1013.0]
    for first in range(0, count, BATCH):
        batch = []
        for minute in range(first, min(first + BATCH, count)):
            levels = [level + noise.gauss(0, step) for level, step in zip(levels, [0.02, 0.05, 0.02], strict=True)]
            a, b, c = (level + noise.gauss(0, size) for level, size in zip(levels, [0.05, 0.3, 0.05], strict=True))
            batch.append((start + minute * 60, round(a, 2), round(b, 1), round(c, 2)))
        yield batch


def ndjson(batch: list[Reading]) -> str:
    return "\n".join(f'{{"timestamp":{t},"temperature":{a},"humidity":{b},"pressure":{c}}}' for t, a, b, c in batch)


def line_protocol(batch: list[Reading]) -> str:
    return "\n".join(f"s1 temperature={a},humidity={b},pressure={c} {t}" for t, a, b, c in batch)


def write_csv(path: Path, years: int) -> None:
    """So many years, of which the last starts at `START`."""
    with path.open("w") as file:
        file.write(f"timestamp,{','.join(FIELDS)}\n")
        for batch in walk(START - (years - 1) * YEAR * 60, years * YEAR):
            file.writelines(f"{datetime.fromtimestamp(t, UTC):%FT%TZ},{a},{b},{c}\n" for t, a, b, c in batch)
