"""Runs a function under `aws-lambda-rie`, the Lambda emulator that SAM ships."""

import http.client
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from checks.harness import TOOLS, Command, aws_env, background, free_port


@dataclass
class Emulator:
    """A connection to a running emulator, and the emulator's process id."""

    connection: http.client.HTTPConnection
    pid: int

    def invoke(self, event: bytes) -> bytes:
        """Returns the function's reply. The emulator starts the function's process on the first call."""
        self.connection.request("POST", "/2015-03-31/functions/function/invocations", event)
        return self.connection.getresponse().read()


@contextmanager
def emulate(command: Command, endpoint: str) -> Iterator[Emulator]:
    """Runs the emulator for the function that `command` starts. All the function's AWS calls go to `endpoint`."""
    sam = Path(str(shutil.which("sam"))).resolve().parent.parent
    (emulator,) = sam.glob("lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-x86_64")
    port = free_port()
    addresses = ["--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
    addresses += ["--runtime-api-address", f"127.0.0.1:{free_port()}"]
    emulator_command: Command = [emulator, "--log-level", "error", *addresses, *command]
    # The benchmarks' Python handler is imported from the working directory.
    with background(emulator_command, port, aws_env(endpoint), cwd=TOOLS) as process:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.connect()
        yield Emulator(connection, process.pid)
