"""Starts the product and other servers on loopback, and calls them."""

import atexit
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent.parent
ROOT = TOOLS.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
# A function is a package in functions/ or in functions/support/.
FUNCTIONS = sorted(manifest.parent.name for manifest in (ROOT / "functions").rglob("Cargo.toml"))
DEMO_TOKEN: str = json.loads((ROOT / "events/users/get-me.json").read_text())["headers"]["authorization"].split()[1]

Command = Sequence[str | Path]


def program(profile: str = "debug") -> Path:
    return TARGET / profile / "thingstead"


def free_port(host: str = "127.0.0.1") -> int:
    with socket.socket() as probe:
        probe.bind((host, 0))
        return int(probe.getsockname()[1])


@cache
def sam_settings_folder() -> str:
    """A settings folder that records a recent version check, so that SAM does not ask PyPI for a newer version."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    (Path(folder) / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    return folder


def aws_env(endpoint: str) -> dict[str, str]:
    """An environment in which no AWS tool can reach anything but `endpoint`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return inherited | {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        "__SAM_CLI_APP_DIR": sam_settings_folder(),
        # cargo lambda links with the Zig that pip put beside it, whichever Python is first on the path.
        "CARGO_ZIGBUILD_PYTHON_PATH": str(Path(shutil.which("cargo-lambda") or "").parent / "python3"),
    }


def run(command: Command, env: Mapping[str, str] | None = None, cwd: Path = ROOT, stdin: str = "") -> str:
    """Runs a command that must succeed, and returns its standard output."""
    result = subprocess.run(command, env=env, cwd=cwd, text=True, capture_output=True, input=stdin)
    if result.returncode != 0:
        raise AssertionError(
            f"{command} exited with {result.returncode}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
        )
    return result.stdout


def wait_until(is_ready: Callable[[], object], description: str, seconds: float = 60, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not is_ready():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {description}")
        time.sleep(pause)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Process:
    """A server in the background. `log` holds its standard output and standard error."""

    pid: int
    log: Path


@contextmanager
def background(
    command: Command, port: int, env: Mapping[str, str] | None = None, cwd: Path = ROOT
) -> Iterator[Process]:
    """Runs a server that listens on `port`, and afterwards stops the server and its child processes."""
    with tempfile.NamedTemporaryFile() as log:
        child = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            wait_until(lambda: child.poll() is not None or is_listening(port), f"{command[0]} to listen", pause=0.01)
            assert child.poll() is None, f"{command[0]} exited before it listened"
            yield Process(child.pid, Path(log.name))
        except BaseException:
            print(Path(log.name).read_text(errors="replace")[-4000:])
            raise
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGINT)
                try:
                    child.wait(15)
                except subprocess.TimeoutExpired:
                    os.killpg(child.pid, signal.SIGKILL)
                    child.wait()


@dataclass
class Reply:
    """An HTTP response whose body has been read."""

    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def read_units(self) -> float:
        return float(self.headers["x-capacity"].split(",")[0].removeprefix("read="))


def request(port: int, method: str, path: str, body: str | None = None, token: str | None = None) -> Reply:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=900)
    try:
        connection.request(method, path, body and body.encode(), {"authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


@dataclass
class Api:
    """A client for the API on a loopback port, with one bearer token."""

    port: int
    token: str

    def call(self, method: str, path: str, body: object = None) -> Reply:
        """Sends a request that must succeed. A body that is not text is sent as JSON."""
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        reply = request(self.port, method, path, text, self.token)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.body[:600]!r}"
        return reply

    def get(self, path: str) -> Any:
        return self.call("GET", path).json

    def command(self, *arguments: str | Path, binary: Path | None = None) -> Command:
        """Builds a `thingstead` command line that calls this server."""
        return [binary or program(), *arguments, "--url", f"http://127.0.0.1:{self.port}", "--token", self.token]


@dataclass
class Server(Api):
    """A running `thingstead serve`, called with the operator's token. `dynamodb` is its DynamoDB port's URL."""

    dynamodb: str
    process: Process


@contextmanager
def serve(
    *flags: str,
    profile: str = "debug",
    data: Path | None = None,
    dynamodb_host: str = "127.0.0.1",
    binary: Path | None = None,
) -> Iterator[Server]:
    """Runs `thingstead serve` with its DynamoDB port open, by default on a new data folder."""
    port = free_port()
    dynamodb = f"{dynamodb_host}:{free_port(dynamodb_host)}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = data or Path(scratch)
        listen = ["--listen", f"127.0.0.1:{port}", "--dynamodb-listen", dynamodb]
        command: Command = [binary or program(profile), "serve", "--data", folder, *listen, *flags]
        with background(command, port) as process:
            assert request(port, "GET", "/health").status == 200
            yield Server(port, (folder / "admin-token").read_text().strip(), f"http://{dynamodb}", process)


def contains(actual: Any, expected: Any) -> bool:
    """Whether the two values are equal, ignoring any extra properties of the objects in `actual`."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return all(contains(actual.get(name), value) for name, value in expected.items())
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(contains, actual, expected))
    return bool(actual == expected)


def report_ok(description: str) -> None:
    print(f"ok: {description}", flush=True)


def expect(actual: Any, expected: Any, description: str) -> None:
    """Fails unless `actual` contains `expected`."""
    assert contains(actual, expected), f"{description}: expected {expected}, got {str(actual)[:2000]}"
    report_ok(description)
