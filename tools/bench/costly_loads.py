"""The loads by which one tenant tries to take a whole server."""

import gzip
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from bench.limit_cases import CSV, DOMAIN, JSON, MAPS, NDJSON, dump, filled, numbered
from checks.harness import Api

KEYS = 64
GZIP = "content-encoding: gzip\r\n"


@dataclass
class Request:
    method: str
    path: str
    body: bytes = b""
    media_type: str = JSON
    # Whole lines.
    headers: str = ""


@dataclass
class Load:
    what: str
    connections: int
    # By the request's number.
    request: Callable[[int], Request]
    # The reply of a request that made the server do the costly work.
    status: int = 200


def set_up(api: Api) -> list[str]:
    """Returns the tenant's keys. It has many, since the limits on each key must not be what protects others."""
    api.call("POST", "/v1/domains", {"domain": "bench"})
    api.call("PUT", f"{DOMAIN}/rules/high", {"field": "f0", "above": 100})
    for first in range(0, 1_000, 250):
        api.call("POST", f"{DOMAIN}/things/wide/metrics", rows(250, 200, age=first).decode())
    return [api.call("POST", f"{DOMAIN}/keys", {"role": "editor"}).json["token"] for _ in range(KEYS)]


def times(count: int, age: int = 0) -> range:
    """The last seconds, so that rules apply to the rows and no day block holds them."""
    end = int(time.time()) - age
    return range(end - count, end)


def rows(count: int, fields: int, age: int = 0) -> bytes:
    values = {f"f{n}": n % 50 + 0.25 for n in range(fields)}
    return b"\n".join(dump({"timestamp": at} | values) for at in times(count, age))


def same(request: Request) -> Callable[[int], Request]:
    return lambda _: request


def upload(thing: str, body: bytes, media_type: str = NDJSON, query: str = "") -> Callable[[int], Request]:
    """Gzipped, to one of 16 things in turn."""
    packed = gzip.compress(body, 1)
    return lambda n: Request("POST", f"{DOMAIN}/things/{thing}{n % 16}/metrics{query}", packed, media_type, GZIP)


def sign_in(number: int) -> Request:
    """Each name is new, so the limit on guesses never spares the server a hash."""
    return Request("POST", "/v1/sessions", dump({"username": f"u{time.time_ns()}{number}", "password": "not the one"}))


def single_write(number: int) -> Request:
    return Request("POST", f"{DOMAIN}/things/single{number % 100}/metrics", b'{"f0":1}')


def loads() -> list[Load]:
    wide = f"{DOMAIN}/things/wide/metrics"
    influxql = "SELECT mean(*), median(*) FROM metrics WHERE thing = 'wide' AND time > now() - 1d GROUP BY time(1m)"
    form = urlencode({"q": influxql}).encode()
    header = b"timestamp,%s\n" % numbered(b"f%d", 20)
    table = header + b"".join(b"%d%s\n" % (at, b",1.5" * 20) for at in times(10_000))
    crossing = b"\n".join(dump({"timestamp": at, "f0": at % 2 * 200}) for at in times(1_000))
    essays = "\n".join(json.dumps({"timestamp": at, "essay": "a" * 380_000}) for at in times(20)).encode()
    lines = b"\n".join(b"m,thing=lines %s %d" % (numbered(b"f%d=1", 4_000), at) for at in times(100))
    maps = filled(b"[", filled(b'{"v":[', MAPS, b"]}", 1_000_000) + b",", b"]")
    return [
        Load("aggregates of 1,000 rows of 200 fields", 64, same(Request("GET", f"{wide}/aggregate?fn=mean,p50,p99"))),
        Load("those rows, gzipped", 64, same(Request("GET", wide, headers="accept-encoding: gzip\r\n"))),
        Load("InfluxQL over them", 64, same(Request("POST", "/query", form, "application/x-www-form-urlencoded"))),
        Load("passwords to hash", 64, sign_in, status=401),
        Load("16 MiB of nested JSON, which is refused", 16, upload("maps", maps, JSON), status=413),
        Load("single readings", 256, single_write),
        Load("batches of 10,000 readings", 16, upload("batch", rows(10_000, 3))),
        Load("CSV of 10,000 rows of 20 fields", 16, upload("table", table, CSV)),
        Load("1,000 rows of 256 fields, replaced", 16, upload("replaced", rows(1_000, 256), query="?mode=replace")),
        Load("lines of 4,000 fields", 16, same(Request("POST", "/write?precision=s", lines, "text/plain")), status=204),
        Load("rows of 380 KB", 16, upload("essays", essays)),
        Load("1,000 readings that each cross a rule's limit", 16, upload("crossing", crossing)),
    ]
