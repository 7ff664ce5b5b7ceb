"""Helpers that measure time, read units and memory."""

import os
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import boto3

from bench import lambda_function
from checks.harness import Api, Server, aws_env, wait_until


def time_ms(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return (time.perf_counter() - start) * 1000


def median_times(tasks: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each task's median time in milliseconds. The tasks alternate, so that other load affects all equally."""
    times_by_round = [[time_ms(task) for task in tasks] for _ in range(rounds)]
    return [median(times) for times in zip(*times_by_round, strict=True)]


def read(api: Api, path: str) -> tuple[list[Any], float]:
    """Returns the items, which must fit in one page, and the read units."""
    reply = api.call("GET", path)
    assert reply.json["next"] is None
    return reply.json["items"], reply.read_units


def peak_megabytes(server: Server, path: str) -> float:
    """The peak memory of the metrics function while it answers an aggregate query."""
    with lambda_function.function([lambda_function.METRICS], server.dynamodb) as function:
        for _ in range(3):
            assert function.invoke(lambda_function.event("aggregate.json", server.token, path))[1]["next"] is None
        return function.peak_megabytes()


def wait_for_worker(server: Server) -> None:
    """Writes a marker row, and waits until the worker has registered the marker's thing and has no job due soon."""
    os.environ.update(aws_env(server.dynamodb))
    dynamodb = boto3.client("dynamodb", endpoint_url=server.dynamodb)
    marker = f"marker-{time.time_ns()}"
    row = {"domain.thing": {"S": f"bench.{marker}"}, "timestamp": {"S": "2020-01-01T00:00:00Z"}}
    dynamodb.put_item(TableName="iot-metrics", Item=row)

    def is_idle() -> bool:
        has_caught_up = bool(server.get(f"/v1/domains/bench/things?prefix={marker}")["items"])
        # Some jobs, such as the one that builds today's block, are not due until tomorrow.
        soon = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 600))
        pages = dynamodb.get_paginator("scan").paginate(TableName="iot-jobs")
        return has_caught_up and all(job["due"]["S"] > soon for page in pages for job in page["Items"])

    wait_until(is_idle, "the worker", seconds=3600, pause=2)


def show(description: str, value: float, unit: str = "") -> None:
    print(f"| {description} | {value:,.1f} {unit} |".replace("  |", " |"), flush=True)
