"""Measures the time and memory of requests that exceed each limit.

Usage: python -m bench.limits [PROFILE [PATTERN]], where the regular expression PATTERN selects cases.

Each case gets a new server, so that memory freed by an earlier case cannot hide growth. The growth includes the
embedded store's. A wrong reply fails the benchmark. Times and memory are only reported.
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

from bench.data import START, generate_readings, ndjson
from bench.limit_cases import DOMAIN, MIB, NDJSON, Case, cases, set_up
from checks.harness import ROOT, Server, serve
from checks.receiver import receiver

FLAGS = ["--no-worker", "--allow-private-webhooks"]
# API Gateway's timeout.
TIMEOUT_SECONDS = 30


@dataclass
class Outcome:
    """The reply to one case, with its cost. `megabytes` is the growth of the server's peak memory."""

    case: Case
    # 0 if no reply came.
    status: int
    text: str
    milliseconds: float
    cpu_milliseconds: float
    megabytes: float

    def is_as_documented(self) -> bool:
        has_expected_status = 200 <= self.status < 500 if self.case.status is None else self.status == self.case.status
        return has_expected_status and re.search(self.case.reply_pattern, self.text) is not None

    def describe_mismatch(self) -> str:
        expected = f"{self.case.status} /{self.case.reply_pattern}/"
        return f"{self.case.description}: expected {expected}, got {self.status} {self.text[:300]}"


def memory_size(path: str) -> int:
    """The MemorySize of the function that serves `path` in template.yaml."""
    template = (ROOT / "template.yaml").read_text()
    matches = []
    for resource in re.split(r"^  \w+:$", template, flags=re.MULTILINE):
        for route in re.findall(r'Path: "(.+?)"', resource):
            pattern = re.sub(r"\{\w+\}", "[^/]+", route.replace("{proxy+}", ".+"))
            if re.fullmatch(pattern, path.partition("?")[0]):
                matches.append((route.count("{"), resource))
    if not matches:
        raise AssertionError(f"no function has {path}")
    # The gateway picks the most specific route.
    _, resource = min(matches)
    # A function with no MemorySize gets the first in the template, which is in Globals.
    return int(re.findall(r"MemorySize: (\d+)", resource + template)[0])


def peak_megabytes(pid: int) -> float:
    """Returns 0 for a process that has exited."""
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))) / 1024


def cpu_milliseconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def send(server: Server, case: Case, body: bytes) -> tuple[int, str]:
    token = server.token if case.token is None else case.token
    headers = {"content-type": case.media_type}
    headers |= {"authorization": f"Bearer {token}"} if token else {}
    headers |= {"content-encoding": "gzip"} if body.startswith(b"\x1f\x8b") else {}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIMEOUT_SECONDS)) as connection:
        try:
            # The server answers an oversized body before reading all of it, and closes the connection.
            with suppress(ConnectionError):
                connection.request(case.method, case.path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            return 0, repr(error)


def measure(case: Case, profile: str, data: Path) -> Outcome:
    body = case.body if case.never_gzip or len(case.body) <= 4 * MIB else gzip.compress(case.body, 1)
    with serve(*FLAGS, profile=profile, data=data) as server:
        pid = server.process.pid
        for _ in range(case.warm_up_requests):
            send(server, case, body)
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        megabytes = peak_megabytes(pid)
        cpu = cpu_milliseconds(pid)
        start = time.perf_counter()
        status, text = send(server, case, body)
        elapsed_ms = (time.perf_counter() - start) * 1000
        outcome = Outcome(case, status, text, elapsed_ms, cpu_milliseconds(pid) - cpu, peak_megabytes(pid) - megabytes)
        if status == 0:
            # On SIGINT the server would finish the request before stopping.
            os.kill(pid, signal.SIGKILL)
    return outcome


def show(outcome: Outcome, baseline: Outcome, label: str = "") -> None:
    status = f"{outcome.status or 'none'}{'' if outcome.is_as_documented() else ' WRONG'}"
    times = f"{outcome.milliseconds:,.0f} | {outcome.cpu_milliseconds:,.0f}"
    memory = f"{outcome.megabytes:,.0f} | {memory_size(outcome.case.path):,}"
    ratio = outcome.milliseconds / baseline.milliseconds
    print(f"| {label}{outcome.case.description} | {status} | {times} | {ratio:.2f} | {memory} |", flush=True)


def main(profile: str = "release", pattern: str = "") -> None:
    readings = "\n".join(map(ndjson, generate_readings(START, 10_000))).encode()
    baseline_case = Case(
        "baseline: 10,000 readings", f"{DOMAIN}/things/legal/metrics", readings, 200, '"stored":10000', NDJSON
    )
    with receiver() as (webhook_url, _), tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        with serve(*FLAGS, profile=profile, data=data) as server:
            fixtures = set_up(server, webhook_url)
        print("| request | status | ms | CPU ms | time / baseline | growth, MB | function, MB |\n" + "|---" * 7 + "|")
        baseline = measure(baseline_case, profile, data)
        outcomes = []
        show(baseline, baseline)
        for case in cases(fixtures):
            if re.search(pattern, case.description):
                outcomes.append(measure(case, profile, data))
                show(outcomes[-1], baseline)
    assert outcomes, f"no case matches {pattern}"
    slowest = max(outcomes, key=lambda outcome: outcome.milliseconds)
    show(slowest, baseline, "**slowest:** ")
    largest = max(outcomes, key=lambda outcome: outcome.megabytes / memory_size(outcome.case.path))
    show(largest, baseline, "**largest share of its function's memory:** ")
    mismatches = [outcome.describe_mismatch() for outcome in [baseline, *outcomes] if not outcome.is_as_documented()]
    assert not mismatches, "\n".join(["", *mismatches])


if __name__ == "__main__":
    main(*sys.argv[1:])
