"""What a request past each limit costs: `python -m bench.limits [PROFILE [PATTERN]]`, where the pattern picks cases.

Each case gets a new server, so that memory which an earlier one freed hides no growth. The growth includes that of the
embedded store. Replies are asserted, and times and memory are only shown.
"""

import gzip
import http.client
import os
import re
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.data import START, ndjson, walk
from bench.limit_cases import DOMAIN, MIB, NDJSON, Case, cases, set_up
from checks.harness import ROOT, Server, serve
from checks.receiver import receiver

FLAGS = ["--no-worker", "--allow-private-webhooks"]
# Seconds. The gateway waits no longer.
PATIENCE = 30


@dataclass
class Outcome:
    case: Case
    # 0 if no reply came.
    status: int
    text: str
    milliseconds: float
    cpu_milliseconds: float
    megabytes: float

    def is_as_documented(self) -> bool:
        fits = 200 <= self.status < 500 if self.case.status is None else self.status == self.case.status
        return fits and re.search(self.case.says, self.text) is not None


def memory_size(path: str) -> int:
    """Of the function that has the route in template.yaml."""
    template = (ROOT / "template.yaml").read_text()
    for resource in re.split(r"^  \w+:$", template, flags=re.MULTILINE):
        for route in re.findall(r'Path: "(.+?)"', resource):
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), path.partition("?")[0]):
                # The template's first is that of its Globals.
                return int(re.findall(r"MemorySize: (\d+)", resource + template)[0])
    raise AssertionError(f"no function has {path}")


def peak_megabytes(pid: int) -> float:
    """0 of a process that has ended."""
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))) / 1024


def cpu_milliseconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def send(server: Server, case: Case, body: bytes) -> tuple[int, str]:
    token = server.token if case.token is None else case.token
    headers = {"content-type": case.media_type}
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    headers |= {"content-encoding": "gzip"} if body.startswith(b"\x1f\x8b") else {}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)) as connection:
        try:
            # The server answers a body that is too large before its end, and hangs up.
            with suppress(ConnectionError):
                connection.request(case.method, case.path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            return 0, repr(error)


def measure(case: Case, profile: str, data: Path) -> Outcome:
    body = case.body if case.as_is or len(case.body) <= 4 * MIB else gzip.compress(case.body, 1)
    with serve(*FLAGS, profile=profile, data=data) as server:
        pid = server.process.pid
        for _ in range(case.after):
            send(server, case, body)
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        megabytes = peak_megabytes(pid)
        cpu = cpu_milliseconds(pid)
        start = time.perf_counter()
        status, text = send(server, case, body)
        took = (time.perf_counter() - start) * 1000
        outcome = Outcome(case, status, text, took, cpu_milliseconds(pid) - cpu, peak_megabytes(pid) - megabytes)
        if status == 0:
            # It would finish the request before it stops.
            os.kill(pid, signal.SIGKILL)
    return outcome


def show(outcome: Outcome, legal: Outcome, label: str = "") -> None:
    status = f"{outcome.status or 'none'}{'' if outcome.is_as_documented() else ' WRONG'}"
    times = f"{outcome.milliseconds:,.0f} | {outcome.cpu_milliseconds:,.0f}"
    memory = f"{outcome.megabytes:,.0f} | {memory_size(outcome.case.path):,}"
    ratio = outcome.milliseconds / legal.milliseconds
    print(f"| {label}{outcome.case.what} | {status} | {times} | {ratio:.2f} | {memory} |", flush=True)


def main(profile: str = "release", pattern: str = "") -> None:
    readings = "\n".join(map(ndjson, walk(START, 10_000))).encode()
    full = Case("legal: 10,000 readings", f"{DOMAIN}/things/legal/metrics", readings, 200, '"stored":10000', NDJSON)
    with receiver() as (hook, _), tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        with serve(*FLAGS, profile=profile, data=data) as server:
            scene = set_up(server, hook)
        print("| request | status | ms | CPU ms | time / legal | growth, MB | function, MB |\n" + "|---" * 7 + "|")
        legal = measure(full, profile, data)
        outcomes = []
        show(legal, legal)
        for case in cases(scene):
            if re.search(pattern, case.what):
                outcomes.append(measure(case, profile, data))
                show(outcomes[-1], legal)
    assert outcomes, f"no case matches {pattern}"
    show(max(outcomes, key=lambda it: it.milliseconds), legal, "**slowest:** ")
    show(
        max(outcomes, key=lambda it: it.megabytes / memory_size(it.case.path)),
        legal,
        "**hungriest for its function:** ",
    )
    wrong = [
        f"{it.case.what}: expected {it.case.status} /{it.case.says}/, got {it.status} {it.text[:300]}"
        for it in [legal, *outcomes]
        if not it.is_as_documented()
    ]
    assert not wrong, "\n".join(["", *wrong])


if __name__ == "__main__":
    main(*sys.argv[1:])
