"""The most expensive requests that exceed each documented limit, with the replies that the docs promise."""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from urllib.parse import urlencode

from bench.data import START
from checks.harness import Api

MIB = 1 << 20
DOMAIN = "/v1/domains/bench"
THING = f"{DOMAIN}/things/t"
LARGE_DOMAIN = "/v1/domains/crowd"
JSON = "application/json"
NDJSON = "application/x-ndjson"
CSV = "text/csv"
SENML = "application/senml+json"
CBOR = "application/senml+cbor"
# This shape takes the most memory for each byte of JSON, because each level is a separate map.
NESTED_MAPS = b'{"a":' * 12 + b"0" + b"}" * 12 + b","


@dataclass
class Case:
    """A request, and the reply that it must get."""

    description: str
    path: str
    # A body of over 4 MiB is sent gzipped, unless `never_gzip` is set.
    body: bytes
    # None for a request that is costly but within the limits, which may be answered or refused.
    status: int | None
    # A regular expression for the reply's body.
    reply_pattern: str = ""
    media_type: str = JSON
    method: str = "POST"
    # None stands for the operator's token, and an empty string for no token.
    token: str | None = None
    never_gzip: bool = False
    # How many times the request is sent before the measured request.
    warm_up_requests: int = 0


@dataclass
class Fixtures:
    """The keys and the URL that `set_up` prepares for the cases."""

    thing_key: str
    ingest_key: str
    webhook_url: str


def set_up(api: Api, webhook_url: str) -> Fixtures:
    """Creates a domain with the maximum number of rules and channels, and a domain with too many things to query."""
    for domain in ["bench", "crowd"]:
        api.call("POST", "/v1/domains", {"domain": domain, "max_per_minute": 10})
    key = api.call("POST", f"{DOMAIN}/things?keys=true", {"thing": "t"}).json["token"]
    api.call("POST", f"{THING}/metrics", {"timestamp": START, "v": 1, "note": "a" * 5_000, "essay": "a" * 300_000})
    wide = [{"timestamp": START + row} | {f"f{row}_{n}": 1 for n in range(256)} for row in range(20)]
    api.call("POST", f"{DOMAIN}/things/wide/metrics", wide)
    for n in range(100):
        api.call("PUT", f"{DOMAIN}/channels/c{n}", {"kind": "webhook", "url": webhook_url})
        api.call("PUT", f"{DOMAIN}/rules/r{n}", {"field": "unsent", "above": n})
    for first in range(0, 10_001, 1_000):
        api.call(
            "POST", f"{LARGE_DOMAIN}/things", [{"thing": f"t{n}"} for n in range(first, min(first + 1_000, 10_001))]
        )
    return Fixtures(key, api.call("POST", f"{DOMAIN}/keys", {"role": "ingest"}).json["token"], webhook_url)


def repeat_to_size(head: bytes, unit: bytes, tail: bytes = b"", size: int = 16 * MIB) -> bytes:
    """Repeats `unit` between `head` and `tail` as often as fits in `size`, without a trailing comma."""
    return head + (unit * ((size - len(head) - len(tail)) // len(unit))).removesuffix(b",") + tail


def numbered(pattern: bytes, count: int, separator: bytes = b",", first: int = 0) -> bytes:
    return separator.join(pattern % n for n in range(first, first + count))


def to_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def wide_object(fields: int) -> bytes:
    return b"{%s}" % numbered(b'"%x":0', fields)


def long_names(fields: int) -> bytes:
    """Flattening repeats the outer name for each field."""
    return b'{"%s":%s}' % (b"n" * 500, wide_object(fields))


def body_cases(fixtures: Fixtures) -> Iterator[Case]:
    gzip_bomb = gzip.compress(bytes(MIB)) * 1_024
    for description, path, status in [
        ("JSON", f"{THING}/metrics", 413),
        ("entity", f"{DOMAIN}/things", 413),
        ("line protocol", "/write?db=bench", 413),
        ("InfluxQL", "/query?db=bench", 413),
        ("ThingsBoard", f"/api/v1/{fixtures.thing_key}/telemetry", 413),
        ("ThingSpeak", f"/update?api_key={fixtures.thing_key}", 400),
    ]:
        yield Case(f"{description}: gzip of 1 GiB", path, gzip_bomb, status, "16 MiB|^0$")
    yield Case("LoRaWAN: gzip of 1 GiB", "/integrations/ttn", gzip_bomb, 413, "16 MiB", token=fixtures.ingest_key)
    yield Case("JSON: 64 MiB as sent", f"{THING}/metrics", b" " * 64 * MIB, 413, "4 MiB", never_gzip=True)
    yield Case("JSON: 200,000 empty gzip members", f"{THING}/metrics", gzip.compress(b"") * 200_000, 400, "empty")


def json_cases() -> Iterator[Case]:
    path = f"{THING}/metrics"
    for description, body, status, reply_pattern in [
        ("16 MiB of `[`", repeat_to_size(b"", b"["), 400, "malformed"),
        ("16 MiB of `0,`", repeat_to_size(b"[", b"0,", b"]"), 413, "10000 readings"),
        ("16 MiB of `{},`", repeat_to_size(b"[", b"{},", b"]"), 413, "10000 readings"),
        ("a reading of 16 MiB", repeat_to_size(b'{"v":[', b"0,", b"]}"), 422, "1 MiB"),
        (
            "500,000 levels",
            repeat_to_size(b"[", b'{"v":%s%s},' % (b"[" * 500_000, b"]" * 500_000), b"]"),
            422,
            "16 levels",
        ),
        ("100,000 fields a reading", repeat_to_size(b"[", wide_object(100_000) + b",", b"]"), 422, "256 fields"),
        ("257 fields a reading", repeat_to_size(b"[", wide_object(257) + b",", b"]"), 422, "256 fields"),
        ("1 GB of names once flattened", repeat_to_size(b"[", long_names(256) + b",", b"]"), 413, "names"),
        ("names of 1 MB", repeat_to_size(b"[", b'{"%s":0},' % (b"n" * 1_000_000), b"]"), 422, "512 bytes"),
        ("a million digits", repeat_to_size(b"[", b'{"v":0.%s},' % (b"1" * 1_000_000), b"]"), 422, "38"),
        ("a huge exponent", b'{"v":1e999999999999999999}', 422, "invalid"),
    ]:
        yield Case(f"JSON: {description}", path, body, status, reply_pattern)
    for description, unit in [("numbers", b"0,"), ("maps", NESTED_MAPS)]:
        rows = (repeat_to_size(b'{"timestamp":%d,"v":[' % (START + n), unit, b"]}", MIB - 1) for n in range(16))
        yield Case(f"NDJSON: rows of 1 MiB of {description}", path, b"\n".join(rows), 413, "3 million", NDJSON)
    yield Case("NDJSON: 16 MiB of `{}`", path, repeat_to_size(b"", b"{}\n"), 413, "10000 readings", NDJSON)
    yield Case(
        "NDJSON: broken lines", f"{path}?partial=true", repeat_to_size(b"", b"{\n"), 413, "10000 readings", NDJSON
    )
    yield Case("JSON: a thing's name of 1 MB", f"{DOMAIN}/metrics", to_json({"thing": "t" * 10**6, "v": 1}), 422, "128")


def csv_cases() -> Iterator[Case]:
    def header(columns: int) -> bytes:
        return b"timestamp,%s\n" % numbered(b"c%05d", columns)

    row = b"%d,1\n" % START
    full = b"%d%s\n" % (START, b",1" * 256)
    maps = repeat_to_size(b"[", NESTED_MAPS, b"]", 750_000).replace(b'"', b'""')
    things = b"timestamp,thing,v\n" + numbered(row[:-2] + b"t%x,1", 800_000, b"\n")
    for description, body, status, reply_pattern in [
        ("16 million columns", repeat_to_size(b"timestamp", b",", b"\n"), 400, "cells"),
        ("a quote that never closes", repeat_to_size(b'timestamp,v\n%d,"' % START, b"a"), 400, "1 MiB"),
        ("cells of 1 MiB of maps", repeat_to_size(header(1), b'%d,"%s"\n' % (START, maps)), 413, "3 million"),
        ("a million rows", repeat_to_size(header(1), row), 413, "10000 readings"),
        ("8 million empty rows", repeat_to_size(header(1), b",\n"), 422, "no rows"),
        ("5 million comments", repeat_to_size(header(1), b"#a\n"), 422, "invalid"),
        ("30,000 rows of 256 fields", repeat_to_size(header(256), full), 413, "10000 readings"),
        ("rows of 16,000 fields", repeat_to_size(header(16_000), b"%d%s\n" % (START, b",1" * 16_000)), 413, "names"),
        ("16,000 columns over a million short rows", repeat_to_size(header(16_000), row), 413, "10000 readings"),
        (
            "16,000 columns over wide rows with no time",
            repeat_to_size(header(16_000) + row * 300, b"x%s\n" % (b",d00000" * 16_000), row),
            422,
            "invalid",
        ),
    ]:
        yield Case(f"CSV: {description}", f"{THING}/metrics", body, status, reply_pattern, CSV)
    yield Case("CSV: 800,000 things", f"{DOMAIN}/metrics", things, 413, "too_large", CSV)


def senml_cases() -> Iterator[Case]:
    def cbor(first: bytes, record: bytes) -> bytes:
        return repeat_to_size(b"\x9f" + first, record, b"\xff", 2 * MIB)

    path = f"{THING}/metrics"
    name = b"n" * 470
    based = b'[{"bn":"%s","bu":"%s","bs":1,"v":0},' % (name, name)
    # The same first record in CBOR, whose labels are -2, -4, -6 and 2.
    cbor_based = b"\xa4\x21\x79\x01\xd6" + name + b"\x23\x79\x01\xd6" + name + b"\x25\x01\x02\x00"
    for description, body, media_type, status, reply_pattern in [
        ("JSON: 16 MiB", repeat_to_size(b"[", b"{},", b"]"), SENML, 413, "2 MiB"),
        ("JSON: 2 MiB of `[`", b"[" * 2 * MIB, SENML, 400, "malformed"),
        (
            "JSON: a value of 2 MiB of maps",
            repeat_to_size(b'[{"n":"a","v":[', NESTED_MAPS, b"]}]", 2 * MIB),
            SENML,
            422,
            "invalid",
        ),
        (
            "JSON: 260,000 records under long bases",
            repeat_to_size(based, b'{"v":0},', b"]", 2 * MIB),
            SENML,
            413,
            "10000",
        ),
        ("JSON: 90,000 fields", b"[%s]" % numbered(b'{"n":"f%x","v":0}', 90_000), SENML, 422, "390 KiB"),
        ("CBOR: 2 million levels", b"\x81" * 2 * MIB, CBOR, 400, "16 levels"),
        ("CBOR: an array that claims 2^60 records", b"\x9b\x10" + bytes(7), CBOR, 400, "malformed"),
        ("CBOR: 2 MiB of nested arrays", cbor(b"", b"\x81" * 14 + b"\x00"), CBOR, 413, "100000 records"),
        ("CBOR: 700,000 records under long bases", cbor(cbor_based, b"\xa1\x02\x00"), CBOR, 413, "10000"),
    ]:
        yield Case(f"SenML {description}", path, body, status, reply_pattern, media_type)
    things = b"[%s]" % numbered(b'{"bn":"%x","v":0}', 100_000)
    yield Case("SenML JSON: 100,000 things", f"{DOMAIN}/metrics", things, 413, "10000", SENML)


def line_protocol_cases() -> Iterator[Case]:
    tagged = b"m,k=%s %s\n" % (b"v" * 4_000, numbered(b"%x=t", 250))
    for description, body, status, reply_pattern in [
        ("2 million lines", repeat_to_size(b"", b"m v=1\n"), 413, "10000 lines"),
        ("11,000 lines of 256 fields", repeat_to_size(b"", b"m %s\n" % numbered(b"%x=t", 256)), 413, "10000 lines"),
        ("a line of 16 MiB", repeat_to_size(b"m ", b"v=1,"), 400, "1 MiB"),
        # 16 MiB of distinct keys would be over 4 MiB when gzipped.
        (
            "rows of 100,000 fields",
            repeat_to_size(b"", b"m %s\n" % numbered(b"%x=t", 100_000), size=10 * MIB),
            400,
            "390 KiB",
        ),
        (
            "100,000 tags a line",
            repeat_to_size(b"", b"m,%s v=1\n" % numbered(b"%x=t", 100_000), size=10 * MIB),
            400,
            "4096 bytes",
        ),
        ("3 GB of names with their tags", repeat_to_size(b"", tagged), 413, "names"),
        ("strings that never close", repeat_to_size(b"", b'm v="a\n'), 413, "10000 lines"),
        ("escaped quotes and line ends", repeat_to_size(b"", b'm\\"\\\n'), 413, "10000 lines"),
    ]:
        yield Case(f"line protocol: {description}", "/write?db=bench", body, status, reply_pattern, "text/plain")


def device_cases(fixtures: Fixtures) -> Iterator[Case]:
    maps = repeat_to_size(b'{"v":[', NESTED_MAPS, b"]}", MIB - 2)
    for description, body, status, reply_pattern in [
        ("16 MiB of `[`", repeat_to_size(b"", b"["), 400, "malformed"),
        ("16 MiB of `0,`", repeat_to_size(b"[", b"0,", b"]"), 413, "10000 readings"),
        ("257 levels with bare keys", b"{a:" * 257 + b"0" + b"}" * 257, 400, "malformed"),
        ("256 levels with bare keys", b"{a:" * 256 + b"0" + b"}" * 256, 400, "16 levels"),
        ("1 MiB of `0,` with a bare key", repeat_to_size(b"{v:[", b"0,", b"]}", MIB - 2), 400, "390 KiB"),
        ("4,097 fields", wide_object(4_097), 400, "4096"),
        ("1 GB of names once flattened", repeat_to_size(b"[", long_names(4_000) + b",", b"]"), 413, "names"),
        ("rows of 1 MiB of maps", repeat_to_size(b"[", maps + b",", b"]"), 413, "3 million"),
    ]:
        yield Case(
            f"ThingsBoard: {description}", f"/api/v1/{fixtures.thing_key}/telemetry", body, status, reply_pattern
        )
    yield Case("ThingsBoard: attributes of 1 MiB", f"/api/v1/{fixtures.thing_key}/attributes", maps, 413, "40000")

    update = f"/update?api_key={fixtures.thing_key}"
    bulk = f"/channels/1/bulk_update.json?api_key={fixtures.thing_key}"
    yield Case(
        "ThingSpeak: 3 million members, with no key", "/update", repeat_to_size(b"{", b'"a":0,', b"}"), 400, "^0$"
    )
    yield Case("ThingSpeak: a form of 16 MiB", update, repeat_to_size(b"", b"a=1&"), 400, "^0$")
    yield Case("ThingSpeak: a field of 16 MiB", update, repeat_to_size(b"field1=", b"1"), 400, "^0$")
    yield Case(
        "ThingSpeak: 8 million updates", bulk, repeat_to_size(b'{"updates":[', b"0,", b"]}"), 413, "10000 updates"
    )
    yield Case(
        "ThingSpeak: an update of 16 MiB", bulk, repeat_to_size(b'{"updates":[{', b'"a":0,', b"}]}"), 422, "invalid"
    )

    ttn = b'{"end_device_ids":{"device_id":"d"},"uplink_message":{"decoded_payload":'
    chirpstack = b'{"deviceInfo":{"devEui":"d","tags":{%s}},"object":' % numbered(b'"%x":""', 1_000_000)
    for description, server, body, status, reply_pattern in [
        ("16 MiB of `[`", "ttn", repeat_to_size(ttn, b"["), 400, "malformed"),
        ("4,097 fields", "ttn", ttn + wide_object(4_097) + b"}}", 200, "4096"),
        ("a decoder's 16 MiB of maps", "ttn", repeat_to_size(ttn + b'{"v":[', NESTED_MAPS, b"]}}}"), 200, "errors"),
        ("a million tags and 17 levels", "chirpstack", chirpstack + b'{"a":' * 17 + b"0" + b"}" * 18, 200, "16 levels"),
    ]:
        yield Case(
            f"LoRaWAN: {description}", f"/integrations/{server}", body, status, reply_pattern, token=fixtures.ingest_key
        )


def influxql_cases() -> Iterator[Case]:
    def span(seconds: int) -> str:
        return f"WHERE thing = 't' AND time >= {START}s AND time < {START + seconds}s GROUP BY time(1s)"

    def matching(subject: str, pattern: str, count: int = 1) -> str:
        return f"SELECT v FROM metrics WHERE {' OR '.join([f'{subject} =~ /{pattern}/'] * count)}"

    terms = "mean(v)"
    for _ in range(14):
        terms = f"({terms}+{terms})"
    for description, query, status, reply_pattern in [
        ("16 MB", "SHOW DATABASES;" * 1_000_000, 400, "256 KiB"),
        ("17,000 statements", "SHOW DATABASES;" * 17_000, 400, "64 statements"),
        ("250,000 levels", "SELECT " + "(" * 250_000, 400, "48 levels"),
        ("a name of 130,000 parts", "SELECT a" + ".a" * 130_000, 400, "expected FROM"),
        ("257 regular expressions", matching("thing", "a{500}", 257), 400, "256 regular"),
        ("5 large regular expressions", matching("thing", "(?:a{200}){200}", 5), 400, "4 large"),
        ("a regular expression of a billion states", matching("thing", "((a{1000}){1000}){1000}"), 400, "refused"),
        ("a regular expression of 100,000 levels", matching("thing", "(" * 100_000 + ")" * 100_000), 400, "refused"),
        ("a large regular expression on a field", matching("essay::field", "(?:a{200}){200}"), 200, "only on tags"),
        ("a regular expression of 3,000 groups", matching("thing", "(a)" * 3_000), 400, "16 groups"),
        ("256 regular expressions of 16 groups", matching("thing", "(a{50})" * 16, 256), None, ""),
        ("256 regular expressions on 300 KB of text", matching("essay::field", "a{500}b", 256), 200, "too long"),
        ("a billion empty buckets", f"SELECT mean(v) FROM metrics {span(10**9)} fill(0)", 200, "200000 are filled"),
        ("10^16 buckets with no start", "SELECT mean(v) FROM metrics GROUP BY time(1ns)", 200, "200000 are filled"),
        ("a billion buckets of lead", f"SELECT moving_average(mean(v), {10**9}) FROM metrics {span(9)}", 200, "error"),
        ("4 MiB of results", f"SELECT mean(v){',max(v)' * 4} FROM metrics {span(200_000)}", 200, "4 MiB"),
        ("6 billion values", f"SELECT mean(v){',max(v)' * 30_000} FROM metrics {span(200_000)}", 200, "many values"),
        ("16,000 terms over 200,000 buckets", f"SELECT {terms} FROM metrics {span(200_000)}", 200, "error"),
        ("1 GB of filled text", f"SELECT last(note) FROM metrics {span(200_000)} fill(previous)", 200, "many values"),
        ("10,001 things", "SELECT v FROM crowd..metrics", 200, "10000 things"),
    ]:
        form = urlencode({"q": query}, safe="; ").encode()
        yield Case(
            f"InfluxQL: {description}",
            "/query?db=bench",
            form,
            status,
            reply_pattern,
            "application/x-www-form-urlencoded",
        )


def read_cases() -> Iterator[Case]:
    buckets = f"{THING}/metrics/aggregate?every=1s&from={START}&to={START + 10**9}"
    functions = numbered(b"p%d", 32).decode()
    fields = numbered(b"%x", 10_000).decode()
    for description, path, status, reply_pattern in [
        ("a billion empty buckets", f"{buckets}&fill=null&tz=Europe/Berlin&fields=v", 200, '"next":"'),
        ("a billion buckets of 300 KB", f"{buckets}&fill=previous&fn=last", 200, '"next":"'),
        (
            "a billion buckets of 320,000 figures",
            f"{buckets}&fill=null&fn={functions}&fields={fields}",
            422,
            "too_much",
        ),
        ("a billion points", f"{THING}/metrics/aggregate?points={10**9}", 422, "10000"),
        ("33 functions", f"{THING}/metrics/aggregate?fn={functions},mean", 422, "32"),
        ("5,120 fields in a bucket", f"{DOMAIN}/things/wide/metrics/aggregate", 422, "5000 fields"),
        ("a page of a billion readings", f"{THING}/metrics?limit={10**9}", 422, "10000"),
        ("a page of a billion things", f"{LARGE_DOMAIN}/things?limit={10**9}", 422, "1000"),
        ("a page of a billion latest", f"{LARGE_DOMAIN}/metrics/latest?limit={10**9}", 422, "1000"),
        ("a range of 10,001 things", f"{LARGE_DOMAIN}/metrics", 422, "too_much"),
        ("an aggregate of 10,001 things", f"{LARGE_DOMAIN}/metrics/aggregate", 422, "too_much"),
    ]:
        yield Case(f"read: {description}", path, b"", status, reply_pattern, method="GET")


def entity_cases(fixtures: Fixtures) -> Iterator[Case]:
    def maps(head: bytes, tail: bytes) -> bytes:
        return repeat_to_size(head + b"[", NESTED_MAPS, b"]" + tail, MIB)

    def rule(**properties: object) -> bytes:
        return to_json({"field": "v", "above": 1} | properties)

    things = f"{DOMAIN}/things"
    rules = f"{DOMAIN}/rules"
    channels = f"{DOMAIN}/channels"
    names = [f"n{n}" for n in range(50_000)]
    labels = dict.fromkeys(names, "a")
    webhook = {"kind": "webhook", "url": fixtures.webhook_url}
    for description, method, path, body, status, reply_pattern in [
        ("thing: 16 MiB", "POST", things, repeat_to_size(b"[", b"{},", b"]"), 413, "1 MiB"),
        ("thing: 500,000 levels", "POST", things, b"[" * 500_000 + b"]" * 500_000, 422, "16 levels"),
        ("thing: 350,000 in one create", "POST", things, repeat_to_size(b"[", b"{},", b"]", MIB), 413, "40000 objects"),
        ("thing: a name of 1 MB", "POST", things, to_json({"thing": "n" * 10**6}), 422, "128"),
        ("thing: 50,000 labels", "POST", things, to_json({"thing": "n", "labels": labels}), 422, "64 labels"),
        ("thing: 1 MiB of maps", "POST", things, maps(b'{"thing":"n","attributes":{"a":', b"}}"), 413, "40000"),
        ("thing: a patch of 1 MiB of maps", "PATCH", THING, maps(b'{"attributes":{"a":', b"}}"), 413, "40000"),
        ("domain: a patch of 1 MiB of maps", "PATCH", DOMAIN, maps(b'{"name":', b"}"), 413, "40000"),
        (
            "user: 1 MiB of maps",
            "POST",
            "/v1/users",
            maps(b'{"username":"n","preferences":{"a":', b"}}"),
            413,
            "40000",
        ),
        ("state: 1 MiB of maps", "PATCH", f"{THING}/state", maps(b'{"desired":{"a":', b"}}"), 413, "40000"),
        (
            "state: 39,000 maps",
            "PATCH",
            f"{THING}/state",
            b'{"desired":{"a":[%s0]}}' % (NESTED_MAPS * 3_250),
            413,
            "32 KiB",
        ),
        ("rule: the 101st", "PUT", f"{rules}/more", rule(), 422, "100 rules"),
        ("rule: 50,000 things", "PUT", f"{rules}/r0", rule(things=names), 422, "1,000 things"),
        ("rule: 50,000 channels", "PUT", f"{rules}/r0", rule(channels=names), 422, "10 channels"),
        ("rule: 50,000 labels", "PUT", f"{rules}/r0", rule(labels=labels), 413, "32 KiB"),
        ("rule: 1 MiB of maps", "PUT", f"{rules}/r0", maps(b'{"field":"v","equals":', b"}"), 413, "40000"),
        ("rule: a wait of 8 days", "PUT", f"{rules}/r0", rule(clear_for="8d"), 422, "7d"),
        ("rule: a silence of 2 years", "PUT", f"{rules}/r0", to_json({"silent_for": "2y"}), 422, "1y"),
        ("channel: the 101st", "PUT", f"{channels}/more", to_json(webhook), 422, "100 channels"),
        ("channel: 50,000 recipients", "PUT", f"{channels}/c0", to_json({"kind": "email", "to": names}), 422, "20"),
        (
            "channel: a URL of 1 MB",
            "PUT",
            f"{channels}/c0",
            to_json(webhook | {"url": f"{fixtures.webhook_url}/{'a' * 10**6}"}),
            422,
            "2,?048",
        ),
        (
            "invitation: 31 days",
            "POST",
            f"{DOMAIN}/invitations",
            to_json({"role": "viewer", "expires_in": "31d"}),
            422,
            "30d",
        ),
        ("password: 1 MB", "PUT", "/v1/users/admin/password", to_json({"password": "p" * 10**6}), 422, "256"),
    ]:
        yield Case(description, path, body, status, reply_pattern, method=method)
    yield Case("sign-in: 1 MiB of maps, with no token", "/v1/sessions", maps(b'{"link":', b"}"), 413, "40000", token="")


def rate_limit_cases(fixtures: Fixtures) -> Iterator[Case]:
    key = fixtures.thing_key
    guess = to_json({"username": "nobody", "password": "not the password"})
    yield Case("rate: a thing's key", f"{THING}/metrics", b'{"w":1}', 429, "too_fast", token=key, warm_up_requests=10)
    yield Case(
        "rate: a thing's key, as InfluxDB", "/write", b"m w=1", 503, "max_per_minute", token=key, warm_up_requests=10
    )
    yield Case("rate: passwords", "/v1/sessions", guess, 429, "too_fast", token="", warm_up_requests=5)
    yield Case("rate: channel tests", f"{DOMAIN}/channels/c0/test", b"", 429, "too_fast", warm_up_requests=20)


def cases(fixtures: Fixtures) -> Iterator[Case]:
    """Reads come first, so that a write that is wrongly accepted cannot change their results."""
    writes = chain(
        body_cases(fixtures), json_cases(), csv_cases(), senml_cases(), line_protocol_cases(), device_cases(fixtures)
    )
    return chain(read_cases(), influxql_cases(), writes, entity_cases(fixtures), rate_limit_cases(fixtures))
