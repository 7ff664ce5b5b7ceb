"""The expensive loads with which one tenant could use up a whole server."""

import gzip
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from bench.limit_cases import CSV, DOMAIN, JSON, NDJSON, NESTED_MAPS, numbered, repeat_to_size, to_json
from checks.harness import Api

KEY_COUNT = 64
GZIP = "content-encoding: gzip\r\n"


@dataclass
class Request:
    """An HTTP request, without its authorization header."""

    method: str
    path: str
    body: bytes = b""
    media_type: str = JSON
    # Each line ends in CRLF.
    headers: str = ""


@dataclass
class Load:
    """One kind of request, sent continuously on several connections."""

    description: str
    connections: int
    # Builds a request from its sequence number.
    request: Callable[[int], Request]
    # The status that shows that the server did the expensive work.
    status: int = 200


def set_up(api: Api) -> list[str]:
    """Creates the tenant and returns its keys. There are many, so that per-key rate limits do not cap the load."""
    api.call("POST", "/v1/domains", {"domain": "bench"})
    api.call("PUT", f"{DOMAIN}/rules/high", {"field": "f0", "above": 100})
    for first in range(0, 1_000, 250):
        api.call("POST", f"{DOMAIN}/things/wide/metrics", ndjson_rows(250, 200, age=first).decode())
    return [api.call("POST", f"{DOMAIN}/keys", {"role": "editor"}).json["token"] for _ in range(KEY_COUNT)]


def recent_timestamps(count: int, age: int = 0) -> range:
    """One timestamp for each recent second, so that rules apply to the rows and no day block holds them."""
    end = int(time.time()) - age
    return range(end - count, end)


def ndjson_rows(count: int, fields: int, age: int = 0) -> bytes:
    values = {f"f{n}": n % 50 + 0.25 for n in range(fields)}
    return b"\n".join(to_json({"timestamp": timestamp} | values) for timestamp in recent_timestamps(count, age))


def always(request: Request) -> Callable[[int], Request]:
    return lambda _: request


def upload(thing: str, body: bytes, media_type: str = NDJSON, query: str = "") -> Callable[[int], Request]:
    """Posts the gzipped body to 16 things in turn."""
    gzipped = gzip.compress(body, 1)
    return lambda n: Request("POST", f"{DOMAIN}/things/{thing}{n % 16}/metrics{query}", gzipped, media_type, GZIP)


def sign_in(number: int) -> Request:
    """Each username is new, so the rate limit on password guesses never lets the server skip the hash."""
    credentials = {"username": f"u{time.time_ns()}{number}", "password": "not the one"}
    return Request("POST", "/v1/sessions", to_json(credentials))


def single_write(number: int) -> Request:
    return Request("POST", f"{DOMAIN}/things/single{number % 100}/metrics", b'{"f0":1}')


def csv_rows(count: int, fields: int) -> bytes:
    header = b"timestamp,%s\n" % numbered(b"f%d", fields)
    return header + b"".join(b"%d%s\n" % (timestamp, b",1.5" * fields) for timestamp in recent_timestamps(count))


def rows_crossing_the_threshold(count: int) -> bytes:
    rows = ({"timestamp": timestamp, "f0": timestamp % 2 * 200} for timestamp in recent_timestamps(count))
    return b"\n".join(map(to_json, rows))


def large_rows(count: int) -> bytes:
    rows = ({"timestamp": timestamp, "essay": "a" * 380_000} for timestamp in recent_timestamps(count))
    return "\n".join(map(json.dumps, rows)).encode()


def wide_lines(count: int) -> bytes:
    fields = numbered(b"f%d=1", 4_000)
    return b"\n".join(b"m,thing=lines %s %d" % (fields, timestamp) for timestamp in recent_timestamps(count))


def loads() -> list[Load]:
    wide = f"{DOMAIN}/things/wide/metrics"
    influxql = "SELECT mean(*), median(*) FROM metrics WHERE thing = 'wide' AND time > now() - 1d GROUP BY time(1m)"
    query = Request("POST", "/query", urlencode({"q": influxql}).encode(), "application/x-www-form-urlencoded")
    write_lines = Request("POST", "/write?precision=s", wide_lines(100), "text/plain")
    replace_rows = upload("replaced", ndjson_rows(1_000, 256), query="?mode=replace")
    maps = repeat_to_size(b"[", repeat_to_size(b'{"v":[', NESTED_MAPS, b"]}", 1_000_000) + b",", b"]")
    crossing = rows_crossing_the_threshold(1_000)
    return [
        Load("aggregates of 1,000 rows of 200 fields", 64, always(Request("GET", f"{wide}/aggregate?fn=mean,p50,p99"))),
        Load("the same rows, gzipped", 64, always(Request("GET", wide, headers="accept-encoding: gzip\r\n"))),
        Load("InfluxQL over the same rows", 64, always(query)),
        Load("passwords to hash", 64, sign_in, status=401),
        Load("16 MiB of nested JSON, which is refused", 16, upload("maps", maps, JSON), status=413),
        Load("single readings", 256, single_write),
        Load("batches of 10,000 readings", 16, upload("batch", ndjson_rows(10_000, 3))),
        Load("CSV of 10,000 rows of 20 fields", 16, upload("table", csv_rows(10_000, 20), CSV)),
        Load("1,000 rows of 256 fields, replaced", 16, replace_rows),
        Load("lines of 4,000 fields", 16, always(write_lines), status=204),
        Load("rows of 380 KB", 16, upload("essays", large_rows(20))),
        Load("1,000 readings that each cross a rule's limit", 16, upload("crossing", crossing)),
    ]
