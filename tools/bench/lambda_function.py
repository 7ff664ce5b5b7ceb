"""Times a function under the Lambda emulator, and reads its memory."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks.harness import ROOT, Command
from checks.lambda_emulator import Emulator, emulate

METRICS = ROOT / ".aws-sam/build/MetricsFunction/bootstrap"


def event(name: str, token: str, path: str) -> dict[str, Any]:
    """Loads an event from events/metrics, and replaces its path and token."""
    loaded: dict[str, Any] = json.loads((ROOT / "events/metrics" / name).read_text())
    loaded["headers"]["authorization"] = f"Bearer {token}"
    loaded["rawPath"], _, loaded["rawQueryString"] = path.partition("?")
    parts = path.split("/")
    loaded["pathParameters"] = {"domain": parts[3], "thing": parts[5]}
    return loaded


@dataclass
class Function:
    """A function that runs under the emulator."""

    emulator: Emulator

    def invoke(self, event: dict[str, Any]) -> tuple[float, Any]:
        """Returns the time in milliseconds, and the reply's body. The first call includes the process's start."""
        body = json.dumps(event).encode()
        start = time.perf_counter()
        reply = self.emulator.invoke(body)
        elapsed_ms = (time.perf_counter() - start) * 1000
        assert json.loads(reply).get("statusCode") == 200, reply[:600]
        return elapsed_ms, json.loads(json.loads(reply)["body"])

    def peak_megabytes(self) -> float:
        statuses = []
        for file in Path("/proc").glob("[0-9]*/status"):
            try:
                statuses.append(file.read_text())
            except OSError:
                continue
        (status,) = (status for status in statuses if f"\nPPid:\t{self.emulator.pid}\n" in status)
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


@contextmanager
def function(command: Command, endpoint: str) -> Iterator[Function]:
    with emulate(command, endpoint) as emulator:
        yield Function(emulator)
