"""Checks that the arm64 functions answer every file in events/, under `qemu-user` on an x86_64 machine.

Usage: python -m checks.arm64

This check needs Debian's `qemu-user` and `libc6-arm64-cross`, Rust's target `aarch64-unknown-linux-gnu`, and the debug
program. `.ci/run` skips the check, because it builds all functions a second time.
"""

import json
import re
import zipfile
from pathlib import Path

from checks.binaries import MAX_ZIPPED_BYTES
from checks.harness import FUNCTIONS, ROOT, TARGET, aws_env, expect, run, serve
from checks.lambda_emulator import emulate
from checks.sam_local import check_reply, event_cases

BUILT = TARGET / "lambda-arm64"
# Lambda's Graviton2 is a Neoverse N1, so an instruction that Graviton2 lacks fails here too.
QEMU = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]
# The runtime `provided.al2023` has glibc 2.34.
MAX_GLIBC_MINOR = 34
ELF_MACHINE = slice(18, 20)
ELF_MACHINE_AARCH64 = 183


def unpack(function: str) -> Path:
    """Checks that a function's zip meets Lambda's requirements, and returns the extracted program."""
    archive = BUILT / f"thingstead-{function}-arm64.zip"
    with zipfile.ZipFile(archive) as files:
        mode = files.getinfo("bootstrap").external_attr >> 16
        bootstrap = Path(files.extract("bootstrap", BUILT / function))
    bootstrap.chmod(mode)

    binary = bootstrap.read_bytes()
    expect(int.from_bytes(binary[ELF_MACHINE], "little"), ELF_MACHINE_AARCH64, f"{function} is built for arm64")
    glibc_minor = max(int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", binary))
    expect(glibc_minor <= MAX_GLIBC_MINOR, True, f"{function} needs glibc 2.{glibc_minor}")
    size = archive.stat().st_size
    expect(size <= MAX_ZIPPED_BYTES, True, f"{function} zips to {size:,} bytes")
    return bootstrap


def main() -> None:
    with serve() as server:
        run([ROOT / ".ci/package-functions", "arm64", BUILT], aws_env(server.dynamodb))
    programs = {function: unpack(function) for function in FUNCTIONS}
    with serve("--demo", "--no-worker") as server:
        for case in event_cases():
            function = case["event"].split("/")[0]
            with emulate([*QEMU, programs[function]], server.dynamodb) as emulator:
                reply = emulator.invoke((ROOT / "events" / case["event"]).read_bytes())
            check_reply(case, json.loads(reply), "qemu-aarch64")


if __name__ == "__main__":
    main()
