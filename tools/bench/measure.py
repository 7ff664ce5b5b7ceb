"""Times, read units and memory."""

import os
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import boto3

from bench import rie
from checks.harness import Api, Server, aws_env, wait_until


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def medians(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Milliseconds of each, taken in turns so that a busy moment of the machine hits all."""
    return [median(times) for times in zip(*([timed(work) for work in works] for _ in range(rounds)), strict=True)]


def read(api: Api, path: str) -> tuple[list[Any], float]:
    """The items, which must fit one reply, and the read units."""
    reply = api.call("GET", path)
    assert reply.json["next"] is None
    return reply.json["items"], reply.read_units


def peak_megabytes(server: Server, path: str) -> float:
    with rie.function([rie.METRICS], server.dynamodb) as function:
        for _ in range(3):
            assert function.invoke(rie.event("aggregate.json", server.token, path))[1]["next"] is None
        return function.peak_megabytes()


def wait_for_worker(server: Server) -> None:
    """Until it has registered the thing of a row put last into the stream, and no job is left."""
    os.environ.update(aws_env(server.dynamodb))
    dynamodb = boto3.client("dynamodb", endpoint_url=server.dynamodb)
    marker = f"marker-{time.time_ns()}"
    row = {"domain.thing": {"S": f"bench.{marker}"}, "timestamp": {"S": "2020-01-01T00:00:00Z"}}
    dynamodb.put_item(TableName="iot-metrics", Item=row)

    def is_idle() -> bool:
        has_caught_up = bool(server.get(f"/v1/domains/bench/things?prefix={marker}")["items"])
        return has_caught_up and dynamodb.scan(TableName="iot-jobs", Limit=1)["Count"] == 0

    wait_until(is_idle, "the worker", seconds=3600, pause=2)


def show(what: str, value: float, unit: str = "") -> None:
    print(f"| {what} | {value:,.1f} {unit} |".replace("  |", " |"), flush=True)
