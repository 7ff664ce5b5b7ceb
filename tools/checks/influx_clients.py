"""Checks that InfluxData's Python client and the `influx` shell work with only the address and the key set."""

import json
import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write.point import Point
from influxdb_client.client.write_api import SYNCHRONOUS, WriteOptions
from influxdb_client.rest import ApiException

from checks.harness import Api, Command, expect, run, serve

TIMESTAMP = datetime(2025, 8, 11, 15, tzinfo=UTC)


def check_python_client(api: Api, key: str) -> None:
    url = f"http://127.0.0.1:{api.port}"
    with InfluxDBClient(url=url, token=key, org="any", enable_gzip=True) as client:
        expect([client.ping(), client.version()], [True, "1.8.10"], "Python: ping and version")
        point = Point("cold room").tag("sensor_id", "s1").tag("shelf", "a,b=c").time(TIMESTAMP)
        fields = {"temp": -3.5, "fans": 2, "open": False, "note": 'two\nlines, "quoted" \\'}
        for name, value in fields.items():
            point.field(name, value)
        client.write_api(SYNCHRONOUS).write("any", record=point)
        stored = {f"cold room.{name}{{shelf=a\\,b\\=c}}": value for name, value in fields.items()}
        rows = api.get("/v1/domains/acme/things/s1/metrics")
        expect(rows, {"items": [{"timestamp": "2025-08-11T15:00:00Z"} | stored]}, "Python: a point of every type")

        with client.write_api(WriteOptions(batch_size=1000)) as batches:
            batches.write(
                "any", record=[f"air,host=h{n % 5} v={n}i {1754924400 + n}" for n in range(2500)], write_precision="s"
            )
        total = api.get("/v1/domains/acme/metrics/aggregate?field=air.v&fn=count,sum")
        expect(total, {"items": [{"air.v.count": 2500, "air.v.sum": sum(range(2500))}]}, "Python: gzipped batches")

    for token, status, cause in [(key, 400, "partial write"), ("x" * 20, 401, "authorization failed")]:
        with InfluxDBClient(url=url, token=token, org="any") as client:
            try:
                client.write_api(SYNCHRONOUS).write("any", record=["good v=1", "bad"])
                raise AssertionError("the client saw no error")
            except ApiException as error:
                expect([error.status, cause in error.message], [status, True], f"Python: {error.message}")


def check_influx_shell(api: Api, key: str) -> None:
    influx: Command = ["influx", "-host", "127.0.0.1", "-port", str(api.port), "-username", "any", "-password", key]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"]}
        run(
            [*influx, "-database", "acme", "-precision", "s", "-execute", "INSERT tank,id=t7 level=61.5 1754924400"],
            env,
        )
        dump = Path(home) / "dump"
        dump.write_text(
            "# DDL\nCREATE DATABASE acme\n# DML\n# CONTEXT-DATABASE: acme\ntank,id=t7 level=62.5 1754924460\n"
        )
        run([*influx, "-import", "-path", dump, "-precision", "s"], env)

        query = "SELECT mean(level), count(level) FROM tank GROUP BY id"
        found = json.loads(run([*influx, "-database", "acme", "-format", "json", "-execute", query], env))
        expect(
            found,
            {"results": [{"series": [{"tags": {"id": "t7"}, "values": [[0, 62, 2]]}]}]},
            "influx: INSERT, -import, SELECT",
        )
        session = run([*influx, "-execute", "USE acme\nSHOW MEASUREMENTS"], env)
        expect(session.split()[-5:], ["air", "cold", "room", "good", "tank"], "influx: USE and SHOW")


def main() -> None:
    with serve() as api:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        ingest_key = api.call("POST", "/v1/domains/acme/keys", {"role": "ingest"}).json["token"]
        editor_key = api.call("POST", "/v1/domains/acme/keys", {"role": "editor"}).json["token"]
        check_python_client(api, ingest_key)
        check_influx_shell(api, editor_key)


if __name__ == "__main__":
    main()
