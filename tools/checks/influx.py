"""Runs InfluxDB 1.x, from `influxd` on the path, on loopback and in a temporary folder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from checks.harness import background, free_port, request

# Logs and usage reports are off. The short snapshot time makes InfluxDB move new points from its cache into
# compressed files soon, so that queries read them as they would read old data.
CONFIG = """
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:{rpc}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
cache-snapshot-write-cold-duration = "5s"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{http}"
log-enabled = false
"""


@dataclass
class Influx:
    """A client for the database `bench` of a running InfluxDB."""

    port: int

    def query(self, text: str) -> bytes:
        reply = request(self.port, "POST", f"/query?{urlencode({'db': 'bench', 'q': text})}")
        assert reply.status == 200 and b'"error"' not in reply.body, reply.body[:600]
        return reply.body

    def write(self, lines: str) -> None:
        reply = request(self.port, "POST", "/write?db=bench&precision=s", lines)
        assert reply.status == 204, reply.body[:600]


@contextmanager
def influx() -> Iterator[Influx]:
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        config = Path(folder) / "influxdb.conf"
        config.write_text(CONFIG.format(folder=folder, rpc=free_port(), http=port))
        env = {name: value for name, value in os.environ.items() if not name.startswith("INFLUXDB_")}
        with background(["influxd", "run", "-config", config], port, env):
            server = Influx(port)
            server.query("CREATE DATABASE bench")
            yield server
